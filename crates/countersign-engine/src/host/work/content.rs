use countersign_contract::Digest;

/// What kind of thing a path holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ContentKind {
    /// A regular file.
    File,
    /// A regular file that its owner may execute.
    Executable,
    /// A symbolic link. The bytes are its target.
    Link,
    /// A submodule, or a repository inside the work folder. The bytes are the id of its commit.
    Submodule,
}

impl ContentKind {
    const ALL: [Self; 4] = [Self::File, Self::Executable, Self::Link, Self::Submodule];

    /// What is digested ahead of the bytes. Journals hold these digests, so a label must never change.
    pub fn label(self) -> &'static [u8] {
        match self {
            Self::File => b"file\0",
            Self::Executable => b"executable\0",
            Self::Link => b"link\0",
            Self::Submodule => b"submodule\0",
        }
    }
}

/// The exact content of one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// What kind of thing it is.
    pub kind: ContentKind,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

impl Content {
    /// A file that comes with no mode of its own, as an exam's does. A script may be executed.
    pub(crate) fn of_new_file(bytes: Vec<u8>) -> Self {
        let is_script = bytes.starts_with(b"#!");
        Self { kind: if is_script { ContentKind::Executable } else { ContentKind::File }, bytes }
    }

    /// The digest that a scan gives it.
    pub fn digest(&self) -> Digest {
        Digest::of(self.labelled())
    }

    /// The label of its kind, and then its bytes.
    pub fn labelled(&self) -> Vec<u8> {
        [self.kind.label(), &self.bytes].concat()
    }

    /// Reads what [`labelled`](Self::labelled) gave.
    pub fn from_labelled(labelled: &[u8]) -> Option<Self> {
        ContentKind::ALL.into_iter().find_map(|kind| {
            Some(Self { kind, bytes: labelled.strip_prefix(kind.label())?.to_vec() })
        })
    }
}
