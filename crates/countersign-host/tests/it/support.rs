use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use camino::{Utf8Path, Utf8PathBuf};
use countersign_engine::host::work::{CacheUse, StartingFiles, WorkFolders};
use countersign_host::LocalFolders;

use crate::work::Patterns;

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

    pub fn scan(&self) -> StartingFiles {
        self.scan_on(&LocalFolders::new(None))
    }

    pub fn scan_on(&self, host: &LocalFolders) -> StartingFiles {
        self.scan_with(host, &[], &[])
    }

    /// A scan that may write nothing.
    pub fn read_on(&self, host: &LocalFolders) -> StartingFiles {
        self.list(host, &Patterns::default(), CacheUse::Read)
    }

    pub fn scan_with(
        &self,
        host: &LocalFolders,
        leave_out: &'static [&str],
        named: &'static [&str],
    ) -> StartingFiles {
        self.list(host, &Patterns { leave_out, named, ..Patterns::default() }, CacheUse::Update)
    }

    /// Outside git, a start lists every file.
    fn list(&self, host: &LocalFolders, patterns: &Patterns, cache: CacheUse) -> StartingFiles {
        let folder = host.open(&self.root).unwrap();
        patterns.with(|coverage| folder.starting_point(coverage, None, cache)).unwrap().files
    }
}

pub fn paths(start: &StartingFiles) -> Vec<&str> {
    start.files.keys().map(String::as_str).collect()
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
