//! Verifying a bundle: its record by itself, its signature, and its files against a checkout.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{Digest, ErrorCode};
use countersign_machine::{Change, Event, Pins, RunState};
use countersign_store::{Blob, Commit, Head, MemoryStore, Record, Store};

use super::{Bundle, NO_LABELS, unwritable};
use crate::commit::{damaged, read_change};
use crate::{Engine, Error, Parts, Result, Verification};

impl Bundle {
    /// Its records, decoded, and the run as they leave it.
    pub(crate) fn replay(&self) -> Result<(Vec<Change>, RunState)> {
        let decoded = self.records.iter().map(|record| read_change(&self.run, record));
        let changes = decoded.collect::<Result<Vec<Change>>>()?;
        let unsound =
            |number: usize, refusal| damaged(&self.run, number as u64, format!("{refusal}"));
        let mut state = RunState::from_first(&changes[0]).map_err(|refusal| unsound(1, refusal))?;
        for (index, change) in changes.iter().enumerate().skip(1) {
            state.apply(change).map_err(|refusal| unsound(index + 1, refusal))?;
        }
        Ok((changes, state))
    }
}

impl Engine {
    /// Verifies a bundle's record, and compares its files with this engine's work folder. It uses no
    /// store, and runs no command. [`ci_gate`](Self::ci_gate) also asks on what terms the run worked.
    pub fn verify_bundle(&self, bundle: &Bundle) -> Result<Verification> {
        let (changes, state) = bundle.replay()?;
        self.check_bundle_fits(state.pins())?;
        self.verify_replayed(bundle, &changes, &state)
    }

    /// Verifies a bundle that fits this engine. `changes` and `state` are from its replay.
    pub(crate) fn verify_replayed(
        &self,
        bundle: &Bundle,
        changes: &[Change],
        state: &RunState,
    ) -> Result<Verification> {
        let start = self.start_in_checkout(bundle, state)?;
        let files = start.files.map(|files| serde_json::to_vec(&files));
        let store = self.load_bundle(bundle, changes, files.transpose().map_err(unwritable)?)?;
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
        let mut found = detached.handle(&bundle.run).verify_folder(true)?;
        if start.others_differ {
            (found.ok, found.unnamed_files_differ) = (false, true);
        }
        Ok(found)
    }

    /// The name under which `allowed_signers` lists whoever signed `bundle`, or else why nobody counts.
    pub(crate) fn signer_of(
        &self,
        bundle: &Bundle,
        allowed_signers: &str,
    ) -> Result<Result<String, String>> {
        let Some(signature) = &bundle.signature else { return Ok(Err("it has none".to_owned())) };
        let signer =
            self.host().signatures.signer(allowed_signers, &bundle.signed_text(), signature);
        signer.map_err(|error| Error::io("check the bundle's signature", &error))
    }

    /// A store in memory that holds the bundle's run, as if it had started from `starting_files` in
    /// this engine's work folder.
    fn load_bundle(
        &self,
        bundle: &Bundle,
        changes: &[Change],
        starting_files: Option<Vec<u8>>,
    ) -> Result<MemoryStore> {
        let store = MemoryStore::new();
        let mut head = Head::EMPTY;
        for mut change in changes.iter().cloned() {
            let is_first = head == Head::EMPTY;
            if is_first && let Some(Event::Started(pins)) = change.events.first_mut() {
                let pins = Arc::make_mut(pins);
                pins.work_folder = self.work_folder().map(ToOwned::to_owned);
                pins.starting_files = starting_files.as_ref().map(Digest::of);
            }
            let record = Record::seal(&head, NO_LABELS, &change)?;
            head = record.head();
            if is_first {
                let blobs = starting_files.iter().cloned().map(Blob::new).collect();
                store.create(bundle.run.as_str(), None, Commit { record, blobs })?;
            } else {
                store.append(bundle.run.as_str(), record.into())?;
            }
        }
        Ok(store)
    }

    /// Both the run and this engine must have a work folder, or neither.
    pub(crate) fn check_bundle_fits(&self, pins: &Pins) -> Result<()> {
        let refuse =
            |message: &str, hint: &str| Err(Error::new(ErrorCode::InvalidInput, message, hint));
        match (&pins.work_folder, self.work_folder()) {
            (None, None) | (Some(_), Some(_)) => Ok(()),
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
