//! Copies a run to another store as if it had worked in another folder.

use std::collections::HashMap;

use countersign::store::{Blob, Commit, Head, Record, Store};
use serde_json::value::RawValue;

/// Copies `run` with `new` in place of each path's beginning `old`, and with no process's name in its claims.
pub fn relocate(run: &str, from: &dyn Store, old: &str, to: &dyn Store, new: &str) {
    let label_of = |folder: &str| format!("folder:{:.12}", Blob::new(folder.into()).id());
    let mut new_labels = HashMap::new();
    let mut head = Head::EMPTY;
    for record in from.read(run, &Head::EMPTY).unwrap() {
        let mut texts: Vec<String> = record.body().split('"').map(str::to_owned).collect();
        for at in 0..texts.len() {
            if let Some(rest) = texts[at].strip_prefix(old) {
                new_labels.insert(label_of(&texts[at]), label_of(&format!("{new}{rest}")));
            } else if texts[at] == "holder" {
                texts[at + 2] = "0-0-0#0".to_owned();
            }
        }
        let body = RawValue::from_string(texts.join("\"").replace(old, new)).unwrap();
        let labels = record.labels();
        let labels: Vec<_> = labels.iter().map(|it| new_labels.get(it).unwrap_or(it)).collect();
        let relocated = Record::seal(&head, &labels, &body).unwrap();
        head = relocated.head();
        store_record(to, run, relocated, blobs_named_by(&record, from, run));
    }
}

/// Copies `run` with its lines byte for byte.
#[cfg(feature = "server-tests")]
pub fn copy_run(run: &str, from: &dyn Store, to: &dyn Store) {
    for record in from.read(run, &Head::EMPTY).unwrap() {
        let blobs = blobs_named_by(&record, from, run);
        store_record(to, run, record, blobs);
    }
}

fn blobs_named_by(record: &Record, store: &dyn Store, run: &str) -> Vec<Blob> {
    let mut digests: Vec<_> = record.body().split('"').filter(|text| text.len() == 64).collect();
    digests.sort_unstable();
    digests.dedup();
    // Most digests are of files, and name no blob.
    digests.into_iter().filter_map(|id| store.blob(run, id).ok()).map(Blob::new).collect()
}

fn store_record(store: &dyn Store, run: &str, record: Record, blobs: Vec<Blob>) {
    if record.previous() == Head::EMPTY {
        store.create(run, None, Commit { record, blobs }).unwrap();
    } else {
        store.append(run, Commit { record, blobs }).unwrap();
    }
}
