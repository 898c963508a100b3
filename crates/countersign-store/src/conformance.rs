//! The suite that every backend must pass, with no opt-outs.
//!
//! ```
//! countersign_store::conformance::run(countersign_store::MemoryStore::new);
//! ```

mod contention;

use crate::{
    Blob, Commit, Created, Head, LIVE, Listing, MAX_RUN_ID_BYTES, Query, Record, Store, StoreError,
};

/// Runs every case, each on a new, empty store from `new_store`.
///
/// # Panics
///
/// At the first case that the store fails.
pub fn run<S: Store>(mut new_store: impl FnMut() -> S) {
    let cases: &[fn(&dyn Store)] = &[
        absent_runs_are_not_found,
        records_come_back_as_written,
        append_compares_revision_and_hash,
        read_refuses_a_head_from_another_history,
        ids_and_keys_are_used_once,
        blobs_belong_to_their_run,
        remove_frees_the_id_and_the_key,
        lists_follow_the_latest_labels,
        lists_page_in_byte_order,
        unsafe_ids_are_refused,
        any_text_survives,
        contention::one_append_wins_each_revision,
        contention::one_create_wins_an_id,
        contention::one_create_wins_a_key,
        contention::runs_do_not_disturb_each_other,
        contention::removal_is_never_taken_for_damage,
    ];
    for case in cases {
        case(&new_store());
    }
}

macro_rules! assert_fails {
    ($result:expr, $error:pat) => {
        match $result {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}

fn seal(after: &Head, labels: &[&str], body: &str) -> Record {
    Record::seal(after, labels, &body).unwrap()
}

fn first(body: &str) -> Commit {
    seal(&Head::EMPTY, &[LIVE], body).into()
}

#[track_caller]
fn start(store: &dyn Store, run: &str, labels: &[&str]) -> Record {
    let record = seal(&Head::EMPTY, labels, run);
    assert_eq!(store.create(run, None, record.clone().into()).unwrap(), Created::New);
    record
}

#[track_caller]
fn extend(store: &dyn Store, run: &str, after: &Record, labels: &[&str], body: &str) -> Record {
    let record = seal(&after.head(), labels, body);
    store.append(run, record.clone().into()).unwrap();
    record
}

fn ids(store: &dyn Store, query: &Query) -> Vec<String> {
    store.list(query).unwrap().into_iter().map(|listing| listing.run).collect()
}

fn labelled(labels: &[&str]) -> Query {
    Query { labels: labels.iter().map(|&label| label.into()).collect(), ..Query::default() }
}

fn absent_runs_are_not_found(store: &dyn Store) {
    assert_fails!(store.read("a", &Head::EMPTY), StoreError::NotFound { .. });
    assert_fails!(store.append("a", first("x")), StoreError::NotFound { .. });
    assert_fails!(store.blob("a", Blob::new(vec![]).id()), StoreError::NotFound { .. });
    store.remove("a").unwrap();
    assert_eq!(store.list(&Query::default()).unwrap(), []);
    assert_eq!(store.list(&labelled(&[LIVE])).unwrap(), []);
}

fn records_come_back_as_written(store: &dyn Store) {
    let mut records = vec![start(store, "a", &[LIVE])];
    for (last, size) in [0, 10, 5_000, 1 << 20, 1, 300].into_iter().enumerate() {
        records.push(extend(store, "a", &records[last], &[LIVE], &"x".repeat(size)));
    }
    assert!(store.read("a", &Head::EMPTY).unwrap() == records);
    for (index, record) in records.iter().enumerate() {
        assert!(store.read("a", &record.head()).unwrap() == records[index + 1..], "after {index}");
    }
}

fn append_compares_revision_and_hash(store: &dyn Store) {
    let one = start(store, "a", &[LIVE]);
    let two = extend(store, "a", &one, &[LIVE], "two");
    let fork = seal(&one.head(), &[], "fork");
    let ahead = seal(&seal(&two.head(), &[], "never stored").head(), &[], "ahead");
    let blob = Blob::new(b"refused".to_vec());
    for record in [one.clone(), two.clone(), seal(&fork.head(), &[], "on a fork"), fork, ahead] {
        let commit = Commit { record, blobs: vec![blob.clone()] };
        assert_fails!(store.append("a", commit), StoreError::Conflict { revision: 2, .. });
    }
    assert_fails!(store.blob("a", blob.id()), StoreError::Corrupt { .. });
    assert_fails!(store.create("b", None, two.clone().into()), StoreError::Conflict { .. });
    assert_eq!(store.read("a", &Head::EMPTY).unwrap(), [one, two]);
    assert_eq!(ids(store, &Query::default()), ["a"]);
    assert_eq!(ids(store, &labelled(&[LIVE])), ["a"]);
}

fn read_refuses_a_head_from_another_history(store: &dyn Store) {
    let one = start(store, "a", &[LIVE]);
    let two = extend(store, "a", &one, &[LIVE], "two");
    let mut moved = two.head();
    moved.revision = u64::MAX;
    let others = [Head::EMPTY, one.head(), two.head()].map(|head| seal(&head, &[], "other").head());
    for head in others.into_iter().chain([moved]) {
        assert_fails!(store.read("a", &head), StoreError::Corrupt { .. });
    }
}

fn ids_and_keys_are_used_once(store: &dyn Store) {
    let create = |run, key, body| store.create(run, key, first(body)).unwrap();
    assert_eq!(create("a", Some("k"), "kept"), Created::New);
    assert_eq!(create("a", Some("k"), "lost"), Created::KeyUsed("a".into()));
    assert_eq!(create("b", Some("k"), "lost"), Created::KeyUsed("a".into()));
    assert_eq!(create("a", None, "lost"), Created::IdTaken);
    assert_eq!(create("a", Some("K"), "lost"), Created::IdTaken);
    assert_eq!(create("c", Some("K"), "a refusal has not used the key"), Created::New);
    assert_eq!(create("a", Some("K"), "lost"), Created::KeyUsed("c".into()));
    assert_eq!(store.read("a", &Head::EMPTY).unwrap(), [first("kept").record]);
    assert_eq!(ids(store, &Query::default()), ["a", "c"]);
}

fn blobs_belong_to_their_run(store: &dyn Store) {
    let blobs = [vec![], (0..=255).collect(), vec![7; 1 << 20]].map(Blob::new);
    let [empty, binary, large] = blobs.clone();
    let one = first("one").record;
    let commit = Commit { record: one.clone(), blobs: vec![empty.clone(), empty.clone()] };
    store.create("a", None, commit).unwrap();
    let record = seal(&one.head(), &[], "two");
    store
        .append("a", Commit { record, blobs: vec![binary.clone(), large, empty, binary] })
        .unwrap();
    start(store, "b", &[]);
    for blob in blobs {
        assert!(store.blob("a", blob.id()).unwrap() == blob.bytes(), "{blob:?}");
        assert_fails!(store.blob("b", blob.id()), StoreError::Corrupt { .. });
    }
    assert_fails!(store.blob("a", "../journal.jsonl"), StoreError::InvalidName { .. });
}

fn remove_frees_the_id_and_the_key(store: &dyn Store) {
    let blob = Blob::new(b"old".to_vec());
    let old = first("old").record;
    store
        .create("a", Some("k"), Commit { record: old.clone(), blobs: vec![blob.clone()] })
        .unwrap();
    start(store, "b", &[LIVE]);
    store.remove("a").unwrap();
    store.remove("a").unwrap();
    assert_fails!(store.read("a", &old.head()), StoreError::NotFound { .. });
    assert_fails!(store.blob("a", blob.id()), StoreError::NotFound { .. });
    let next = seal(&old.head(), &[LIVE], "next");
    assert_fails!(store.append("a", next.clone().into()), StoreError::NotFound { .. });
    assert_eq!(ids(store, &Query::default()), ["b"]);
    assert_eq!(ids(store, &labelled(&[LIVE])), ["b"]);

    start(store, "a", &[]);
    assert_fails!(store.blob("a", blob.id()), StoreError::Corrupt { .. });
    assert_fails!(store.read("a", &old.head()), StoreError::Corrupt { .. });
    assert_fails!(store.append("a", next.into()), StoreError::Conflict { .. });
    assert_eq!(store.create("c", Some("k"), first("new")).unwrap(), Created::New);
}

fn lists_follow_the_latest_labels(store: &dyn Store) {
    let a = start(store, "a", &[LIVE, "red"]);
    let b = start(store, "b", &["red"]);
    start(store, "c", &["blue", LIVE]);
    assert_eq!(ids(store, &labelled(&[LIVE])), ["a", "c"]);
    assert_eq!(ids(store, &labelled(&["red"])), ["a", "b"]);
    assert_eq!(ids(store, &labelled(&["red", LIVE])), ["a"]);
    assert!(ids(store, &labelled(&["re"])).is_empty());

    let a = extend(store, "a", &a, &["red", "alive"], "ended");
    extend(store, "b", &b, &["z", LIVE, "z"], "revived");
    assert_eq!(ids(store, &labelled(&[LIVE])), ["b", "c"]);
    let labels = vec!["z".into(), LIVE.into(), "z".into()];
    let expected = Listing { run: "b".into(), revision: 2, labels };
    assert_eq!(store.list(&labelled(&["z"])).unwrap(), [expected]);
    extend(store, "a", &a, &[LIVE], "revived");
    assert_eq!(ids(store, &labelled(&[LIVE])), ["a", "b", "c"]);
}

fn lists_page_in_byte_order(store: &dyn Store) {
    let sorted = ["B", "a", "a%", "a-1", "a-10", "a-2", "a_", "ab", "z", "я", "日本"];
    for run in sorted.iter().rev() {
        start(store, run, if run.len() == 3 { &[] } else { &[LIVE] });
    }
    for labels in [&[][..], &[LIVE]] {
        for prefix in [None, Some(""), Some("a"), Some("a-1"), Some("a%"), Some("a_"), Some("日")]
        {
            let mut expected = sorted.to_vec();
            expected.retain(|run| run.starts_with(prefix.unwrap_or_default()));
            expected.retain(|run| labels.is_empty() || run.len() != 3);
            let mut query =
                Query { prefix: prefix.map(Into::into), limit: Some(2), ..labelled(labels) };
            for page in expected.chunks(2) {
                assert_eq!(ids(store, &query), page, "{query:?}");
                query.after = page.last().map(|&run| run.into());
            }
            assert!(ids(store, &query).is_empty(), "{query:?}");
        }
    }
    assert!(ids(store, &Query { limit: Some(0), ..Query::default() }).is_empty());
    assert_eq!(ids(store, &Query { limit: Some(usize::MAX), ..Query::default() }), sorted);
    assert!(ids(store, &Query { prefix: Some("a\0".into()), ..Query::default() }).is_empty());
    assert_eq!(ids(store, &Query { after: Some("z\0".into()), ..Query::default() }), ["я", "日本"]);
}

fn unsafe_ids_are_refused(store: &dyn Store) {
    let long = "x".repeat(MAX_RUN_ID_BYTES + 1);
    let paths = ["", ".", "..", ".live", "../a", "a/b", "a\\b", "c:", "a.", " a", "a\n", "a\0"];
    for run in paths.into_iter().chain(["NUL", "com1.txt", &long]) {
        assert_fails!(store.create(run, None, first("x")), StoreError::InvalidName { .. });
        assert_fails!(store.append(run, first("x")), StoreError::InvalidName { .. });
        assert_fails!(store.read(run, &Head::EMPTY), StoreError::InvalidName { .. });
        assert_fails!(store.blob(run, Blob::new(vec![]).id()), StoreError::InvalidName { .. });
        assert_fails!(store.remove(run), StoreError::InvalidName { .. });
    }
    assert_eq!(store.list(&Query::default()).unwrap(), []);
}

fn any_text_survives(store: &dyn Store) {
    let text = "'; -- \"],\"body\":\\ \0\r\n\u{2028} задача 🦀 ../";
    let longest = "x".repeat(MAX_RUN_ID_BYTES);
    for run in ["починить-вход", "タスク 1", "it's; --", "console", &longest] {
        let key = [text, run].concat().repeat(200);
        let record = seal(&Head::EMPTY, &[text, "", LIVE, run], text);
        assert_eq!(store.create(run, Some(&key), record.clone().into()).unwrap(), Created::New);
        assert_eq!(
            store.create("b", Some(&key), first("x")).unwrap(),
            Created::KeyUsed(run.into())
        );
        let listing = Listing { run: run.into(), revision: 1, labels: record.labels() };
        assert_eq!(store.list(&labelled(&[text, LIVE, run])).unwrap(), [listing]);
        assert_eq!(store.read(run, &Head::EMPTY).unwrap(), [record]);
    }
}
