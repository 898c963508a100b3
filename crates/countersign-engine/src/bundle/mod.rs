//! Bundles: one committable file that holds a run's record, for CI to verify against a checkout.

mod redact;

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::input::decode;
use countersign_contract::{Digest, ErrorCode, RunId};
use countersign_machine::{Change, Event};
use countersign_store::{Blob, Commit, Head, MemoryStore, Record, Store};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::redact::Redactor;
use crate::commit::read_change;
use crate::host::Snapshot;
use crate::{Engine, Error, Parts, Result, Run, Verification};

const FORMAT: u32 = 1;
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(rename = "countersign_bundle")]
    _format: u32,
    run: RunId,
    #[serde(borrow)]
    journal: Vec<&'a RawValue>,
    starting_files: Option<Snapshot>,
}

/// A run's record, read from a bundle, with its hash chain checked.
#[derive(Debug, Clone)]
pub struct Bundle {
    run: RunId,
    records: Vec<Record>,
    starting_files: Option<Blob>,
}

impl Bundle {
    /// How every bundle begins.
    #[doc(hidden)]
    pub const OPENING: &'static str = "{\"countersign_bundle\":";
    /// The largest bundle that is read.
    pub const MOST_BYTES: usize = 256 << 20;

    /// Reads a bundle. One that was edited is refused as `corrupt`, with the place.
    pub fn parse(file: impl AsRef<[u8]>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            countersign_bundle: u32,
        }
        const AGAIN: &str = "Export it again with `countersign export --bundle FILE`, and keep formatters away from it.";
        let text = decode(file.as_ref(), "the bundle")?;
        let unreadable = |error: serde_json::Error| {
            Error::new(ErrorCode::Corrupt, format!("this is not a whole bundle: {error}"), AGAIN)
        };
        let format = serde_json::from_str::<Version>(&text).map_err(unreadable)?.countersign_bundle;
        if format > FORMAT {
            let message = format!(
                "the bundle has format {format}, and this release reads up to format {FORMAT}"
            );
            return Err(Error::new(ErrorCode::NewerFormat, message, "Upgrade Countersign."));
        }
        let file: File<'_> = serde_json::from_str(&text).map_err(unreadable)?;
        let mut records: Vec<Record> = Vec::with_capacity(file.journal.len());
        for line in file.journal {
            let record =
                Record::parse(line.get(), &records.last().map_or(Head::EMPTY, Record::head))
                    .map_err(|damage| {
                        let code =
                            if matches!(damage, countersign_store::Damage::NewerFormat { .. }) {
                                ErrorCode::NewerFormat
                            } else {
                                ErrorCode::Corrupt
                            };
                        Error::new(
                            code,
                            format!(
                                "the bundle's hash chain is broken at record {}: {damage}",
                                records.len() + 1
                            ),
                            AGAIN,
                        )
                    })?;
            records.push(record);
        }
        let first = records.first().map(|first| read_change(&file.run, first)).transpose()?;
        let Some(Event::Started(pins)) = first.as_ref().and_then(|first| first.events.first())
        else {
            return Err(Error::new(ErrorCode::Corrupt, "the bundle does not start a run", AGAIN));
        };
        let starting_files =
            file.starting_files.as_ref().map(serde_json::to_vec).transpose().map_err(unreadable)?;
        if starting_files.as_ref().map(Digest::of) != pins.starting_files {
            return Err(Error::new(
                ErrorCode::Corrupt,
                "the bundle's starting files are not the ones that its first record names",
                AGAIN,
            ));
        }
        Ok(Self { run: file.run, records, starting_files: starting_files.map(Blob::new) })
    }

    /// The run whose record it holds.
    pub fn run(&self) -> &RunId {
        &self.run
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
    /// command and, unless asked, no check's output. Since records are changed for that, it has a hash chain of its own.
    pub fn bundle(&self, options: BundleOptions) -> Result<String> {
        let (pins, starting_files) = self.with_loaded(|loaded| {
            Ok((loaded.state.pins().clone(), self.starting_files(&loaded.state)?))
        })?;
        let mut redactor =
            Redactor::new(self.engine.host(), pins.work_folder.as_deref(), options.output);
        let (mut head, mut lines) = (Head::EMPTY, Vec::new());
        for record in self.engine.parts().store.read(self.id().as_str(), &Head::EMPTY)? {
            let sealed = Record::seal(
                &head,
                NO_LABELS,
                &redactor.redact(read_change(self.id(), &record)?).map_err(unwritable)?,
            )?;
            head = sealed.head();
            lines.push(sealed.line().to_owned());
        }
        let run = serde_json::to_string(self.id()).map_err(unwritable)?;
        let starting_files =
            starting_files.as_deref().map_or("null".into(), String::from_utf8_lossy);
        Ok(format!(
            "{}{FORMAT},\n\"run\":{run},\n\"journal\":[\n{}\n],\n\"starting_files\":{starting_files}\n}}\n",
            Bundle::OPENING,
            lines.join(",\n")
        ))
    }
}

impl Engine {
    /// Verifies a bundle against this engine's work folder. It uses no store, and runs no command.
    pub fn verify_bundle(&self, bundle: &Bundle) -> Result<Verification> {
        let store = MemoryStore::new();
        let mut head = Head::EMPTY;
        for record in &bundle.records {
            let mut change = read_change(&bundle.run, record)?;
            let mut blobs = Vec::new();
            if head == Head::EMPTY {
                self.bind_to_checkout(&mut change)?;
                blobs.extend(bundle.starting_files.clone());
            }
            let commit = Commit { record: Record::seal(&head, NO_LABELS, &change)?, blobs };
            let is_first = std::mem::replace(&mut head, commit.record.head()) == Head::EMPTY;
            if is_first {
                store.create(bundle.run.as_str(), None, commit).map(drop)
            } else {
                store.append(bundle.run.as_str(), commit)
            }?;
        }
        let parts = self.parts();
        let detached = Engine::new(Parts {
            store: Arc::new(store),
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
        detached.handle(&bundle.run).verify()
    }

    fn bind_to_checkout(&self, first: &mut Change) -> Result<()> {
        let refuse =
            |message: &str, hint: &str| Err(Error::new(ErrorCode::InvalidInput, message, hint));
        match (first.events.first_mut(), self.work_folder()) {
            (Some(Event::Started(pins)), Some(checkout)) if pins.work_folder.is_some() => {
                Arc::make_mut(pins).work_folder = Some(checkout.to_owned())
            }
            // Otherwise a run that never touched a file would pass the gate for any checkout.
            (Some(Event::Started(_)), Some(_)) => {
                return refuse(
                    "the bundle's run had no work folder, so it says nothing of this checkout",
                    "Verify it with an engine that has no work folder.",
                );
            }
            (Some(Event::Started(pins)), None) if pins.work_folder.is_some() => {
                return refuse(
                    "the bundle speaks of files, and this engine has no work folder",
                    "Give the engine the checkout as its work folder.",
                );
            }
            _ => {}
        }
        Ok(())
    }
}
