//! What the screens show, and that they follow the store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use countersign::store::{
    Commit, Created, Head, Listing, Location, MemoryStore, Query, Record, Store, StoreError,
};
use countersign::{Actor, Engine, Flow, StartOptions};
use serde_json::json;

use crate::site::*;

#[tokio::test]
async fn the_list_groups_runs_by_what_they_need() {
    let engine = Engine::in_memory();
    let waiting = up_for_approval(&engine, "Waits");
    let (held, left, ended) =
        (start_fix(&engine, "Held"), start_fix(&engine, "Left"), start_fix(&engine, "Ended"));
    let ticket = held.view().unwrap().directive.unwrap().ticket;
    held.claim(&Actor::agent("coder"), &ticket, Duration::from_secs(3600)).unwrap();
    complete(&ended);

    let list = Site::of(&engine).follow("").await.until("Nobody is driving").await;
    assert_eq!(list.title, "(1) Runs");
    for (group, run) in
        [("yours", waiting), ("running", held), ("undriven", left), ("ended", ended)]
    {
        assert_eq!(list.runs_in(group), [run.id().as_str()], "{group}");
    }
}

#[tokio::test]
async fn a_headline_disclosure_stands_beside_the_outcome() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::in_memory();
    let options = StartOptions::autonomous().work_folder(folder.path().to_str().unwrap());
    let run = engine.start(Flow::fix(), contract("Greet"), options).unwrap();
    let row = json!({ "id": "c1", "evidence": "It did already", "result": "met" });
    reply_json(&run, json!({ "outcome": "done", "summary": "Nothing to do", "criteria": [row] }));
    reply_json(&run, json!({ "verdict": "pass", "summary": "It holds" }));

    let site = Site::of(&engine);
    let list = site.follow("").await.whole_list().await;
    let chips = list.between("class=\"chips\"", "</a>");
    assert!(chips.contains("No change") && chips.contains("chip partial\">Complete"), "{chips}");
    assert!(site.screen_of(&run).await.between("id=\"headline\"", "</div>").contains("No change"));
}

#[tokio::test]
async fn children_are_items_of_their_parent_and_one_that_waits_has_a_row_too() {
    let engine = Engine::in_memory();
    let parent = start_fix(&engine, "The plan");
    let child = |goal| {
        let options = StartOptions::interactive().parent(parent.id());
        engine.start(Flow::fix(), contract(goal), options).unwrap()
    };
    let (done, asking) = (child("First item"), child("Second item"));
    complete(&done);
    reply_json(&asking, json!({ "outcome": "question", "reason": "In which language?" }));

    let site = Site::of(&engine);
    let list = site.follow("").await.whole_list().await;
    assert_eq!(list.runs_in("yours"), [asking.id().as_str()]);
    assert!(!list.html.contains("id=\"ended\"") && list.html.contains("1 of 2 items complete"));
    let screen = site.screen_of(&parent).await;
    let items = screen.between("id=\"items\"", "</section>");
    assert!(items.contains("First item") && items.contains("Your move"), "{items}");
}

#[tokio::test]
async fn the_list_has_pages_and_a_search_reads_every_run() {
    let engine = Engine::in_memory();
    let oldest = start_fix(&engine, "A goal that is too long for its id, about a Zebra");
    complete(&oldest);
    for number in 0..5 {
        complete(&start_fix(&engine, &format!("A task {number}")));
    }
    let site = Site::of(&engine);
    let list = site.follow("rows=2").await.whole_list().await;
    assert!(list.runs_in("ended").len() == 2 && list.html.contains("rows=4"));
    let found = site.follow("rows=2&search=zebra+COMPLETE").await.whole_list().await;
    assert_eq!(found.runs_in("ended"), [oldest.id().as_str()]);
    assert!(site.follow("search=okapi").await.whole_list().await.html.contains("No run matches"));
}

/// A store that notes each run whose journal is read.
#[derive(Clone)]
struct Watched(Arc<MemoryStore>, Arc<Mutex<BTreeSet<String>>>);

impl Store for Watched {
    fn read(&self, run: &str, after: &Head) -> Result<Vec<Record>, StoreError> {
        self.1.lock().unwrap().insert(run.to_owned());
        self.0.read(run, after)
    }

    fn create(&self, run: &str, key: Option<&str>, first: Commit) -> Result<Created, StoreError> {
        self.0.create(run, key, first)
    }

    fn append(&self, run: &str, commit: Commit) -> Result<(), StoreError> {
        self.0.append(run, commit)
    }

    fn list(&self, query: &Query) -> Result<Vec<Listing>, StoreError> {
        self.0.list(query)
    }

    fn blob(&self, run: &str, id: &str) -> Result<Vec<u8>, StoreError> {
        self.0.blob(run, id)
    }

    fn remove(&self, run: &str) -> Result<(), StoreError> {
        self.0.remove(run)
    }

    fn location(&self) -> Location {
        self.0.location()
    }
}

#[tokio::test]
async fn a_list_opens_only_its_rows_and_then_reads_ahead_for_a_search() {
    let store = Watched(Arc::new(MemoryStore::new()), Arc::default());
    let open = || Engine::builder().store(store.clone()).build().unwrap();
    for number in 0..6 {
        complete(&start_fix(&open(), &format!("A task {number}")));
    }
    let read = || store.1.lock().unwrap();
    read().clear();
    let site = Site::of(&open());
    let mut list = site.follow("rows=1").await;
    list.whole_list().await;
    assert_eq!(read().len(), 2, "its row, and one which tells that there are more");

    // The stream goes on only while it is polled, and has nothing new to send.
    for _ in 0..1200 {
        if read().len() == 6 {
            break;
        }
        _ = tokio::time::timeout(Duration::from_millis(100), list.next()).await;
    }
    assert_eq!(read().len(), 6);
}

#[tokio::test]
async fn a_stream_follows_another_engine_and_sends_a_diff_only_when_it_changes() {
    let store = tempfile::tempdir().unwrap();
    let open = || Engine::open(store.path()).unwrap();
    let site = Site::of(&open());
    let mut list = site.follow("").await;
    list.until("No runs yet").await;
    let run = start_fix(&open(), "Greet");
    list.until("Greet").await;

    let mut stream = site.follow(&format!("run={}", run.id())).await;
    stream.next().await;
    hand_in(&run, "hullo\n");
    assert!(stream.until("Review the task").await.diff.unwrap().contains("+hullo"));
    let finding = json!({ "about": "c1", "detail": "It is misspelt" });
    reply_json(&run, json!({ "verdict": "repair", "summary": "No", "findings": [finding] }));
    assert!(stream.until("It is misspelt").await.diff.is_none());

    reply_json(
        &run,
        json!({
            "outcome": "changed", "reproduced": "Read it", "summary": "Mended",
            "artifacts": [{ "name": "greeting", "text": "hello\n" }],
            "criteria": [{ "id": "c1", "evidence": "It reads hello", "result": "met" }],
        }),
    );
    assert!(!stream.until("Attempt 2").await.diff.unwrap().contains("hullo"));
    let second = run.attempts().unwrap()[1].revision.0;
    let attempt = site.follow(&format!("run={}&attempt={second}", run.id())).await.next().await;
    let diff = attempt.diff.unwrap();
    assert!(diff.contains("-hullo") && diff.contains("+hello"), "{diff}");
}

#[tokio::test]
async fn what_users_and_agents_write_stays_text() {
    const HOSTILE: &str = "<b id=x>\"'`<u>`\u{202e}\u{1b}[31m{{ 1 + 1 }}\n## Contract\n```";
    let engine = Engine::in_memory();
    let asking = start_fix(&engine, HOSTILE);
    reply_json(&asking, json!({ "outcome": "question", "reason": HOSTILE }));
    let blocked = start_fix(&engine, "Blocked");
    reply_json(&blocked, json!({ "outcome": "blocked", "reason": HOSTILE }));
    let handed_in = start_fix(&engine, "Handed in");
    hand_in(&handed_in, HOSTILE);

    let site = Site::of(&engine);
    let mut screens = vec![site.follow("").await.whole_list().await];
    for query in ["search=%3Cb+id%3Dx%3E", "run=%3Cb+id%3Dx%3E"] {
        screens.push(site.follow(query).await.next().await);
    }
    for run in [&asking, &blocked, &handed_in] {
        screens.push(site.screen_of(run).await);
    }
    for screen in screens {
        let html = screen.html + &screen.diff.unwrap();
        assert!(html.contains("&lt;b id=x&gt;"), "{html}");
        for raw in ["<b ", "<u>", "\u{202e}", "\u{1b}"] {
            assert!(!html.contains(raw), "{raw:?} in {html}");
        }
        assert!(html.matches("<summary>Contract").count() <= 1);
    }
}

#[tokio::test]
async fn a_damaged_run_does_not_spoil_the_list() {
    let store = tempfile::tempdir().unwrap();
    let engine = Engine::open(store.path()).unwrap();
    let (sound, damaged) = (up_for_approval(&engine, "Sound"), start_fix(&engine, "Damaged"));
    for (path, _) in files_under(&store.path().join(damaged.id().as_str())) {
        std::fs::write(path, "nonsense\n").unwrap();
    }
    let list = Site::of(&Engine::open(store.path()).unwrap()).follow("").await.whole_list().await;
    assert_eq!(list.runs_in("yours"), [sound.id().as_str()]);
    assert!(list.between("id=\"ended\"", "</section>").contains("Cannot be read"));
}

fn files_under(folder: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let mut files = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.insert(path.clone(), path.metadata().unwrap().modified().unwrap());
        }
    }
    files
}

#[tokio::test]
async fn reading_writes_nothing() {
    let root = tempfile::tempdir().unwrap();
    let (store, work) = (root.path().join("store"), root.path().join("work"));
    std::fs::create_dir(&work).unwrap();
    let options = StartOptions::interactive().work_folder(work.to_str().unwrap());
    let run = Engine::open(&store).unwrap().start(Flow::fix(), contract("Greet"), options).unwrap();
    std::fs::write(work.join("draft"), "not handed in yet\n").unwrap();

    let before = files_under(root.path());
    let site = Site::of(&Engine::open(&store).unwrap());
    site.follow("").await.whole_list().await;
    assert!(site.screen_of(&run).await.diff.unwrap().contains("+not handed in yet"));
    assert_eq!(files_under(root.path()), before);
}

#[tokio::test]
async fn a_long_diff_is_whole_and_many_files_come_in_parts() {
    let work = tempfile::tempdir().unwrap();
    let engine = Engine::in_memory();
    let options = StartOptions::interactive().work_folder(work.path().to_str().unwrap());
    let run = engine.start(Flow::fix(), contract("Greet"), options).unwrap();
    let lines: String = (1..=5000).map(|number| format!("line {number}\n")).collect();
    std::fs::write(work.path().join("a.txt"), lines).unwrap();
    for number in 0..205 {
        std::fs::write(work.path().join(format!("b{number:03}.txt")), "b\n").unwrap();
    }
    let site = Site::of(&engine);
    let first = site.screen_of(&run).await;
    assert!(first.html.contains("skip=200") && first.diff.unwrap().contains("+line 5000<"));
    let rest = site.follow(&format!("run={}&skip=200", run.id())).await.next().await;
    assert_eq!(rest.diff.unwrap().matches("data-path").count(), 6);
}

/// With `COUNTERSIGN_KEEP_STORE=FOLDER` it leaves its store there, for `measure.mjs`.
#[tokio::test]
#[ignore = "it takes minutes to make the runs"]
async fn the_oldest_of_ten_thousand_runs_is_found() {
    let temporary = tempfile::tempdir().unwrap();
    let kept = std::env::var_os("COUNTERSIGN_KEEP_STORE").map(PathBuf::from);
    let store = kept.as_deref().unwrap_or(temporary.path());
    let engine = Engine::builder().store_folder(store).pages(false).build().unwrap();
    let oldest = start_fix(&engine, "Greet the needle");
    complete(&oldest);
    for number in 1..10_000 {
        complete(&start_fix(&engine, &format!("Greet reader {number}")));
    }
    let found = Site::of(&engine).follow("search=needle").await.whole_list().await;
    assert_eq!(found.runs_in("ended"), [oldest.id().as_str()]);
}
