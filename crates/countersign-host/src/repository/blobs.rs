//! Reads committed contents: git's blobs, and the objects that Git LFS has on this machine.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use countersign_engine::host::work::ContentKind;

use super::command::Conversation;
use super::tree::ObjectId;
use super::{Repository, TreeEntry};

/// No pointer of Git LFS is longer.
const MOST_POINTER_BYTES: u64 = 1024;

/// So many ids fit in any pipe, so we never wait to write while git waits for us to read.
const MOST_ASKED_AHEAD: usize = 60;

pub(crate) struct Blobs<'a> {
    repository: &'a Repository,
    /// The blobs that git has been asked for, and that have not been read.
    asked: VecDeque<ObjectId>,
    /// Both are found when they are first needed.
    git: Option<Conversation>,
    lfs_objects: Option<PathBuf>,
}

impl<'a> Blobs<'a> {
    pub(crate) fn new(repository: &'a Repository) -> Self {
        Self { repository, asked: VecDeque::new(), git: None, lfs_objects: None }
    }

    fn git(&mut self) -> io::Result<&mut Conversation> {
        Ok(match &mut self.git {
            Some(git) => git,
            unstarted => unstarted.insert(self.repository.converse(&["cat-file", "--batch"])?),
        })
    }

    /// Says which entries are likely to be read next, which spares a wait for each.
    pub(crate) fn ask_ahead(&mut self, entries: &[TreeEntry]) -> io::Result<()> {
        if !self.asked.is_empty() {
            return Ok(());
        }
        let blobs = entries.iter().filter(|entry| entry.kind != ContentKind::Submodule);
        self.asked.extend(blobs.take(MOST_ASKED_AHEAD).map(|entry| entry.id));
        let questions: String = self.asked.iter().map(|id| format!("{id}\n")).collect();
        self.git()?.send(questions.as_bytes())
    }

    /// Gives `read` the size and the bytes of the blob of `entry`.
    pub(crate) fn read<T>(
        &mut self,
        entry: &TreeEntry,
        read: impl FnOnce(u64, &mut dyn BufRead) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        while let Some(asked) = self.asked.pop_front() {
            if asked == entry.id {
                return self.receive(read);
            }
            self.receive(|_, _| Ok(()))?;
        }
        self.git()?.send(format!("{}\n", entry.id).as_bytes())?;
        self.receive(read)
    }

    fn receive<T>(
        &mut self,
        read: impl FnOnce(u64, &mut dyn BufRead) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let git = self.git()?;
        let header = git.receive(b'\n')?;
        let size = String::from_utf8_lossy(&header).rsplit(' ').next().map(str::parse::<u64>);
        // In place of a size, git says `missing`.
        let Some(Ok(size)) = size else { return Ok(None) };
        let mut bytes = (&mut git.answers).take(size);
        let result = read(size, &mut bytes)?;
        io::copy(&mut bytes, &mut io::sink())?;
        git.receive(b'\n')?;
        Ok(Some(result))
    }

    /// If the blob of `entry` is a pointer of Git LFS: where its object is, if it was ever fetched.
    pub(crate) fn lfs_object(&mut self, entry: &TreeEntry) -> io::Result<Option<PathBuf>> {
        let start = self.read(entry, |_, bytes| {
            let mut start = Vec::new();
            bytes.take(MOST_POINTER_BYTES).read_to_end(&mut start)?;
            Ok(start)
        })?;
        let Some(id) = start.as_deref().and_then(lfs_id) else { return Ok(None) };
        let objects = match &mut self.lfs_objects {
            Some(objects) => objects,
            unknown => {
                let storage = self.repository.ask(&["config", "--get", "lfs.storage"])?;
                let common = self.repository.layout().common;
                unknown.insert(common.join(storage.as_deref().unwrap_or("lfs")).join("objects"))
            }
        };
        Ok(Some(objects.join(&id[..2]).join(&id[2..4]).join(id)))
    }
}

fn lfs_id(pointer: &[u8]) -> Option<&str> {
    let text = str::from_utf8(pointer).ok()?.strip_prefix("version https://git-lfs.")?;
    let id = text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    if id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) { Some(id) } else { None }
}
