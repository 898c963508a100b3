//! Reads back all that a journal names beside itself, by the formats in `docs/storage.md`.

use std::collections::BTreeSet;

use countersign::Run;
use countersign::store::{Head, Store};
use countersign_contract::Digest;
use countersign_machine::{Change, ChangeSource, Event, RecordFormat};

/// Asserts that each blob which the run's journal names is whole, and that its packs hold each
/// content that it says a file was changed to.
pub fn assert_contents_are_whole(store: &dyn Store, run: &str) {
    let read = |blob: &Digest| {
        let bytes = store.blob(run, &blob.to_string()).unwrap();
        assert_eq!(Digest::of(&bytes), *blob);
        bytes
    };
    let mut has_packs = false;
    let (mut kept, mut earlier_contents) = (BTreeSet::new(), BTreeSet::new());
    for record in store.read(run, &Head::EMPTY).unwrap() {
        let change: Change = serde_json::from_str(record.body()).unwrap();
        let (mut blobs, mut new_contents) = (Vec::new(), Vec::new());
        for event in &change.events {
            match event {
                Event::Started(pins) => {
                    has_packs = pins.work_folder.is_some() && pins.format != RecordFormat::FIRST;
                    blobs.extend(pins.starting_files);
                }
                Event::Check(check) => blobs.extend(check.output.into_iter().chain(check.results)),
                Event::Baseline(baseline) => blobs.extend(baseline.results),
                Event::Exam(exam) => blobs.extend(exam.files.values()),
                Event::Kept(packs) => {
                    for pack in packs.iter() {
                        kept.extend(digests_in_pack(&read(pack)));
                    }
                }
                Event::Files(changes) => {
                    for change in changes.iter() {
                        // Git has what comes from upstream, and may have a file's first content.
                        earlier_contents.extend(change.before);
                        if change.source == ChangeSource::Upstream {
                            earlier_contents.extend(change.after);
                        }
                        new_contents.extend(change.after.map(|digest| (&change.path, digest)));
                    }
                }
                _ => {}
            }
        }
        for blob in &blobs {
            read(blob);
        }
        for (path, digest) in new_contents {
            let is_at_hand = kept.contains(&digest) || earlier_contents.contains(&digest);
            assert!(is_at_hand || !has_packs, "{run} has not kept the new content of {path}");
        }
    }
}

fn digests_in_pack(mut pack: &[u8]) -> Vec<Digest> {
    let mut digests = Vec::new();
    while !pack.is_empty() {
        let (digest, rest) = pack.split_first_chunk().unwrap();
        let (length, rest) = rest.split_first_chunk().unwrap();
        let (content, rest) = rest.split_at(u64::from_le_bytes(*length) as usize);
        assert_eq!(Digest::of(content), Digest::from_bytes(*digest));
        digests.push(Digest::of(content));
        pack = rest;
    }
    digests
}

/// The exact patch of the run and of each of its steps. A patch is refused if a content is lost.
pub fn patches(run: &Run) -> Vec<String> {
    let mut diffs = vec![run.diff().unwrap()];
    for step in run.progress().unwrap().steps {
        diffs.push(run.diff_of_step(step.id.as_str()).unwrap());
    }
    diffs.iter().map(|diff| String::from_utf8(diff.patch().unwrap()).unwrap()).collect()
}
