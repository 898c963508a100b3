//! Bundles: one committable file that holds a run's record, for CI to verify against a checkout.

mod commands;
mod file;
mod load;
mod preview;
mod redact;
mod start;

use std::sync::Arc;

use camino::Utf8Path;
use countersign_contract::Digest;
use countersign_machine::Event;
use countersign_store::{FORMAT_VERSION, Head, Record};

pub use self::file::Bundle;
pub use self::preview::CommitPreview;
use self::redact::Redactor;
use crate::commit::read_change;
use crate::{Error, Result, Run};

/// The usual folder for a project's bundles, from the top of its work folder.
pub const FOLDER: &str = ".countersign-runs";

/// Labels serve only to list runs in a store.
const NO_LABELS: &[&str] = &[];

/// What goes into a bundle.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct BundleOptions {
    output: bool,
}

impl BundleOptions {
    /// A bundle without the checks' output.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the head and tail of each check's output are included. They may hold anything that a test prints.
    pub fn with_output(self, output: bool) -> Self {
        Self { output }
    }
}

fn unwritable(error: serde_json::Error) -> Error {
    Error::io("write the bundle", &error.into())
}

/// Bundles.
impl Run {
    /// The run's record as one JSON file, to commit beside the work. Digests leave bundles out, so
    /// writing it into the work folder does not make the evidence stale.
    ///
    /// It holds no absolute path of this machine, no value of this process's environment, no agent's
    /// command and, unless asked, no check's output. Taking those out changes the records, so a bundle
    /// has a hash chain of its own.
    pub fn bundle(&self, options: BundleOptions) -> Result<String> {
        self.write_bundle(options, None)
    }

    /// Like [`bundle`](Self::bundle), and signed with the SSH key in the file `key`. As with git, that
    /// is a private key, or the public half of one that `ssh-agent` holds. It needs `ssh-keygen`.
    pub fn signed_bundle(&self, options: BundleOptions, key: &Utf8Path) -> Result<String> {
        self.write_bundle(options, Some(key))
    }

    fn write_bundle(&self, options: BundleOptions, key: Option<&Utf8Path>) -> Result<String> {
        let (pins, start) = self.with_loaded(|loaded| {
            Ok((loaded.state.pins_at_start().clone(), self.start_for_bundle(loaded)?))
        })?;
        let starting_files =
            start.map(|start| serde_json::to_vec(&start)).transpose().map_err(unwritable)?;
        let mut redactor =
            Redactor::new(self.engine.host(), pins.work_folder.as_deref(), options.output);
        let mut head = Head::EMPTY;
        let mut records = Vec::new();
        for record in self.engine.parts().store.read(self.id().as_str(), &Head::EMPTY)? {
            let mut change = read_change(self.id(), &record)?;
            if let Some(Event::Started(pins)) = change.events.first_mut() {
                Arc::make_mut(pins).starting_files = starting_files.as_ref().map(Digest::of);
            }
            let body = redactor.redact(change).map_err(unwritable)?;
            let redacted = Record::seal(&head, NO_LABELS, &body)?;
            head = redacted.head();
            records.push(redacted);
        }
        let mut signature = None;
        if let Some(key) = key {
            let text = file::signed_text(FORMAT_VERSION, self.id(), &records);
            let signed = self.engine.host().signatures.sign(key, &text);
            let cannot = |error| Error::io(format_args!("sign the bundle with `{key}`"), &error);
            signature = Some(signed.map_err(cannot)?);
        }
        Ok(file::write(self.id(), &records, starting_files.as_deref(), signature))
    }
}
