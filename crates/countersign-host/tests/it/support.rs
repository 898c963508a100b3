use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_contract::{Digest, Globs, Problems};
use countersign_engine::host::work::{CacheUse, Coverage, StartingFiles, WorkFolders};
use countersign_host::LocalFolders;

/// A temporary folder.
pub struct Tree {
    pub root: Utf8PathBuf,
    _guard: Option<tempfile::TempDir>,
}

impl Tree {
    /// A folder with these files, each holding its own path.
    pub fn with(files: &[&str]) -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap().try_into().unwrap();
        let tree = Self { root, _guard: Some(guard) };
        files.iter().for_each(|path| tree.write(path, path));
        tree
    }

    pub fn existing(root: Utf8PathBuf) -> Self {
        Self { root, _guard: None }
    }

    pub fn at(&self, path: &str) -> Utf8PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    pub fn link(&self, path: &str, target: impl AsRef<Utf8Path>) {
        symlink(target.as_ref(), self.at(path)).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.at(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn shell(&self, line: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.root);
        shell.env_clear().env("PATH", env::var_os("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let done = shell.output().unwrap();
        assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    }

    pub fn scan(&self) -> Snapshot {
        self.scan_on(&LocalFolders::new(None))
    }

    pub fn scan_on(&self, host: &LocalFolders) -> Snapshot {
        self.scan_with(host, None, &[], &[])
    }

    /// A scan that may write nothing.
    pub fn read_on(&self, host: &LocalFolders) -> Snapshot {
        self.list(host, None, &[], &[], CacheUse::Read)
    }

    pub fn scan_with(
        &self,
        host: &LocalFolders,
        starting_rules: Option<&BTreeMap<String, String>>,
        leave_out: &[&str],
        named: &[&str],
    ) -> Snapshot {
        self.list(host, starting_rules, leave_out, named, CacheUse::Update)
    }

    /// Every file, as a run in journal format 1 sees it: such a run's start has no word of git.
    fn list(
        &self,
        host: &LocalFolders,
        starting_rules: Option<&BTreeMap<String, String>>,
        leave_out: &[&str],
        named: &[&str],
        cache: CacheUse,
    ) -> Snapshot {
        let patterns: Vec<String> = leave_out.iter().map(ToString::to_string).collect();
        let coverage = Coverage {
            leave_out: &Globs::compile(&patterns, "", &mut Problems::new()),
            named: &named.iter().map(ToString::to_string).collect(),
            protected: &Globs::NONE,
            watched: &Globs::NONE,
            is_test_file: &|_| false,
        };
        let folder = host.open(&self.root).unwrap();
        let rules = match starting_rules {
            Some(rules) => rules.clone(),
            None => folder.starting_point(&coverage, None, cache).unwrap().files.rules,
        };
        let empty = StartingFiles { rules: rules.clone(), ..StartingFiles::default() };
        let differing = folder.scan(&empty, &coverage, cache).unwrap().differing;
        let files = differing.into_iter().map(|(path, difference)| (path, difference.now.unwrap()));
        Snapshot { files: files.collect(), rules }
    }
}

/// The digest of each file, and the text of each `.gitignore`.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub files: BTreeMap<String, Digest>,
    pub rules: BTreeMap<String, String>,
}

pub fn paths(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.files.keys().map(String::as_str).collect()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "never: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Runs the test called `name` in a new process, where [`given`] returns `value`.
pub fn again(name: &str, value: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", name]).env("HOST_TEST_GIVEN", value);
    command.stdout(std::process::Stdio::null());
    command
}

pub fn given() -> Option<Utf8PathBuf> {
    env::var("HOST_TEST_GIVEN").ok().map(Into::into)
}
