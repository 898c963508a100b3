//! Bundles: one committable file that holds a run's record, for CI to verify against a checkout.

mod file;
mod redact;

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{Digest, ErrorCode};
use countersign_machine::{Event, Pins};
use countersign_store::{Commit, Head, MemoryStore, Record, Store};

pub use self::file::Bundle;
use self::redact::Redactor;
use crate::commit::{Loaded, read_change};
use crate::{Engine, Error, Parts, Result, Run, Verification};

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
        let (pins, starting_files) = self.with_loaded(|loaded| {
            Ok((loaded.state.pins_at_start().clone(), self.spelled_out_start(loaded)?))
        })?;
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
        Ok(file::write(self.id(), &records, starting_files.as_deref()))
    }

    /// The starting files as JSON, each one listed, since the checkout that is verified may lack the starting commit.
    fn spelled_out_start(&self, loaded: &mut Loaded) -> Result<Option<Vec<u8>>> {
        let Some(mut start) = self.starting_files(loaded)? else { return Ok(None) };
        if (start.git.is_some() || !start.ignored.is_empty())
            && let Some(folder) = self.engine.work_folder_of(&loaded.state)?
        {
            let spelled_out = folder.spelled_out(&start);
            start = Arc::new(
                spelled_out.map_err(|error| Error::io("list the starting files", &error))?,
            );
        }
        Ok(Some(serde_json::to_vec(&start).map_err(unwritable)?))
    }
}

impl Engine {
    /// Verifies a bundle against this engine's work folder. It uses no store, and runs no command.
    pub fn verify_bundle(&self, bundle: &Bundle) -> Result<Verification> {
        let store = self.load_bundle(bundle)?;
        let parts = self.parts();
        let detached = Engine::new(Parts {
            store: Arc::new(store),
            project: None,
            host: parts.host.clone(),
            clock: parts.clock.clone(),
            config: Ok(Arc::default()),
            work_folder: None,
            checks: BTreeMap::new(),
            notifier: None,
            pages: false,
            checks_at_once: None,
            claim_time: parts.claim_time,
        });
        detached.handle(&bundle.run).verify_folder(true)
    }

    /// A store in memory that holds the bundle's run, as if it had worked in this engine's work folder.
    fn load_bundle(&self, bundle: &Bundle) -> Result<MemoryStore> {
        let store = MemoryStore::new();
        let mut head = Head::EMPTY;
        for record in &bundle.records {
            let is_first = head == Head::EMPTY;
            let mut change = read_change(&bundle.run, record)?;
            if is_first && let Some(Event::Started(pins)) = change.events.first_mut() {
                self.bind_to_checkout(Arc::make_mut(pins))?;
            }
            let record = Record::seal(&head, NO_LABELS, &change)?;
            head = record.head();
            if is_first {
                let blobs = bundle.starting_files.iter().cloned().collect();
                store.create(bundle.run.as_str(), None, Commit { record, blobs })?;
            } else {
                store.append(bundle.run.as_str(), record.into())?;
            }
        }
        Ok(store)
    }

    /// Makes this engine's work folder the run's. Both must have one, or neither.
    fn bind_to_checkout(&self, pins: &mut Pins) -> Result<()> {
        let refuse =
            |message: &str, hint: &str| Err(Error::new(ErrorCode::InvalidInput, message, hint));
        match (&pins.work_folder, self.work_folder()) {
            (None, None) => Ok(()),
            (Some(_), Some(checkout)) => {
                pins.work_folder = Some(checkout.to_owned());
                Ok(())
            }
            // Otherwise a run that never touched a file would pass the gate for any checkout.
            (None, Some(_)) => refuse(
                "the bundle's run had no work folder, so it says nothing of this checkout",
                "Verify it with an engine that has no work folder.",
            ),
            (Some(_), None) => refuse(
                "the bundle speaks of files, and this engine has no work folder",
                "Give the engine the checkout as its work folder.",
            ),
        }
    }
}
