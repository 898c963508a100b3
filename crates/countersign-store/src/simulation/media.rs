//! Files and folders that keep what is visible apart from what would survive a power cut.

use std::collections::BTreeMap;

const SECTOR: usize = 512;

/// SplitMix64, so that a seed means the same in every release.
pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub(super) fn flip(&mut self) -> bool {
        self.below(2) == 0
    }
}

pub(super) enum Edit {
    Write { at: usize, bytes: Vec<u8> },
    Truncate(usize),
}

impl Edit {
    fn apply(&self, content: &mut Vec<u8>) {
        match self {
            Self::Write { at, bytes } => {
                content.resize(content.len().max(at + bytes.len()), 0);
                content[*at..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Truncate(len) => content.resize(*len, 0),
        }
    }

    /// Only some first part of a write.
    pub(super) fn cut_short(mut self, dice: &mut Dice) -> Self {
        if let Self::Write { bytes, .. } = &mut self {
            bytes.truncate(dice.below(bytes.len() + 1));
        }
        self
    }

    /// Some sectors of a write keep what they had: the old content, or else zeros or noise.
    fn with_holes(mut self, old: &[u8], dice: &mut Dice) -> Self {
        if let Self::Write { at, bytes } = &mut self {
            let mut is_hole = dice.flip();
            let noisy = dice.flip();
            for (byte, position) in bytes.iter_mut().zip(*at..) {
                if position % SECTOR == 0 {
                    is_hole = dice.flip();
                }
                if is_hole {
                    let filler = if noisy { dice.below(256) as u8 } else { 0 };
                    *byte = old.get(position).copied().unwrap_or(filler);
                }
            }
        }
        self
    }
}

#[derive(Default)]
pub(super) struct File {
    pub(super) visible: Vec<u8>,
    pub(super) version: u64,
    durable: Vec<u8>,
    pending: Vec<Edit>,
}

impl File {
    pub(super) fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.visible);
        self.pending.push(edit);
        self.version += 1;
    }

    pub(super) fn sync(&mut self) {
        for edit in self.pending.drain(..) {
            edit.apply(&mut self.durable);
        }
    }

    /// What Linux does when a sync fails: the data stays visible, but no later sync writes it.
    pub(super) fn forget_pending(&mut self) {
        self.pending.retain(|edit| matches!(edit, Edit::Truncate(_)));
    }

    pub(super) fn lose_power(&mut self, dice: &mut Dice) {
        for edit in std::mem::take(&mut self.pending) {
            match dice.below(4) {
                0 => edit.apply(&mut self.durable),
                1 => edit.cut_short(dice).apply(&mut self.durable),
                2 => edit.with_holes(&self.durable, dice).apply(&mut self.durable),
                _ => {}
            }
        }
        // A data sync does not cover the file's times, so they may come back different.
        if self.visible != self.durable || dice.flip() {
            self.version += 1;
        }
        self.visible.clone_from(&self.durable);
    }
}

/// A creation, rename or deletion in a folder. Each is atomic.
pub(super) struct Change {
    pub(super) node: usize,
    pub(super) from: Option<String>,
    pub(super) to: Option<String>,
}

impl Change {
    fn apply(&self, entries: &mut BTreeMap<String, usize>) {
        // An earlier rename may have been dropped, so the node may be under another name.
        if self.from.is_some() {
            entries.retain(|_, node| *node != self.node);
        }
        if let Some(name) = &self.to {
            entries.insert(name.clone(), self.node);
        }
    }
}

#[derive(Default)]
pub(super) struct Folder {
    pub(super) visible: BTreeMap<String, usize>,
    durable: BTreeMap<String, usize>,
    pending: Vec<Change>,
}

impl Folder {
    pub(super) fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.pending.push(change);
    }

    pub(super) fn sync(&mut self) {
        for change in self.pending.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    pub(super) fn lose_power(&mut self, dice: &mut Dice) {
        self.pending.retain(|_| dice.flip());
        self.sync();
        self.visible.clone_from(&self.durable);
    }
}
