//! The simulated system: its tree of files, its locks, and the faults that are due.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};

use camino::{Utf8Component, Utf8Path};

use super::Fault;
use super::media::{Change, Dice, Edit, File, Folder};
use crate::disk::{FileStat, Lock};

enum Node {
    File(File),
    Folder(Folder),
}

pub(super) struct System {
    pub(super) io_points: u64,
    pub(super) syncs: u64,
    pub(super) faults: BTreeMap<u64, Fault>,
    pub(super) is_down: bool,
    /// The node and kind of lock that each handle holds.
    pub(super) locks: BTreeMap<u64, (usize, Lock)>,
    /// The root folder comes first.
    nodes: Vec<Node>,
    dice: Dice,
    next_handle: u64,
    /// Earlier handles belong to processes that have died.
    first_open_handle: u64,
}

pub(super) fn stopped_error() -> io::Error {
    io::Error::other("the simulated process has been stopped")
}

impl System {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            io_points: 0,
            syncs: 0,
            faults: BTreeMap::new(),
            is_down: false,
            locks: BTreeMap::new(),
            nodes: vec![Node::Folder(Folder::default())],
            dice: Dice(seed),
            next_handle: 0,
            first_open_handle: 0,
        }
    }

    pub(super) fn lose_power(&mut self) {
        for node in &mut self.nodes {
            match node {
                Node::File(file) => file.lose_power(&mut self.dice),
                Node::Folder(folder) => folder.lose_power(&mut self.dice),
            }
        }
    }

    pub(super) fn restart(&mut self) {
        self.is_down = false;
        self.first_open_handle = self.next_handle;
        self.locks.clear();
    }

    pub(super) fn open_handle(&mut self) -> u64 {
        self.next_handle += 1;
        self.next_handle - 1
    }

    pub(super) fn is_open(&self, handle: u64) -> bool {
        !self.is_down && handle >= self.first_open_handle
    }

    pub(super) fn try_lock(&mut self, node: usize, handle: u64, lock: Lock) -> io::Result<bool> {
        if !self.is_open(handle) {
            return Err(stopped_error());
        }
        let is_free = self.locks.iter().all(|(holder, (held_node, held_lock))| {
            let both_share = *held_lock == Lock::Shared && lock == Lock::Shared;
            *holder == handle || *held_node != node || both_share
        });
        if is_free {
            self.locks.insert(handle, (node, lock));
        }
        Ok(is_free)
    }

    pub(super) fn find(&self, path: &Utf8Path) -> io::Result<usize> {
        path.components().try_fold(0, |node, component| match component {
            Utf8Component::Normal(name) => {
                self.folder(node)?.visible.get(name).copied().ok_or(ErrorKind::NotFound.into())
            }
            Utf8Component::ParentDir => Err(ErrorKind::Unsupported.into()),
            _ => Ok(node),
        })
    }

    /// The folder that `path` is in, and its name there.
    pub(super) fn entry(&self, path: &Utf8Path) -> io::Result<(usize, String)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let folder = self.find(parent)?;
        self.folder(folder)?;
        Ok((folder, name.into()))
    }

    pub(super) fn file(&self, node: usize) -> io::Result<&File> {
        match &self.nodes[node] {
            Node::File(file) => Ok(file),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn folder(&self, node: usize) -> io::Result<&Folder> {
        match &self.nodes[node] {
            Node::Folder(folder) => Ok(folder),
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn stat(&self, node: usize) -> FileStat {
        let (len, changed) = self.file(node).map_or((0, 0), |f| (f.visible.len(), f.version));
        FileStat { identity: node as u64, len: len as u64, changed }
    }

    pub(super) fn create(&mut self, path: &Utf8Path, is_folder: bool) -> io::Result<()> {
        let (folder, name) = self.entry(path)?;
        let new =
            if is_folder { Node::Folder(Folder::default()) } else { Node::File(File::default()) };
        self.nodes.push(new);
        self.change(folder, Change { node: self.nodes.len() - 1, from: None, to: Some(name) })
    }

    /// Deletes entry by entry, each at an I/O point of its own.
    pub(super) fn remove(&mut self, path: &Utf8Path) -> io::Result<()> {
        let node = self.find(path)?;
        let (folder, name) = self.entry(path)?;
        let inside = self.folder(node).map(|f| f.visible.keys().cloned().collect::<Vec<_>>());
        for child in inside.unwrap_or_default() {
            self.remove(&path.join(child))?;
        }
        self.change(folder, Change { node, from: Some(name), to: None })
    }

    pub(super) fn change(&mut self, folder: usize, change: Change) -> io::Result<()> {
        self.io_point(folder, |node, fault, dice| match node {
            // A change that fails has not happened. If the process dies, it may have happened just before.
            Node::Folder(folder) if fault.is_none_or(|f| f != Fault::Fail && dice.flip()) => {
                folder.change(change);
            }
            _ => {}
        })
    }

    pub(super) fn edit(&mut self, file: usize, edit: Edit) -> io::Result<()> {
        self.io_point(file, |node, fault, dice| match node {
            Node::File(file) if fault.is_none() || dice.flip() => file.edit(edit),
            Node::File(file) if dice.flip() => file.edit(edit.cut_short(dice)),
            _ => {}
        })
    }

    pub(super) fn sync(&mut self, node: usize) -> io::Result<()> {
        self.syncs += 1;
        self.io_point(node, |node, fault, dice| match (node, fault.is_none() || dice.flip()) {
            (Node::File(file), true) => file.sync(),
            (Node::Folder(folder), true) => folder.sync(),
            (Node::File(file), false) if fault == Some(Fault::Fail) => file.forget_pending(),
            _ => {}
        })
    }

    /// Counts an I/O point, lets `act` do as much as the fault that is due allows, and then fails with it.
    fn io_point(
        &mut self,
        node: usize,
        act: impl FnOnce(&mut Node, Option<Fault>, &mut Dice),
    ) -> io::Result<()> {
        let point = self.io_points;
        self.io_points += 1;
        let fault = self.faults.remove(&point);
        act(&mut self.nodes[node], fault, &mut self.dice);
        let Some(fault) = fault else { return Ok(()) };
        self.is_down = fault != Fault::Fail;
        if fault == Fault::PowerCut {
            self.lose_power();
        }
        Err(io::Error::other(format!("simulated {fault:?} at I/O point {point}")))
    }
}
