//! What a run costs in syncs, bytes and memory.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use countersign::store::FileStore;
use countersign::{Engine, Utf8Path, Utf8PathBuf};
use countersign_benches::Player;
use countersign_store::disk::{Access, Disk, DiskFile, FileStat, Lock, OsDisk};

use super::{AT_ONCE, Taken, reading};
use crate::bench::{Bench, MANY_RUNS};
use crate::child::peak_kb;

pub fn syncs_per_advance(bench: &mut Bench) -> Taken {
    const RUNS: usize = 50;
    let syncs = Arc::new(AtomicUsize::new(0));
    let disk = Counting { inner: OsDisk, syncs: syncs.clone() };
    let store = FileStore::on_disk(disk, Utf8PathBuf::try_from(bench.folder()?)?);
    let engine = Engine::builder().store(store).build()?;
    (0..RUNS).for_each(|_| drop(Player::play(&engine, &bench.script)));
    let (syncs, advances) = (syncs.load(Ordering::Relaxed), RUNS * bench.script.turns.len());
    reading(syncs as f64 / advances as f64, format!("{syncs} syncs ÷ {advances} advances"))
}

pub fn journal_kb_per_run(bench: &mut Bench) -> Taken {
    let player = Player::play(&Engine::open(bench.folder()?)?, &bench.script);
    let workspace = player.view().workspace().context("the run has no workspace")?;
    let bytes = workspace.join("journal.jsonl").metadata()?.len();
    let replies: usize = bench.script.turns.iter().map(|turn| turn.reply.len()).sum();
    reading(bytes as f64 / 1e3, format!("{bytes} bytes, for {replies} bytes of replies"))
}

pub fn peak_mb(bench: &mut Bench) -> Taken {
    let peak = bench.large_store()?.peak_kb * 1024.0 / 1e6;
    reading(peak, format!("resident, through {MANY_RUNS} runs on {AT_ONCE} threads"))
}

/// The worse of the two ways to list every run. The first page, which is the default, takes less.
pub fn list_mb(bench: &mut Bench) -> Taken {
    let (binary, store, folder) = (bench.binary()?, bench.large_store()?.folder, bench.folder()?);
    let peak_with = |option: &str| -> Result<f64> {
        let mut command = Command::new(&binary);
        command.current_dir(&folder).args(["list", option, "--store"]).arg(&store);
        let mut list = command.stdout(Stdio::piped()).spawn()?;
        let mut output = list.stdout.take().context("the list has no output")?;
        // The list is whole before its first byte is written. It is longer than a pipe holds, so
        // the process is still there to be asked.
        output.read_exact(&mut [0])?;
        let peak = peak_kb(list.id())?;
        let listed = io::read_to_string(output)?.matches("robust-task").count();
        ensure!(list.wait()?.success() && listed >= MANY_RUNS, "only {listed} runs were listed");
        Ok(peak as f64 * 1024.0 / 1e6)
    };
    let (table, json) = (peak_with("--all")?, peak_with("--json")?);
    reading(table.max(json), format!("{table:.1} as a table, {json:.1} as JSON"))
}

/// The real disk or one of its files, with every sync counted.
struct Counting<T> {
    inner: T,
    syncs: Arc<AtomicUsize>,
}

impl Disk for Counting<OsDisk> {
    fn open(&self, path: &Utf8Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(Counting { inner: self.inner.open(path, access)?, syncs: self.syncs.clone() }))
    }
    fn sync_folder(&self, path: &Utf8Path) -> io::Result<()> {
        self.syncs.fetch_add(1, Ordering::Relaxed);
        self.inner.sync_folder(path)
    }
    fn stat(&self, path: &Utf8Path) -> io::Result<FileStat> {
        self.inner.stat(path)
    }
    fn names(&self, folder: &Utf8Path) -> io::Result<Vec<String>> {
        self.inner.names(folder)
    }
    fn create_folder(&self, path: &Utf8Path) -> io::Result<()> {
        self.inner.create_folder(path)
    }
    fn rename(&self, from: &Utf8Path, to: &Utf8Path) -> io::Result<()> {
        self.inner.rename(from, to)
    }
    fn remove_file(&self, path: &Utf8Path) -> io::Result<()> {
        self.inner.remove_file(path)
    }
    fn remove_folder(&self, path: &Utf8Path) -> io::Result<()> {
        self.inner.remove_folder(path)
    }
}

impl DiskFile for Counting<Box<dyn DiskFile>> {
    fn sync(&self) -> io::Result<()> {
        self.syncs.fetch_add(1, Ordering::Relaxed);
        self.inner.sync()
    }
    fn read_from(&self, offset: u64) -> io::Result<Vec<u8>> {
        self.inner.read_from(offset)
    }
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.inner.write_at(offset, bytes)
    }
    fn truncate(&self, len: u64) -> io::Result<()> {
        self.inner.truncate(len)
    }
    fn stat(&self) -> io::Result<FileStat> {
        self.inner.stat()
    }
    fn lock(&self, lock: Lock) -> io::Result<()> {
        self.inner.lock(lock)
    }
    fn unlock(&self) -> io::Result<()> {
        self.inner.unlock()
    }
}
