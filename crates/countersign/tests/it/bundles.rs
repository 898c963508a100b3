//! Bundles, verified against a checkout with no store.

use std::fs;
use std::path::Path;

use countersign::store::{Head, MemoryStore, Record};
use countersign::*;
use serde_json::Value;
use tempfile::TempDir;

const BUNDLE: &str = "delivery.json";

struct Delivered {
    folder: TempDir,
    run: Run,
}

/// A handoff run that wrote `notes.txt`, said `summary`, and ended as `verdict` leads it to.
fn deliver(summary: impl Fn(&Path) -> String, verdict: Reply) -> Delivered {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("given.txt"), "one\ntwo\n").unwrap();
    let mut config = Config::default();
    config.agents.planner = Some(AgentSpec::command("planner --key sesame"));
    config.checks.insert(
        "notes".into(),
        CheckSpec::command("TOKEN='open sesame' sh -c 'echo printed-$((6*7)) in $PWD' --level=2"),
    );
    config.budgets = Budgets::default().with(Counter::Retries, 0).with(Counter::Extensions, 0);
    let engine = Engine::builder()
        .project(&Project::discover(folder.path().try_into().unwrap()).unwrap())
        .config(config)
        .build()
        .unwrap();
    let contract = ContractDraft::new("Write notes").criterion("GET /api/notes answers");
    let run = engine.start(Flow::handoff(), contract, StartOptions::autonomous()).unwrap();
    let executor = |_: &Turn| {
        fs::write(folder.path().join("notes.txt"), "first\nsecond\n").unwrap();
        let evidence = Evidence::new(summary(&folder.path().canonicalize().unwrap()));
        Reply::Done(evidence.artifact("notes.txt").met("c1", "seen").reproduce("cat notes.txt"))
    };
    let reviewer = |turn: &Turn| {
        if turn.activity == Activity::Accept { Reply::accept() } else { verdict.clone() }
    };
    run.drive(Agents::new().executor(executor).reviewer(reviewer)).unwrap();
    fs::write(folder.path().join(BUNDLE), run.bundle(BundleOptions::new()).unwrap()).unwrap();
    Delivered { folder, run }
}

fn complete() -> Delivered {
    deliver(|_| "Wrote the notes".to_owned(), Reply::pass("Read them"))
}

impl Delivered {
    /// The files somewhere else, without the store.
    fn checkout(&self) -> TempDir {
        let checkout = tempfile::tempdir().unwrap();
        for name in ["given.txt", "notes.txt", BUNDLE] {
            fs::copy(self.folder.path().join(name), checkout.path().join(name)).unwrap();
        }
        checkout
    }
}

fn verify(checkout: &TempDir) -> Result<Verification> {
    let engine = Engine::builder().store(MemoryStore::new()).work_folder(checkout).build()?;
    engine.verify_bundle(&Bundle::parse(fs::read(checkout.path().join(BUNDLE)).unwrap())?)
}

fn edit(checkout: &TempDir, name: &str, change: impl Fn(String) -> String) {
    let path = checkout.path().join(name);
    let before = fs::read_to_string(&path).unwrap();
    let after = change(before.clone());
    assert_ne!(before, after);
    fs::write(path, after).unwrap();
}

#[test]
fn a_bundle_verifies_in_a_checkout_and_makes_nothing_stale() {
    let delivered = complete();
    assert!(delivered.run.verify().unwrap().is_complete());
    let checkout = delivered.checkout();
    assert!(verify(&checkout).unwrap().is_complete());
    assert_eq!(fs::read_dir(&checkout).unwrap().count(), 3, "verifying wrote nothing");

    edit(&checkout, BUNDLE, |text| text.replace('\n', "\r\n"));
    assert!(
        verify(&checkout).unwrap().is_complete(),
        "git may convert the bundle's own line endings"
    );
}

#[test]
fn changed_added_and_deleted_files_are_named() {
    let checkout = complete().checkout();
    edit(&checkout, "notes.txt", |text| text + "third\n");
    fs::write(checkout.path().join("new.txt"), "").unwrap();
    fs::remove_file(checkout.path().join("given.txt")).unwrap();
    let found = verify(&checkout).unwrap();
    assert!(!found.ok);
    assert_eq!(found.stale.files, ["given.txt", "new.txt", "notes.txt"]);
    assert_eq!(found.stale.steps["task"], ["notes.txt"]);
    assert_eq!(found.stale.checks["notes"].len(), 3);
    assert!(found.stale.line_endings_only.is_empty());
}

#[test]
fn a_difference_in_line_endings_is_called_that() {
    let checkout = complete().checkout();
    edit(&checkout, "given.txt", |text| text.replace('\n', "\r\n"));
    edit(&checkout, "notes.txt", |text| text.replace("first\n", "1st\r\n"));
    let found = verify(&checkout).unwrap();
    assert_eq!(found.stale.files, ["given.txt", "notes.txt"]);
    assert_eq!(found.stale.line_endings_only, ["given.txt"]);
}

#[test]
fn another_outcome_is_in_order_but_not_complete() {
    let found =
        verify(&deliver(|_| "Done".to_owned(), Reply::repair("c1", "It does not")).checkout())
            .unwrap();
    assert!(found.ok && !found.is_complete());
    assert_eq!(found.outcome.as_deref(), Some("incomplete"));
}

#[test]
fn an_edit_breaks_the_chain_and_a_new_chain_breaks_a_promise() {
    let checkout = deliver(|_| "Done".to_owned(), Reply::repair("c1", "It does not")).checkout();
    edit(&checkout, BUNDLE, |text| {
        text.replace(r#""outcome":"incomplete""#, r#""outcome":"complete""#)
    });
    let error = verify(&checkout).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Corrupt);
    assert!(error.message().contains("chain is broken at record"), "{error}");

    edit(&checkout, BUNDLE, |text| {
        let mut head = Head::EMPTY;
        let reseal = |line: &str| {
            let Ok(record) = serde_json::from_str::<Value>(line.trim_end_matches(',')) else {
                return line.to_owned();
            };
            let sealed = Record::seal(&head, &[""; 0], &record["body"]).unwrap();
            head = sealed.head();
            format!("{}{}", sealed.line(), if line.ends_with(',') { "," } else { "" })
        };
        text.lines().map(reseal).collect::<Vec<_>>().join("\n")
    });
    let found = verify(&checkout).unwrap();
    assert!(!found.breaches.is_empty() && !found.is_complete());
}

#[test]
fn the_starting_files_cannot_be_edited_to_fit() {
    let checkout = complete().checkout();
    fs::rename(checkout.path().join("given.txt"), checkout.path().join("taken.txt")).unwrap();
    edit(&checkout, BUNDLE, |text| text.replace("given.txt", "taken.txt"));
    let error = verify(&checkout).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Corrupt);
    assert!(error.message().contains("starting files"), "{error}");
}

#[test]
fn nothing_hides_behind_a_bundle() {
    let checkout = complete().checkout();
    let bundle = fs::read_to_string(checkout.path().join(BUNDLE)).unwrap();
    fs::write(checkout.path().join("given.txt"), &bundle).unwrap();
    fs::write(
        checkout.path().join("package.json"),
        bundle.replacen("\"run\"", "\"scripts\":{},\"run\"", 1),
    )
    .unwrap();
    assert_eq!(verify(&checkout).unwrap().stale.files, ["given.txt", "package.json"]);
}

#[test]
fn a_run_with_no_work_folder_vouches_for_no_checkout() {
    let run = Engine::in_memory()
        .start(
            Flow::handoff(),
            ContractDraft::new("Think").criterion("A thought"),
            StartOptions::autonomous(),
        )
        .unwrap();
    let checkout = tempfile::tempdir().unwrap();
    let text = run.bundle(BundleOptions::new()).unwrap();
    fs::write(checkout.path().join(BUNDLE), &text).unwrap();
    assert_eq!(verify(&checkout).unwrap_err().code(), ErrorCode::InvalidInput);
    assert!(Engine::in_memory().verify_bundle(&Bundle::parse(&text).unwrap()).unwrap().ok);

    let newer = text.replacen("\"countersign_bundle\":2", "\"countersign_bundle\":3", 1);
    assert_eq!(Bundle::parse(newer).unwrap_err().code(), ErrorCode::NewerFormat);
    assert_eq!(Bundle::parse(&text[..text.len() / 2]).unwrap_err().code(), ErrorCode::Corrupt);
}

#[test]
fn a_bundle_holds_nothing_of_the_machine() {
    let variable = std::env::var("CARGO_PKG_DESCRIPTION").unwrap();
    let summary = |folder: &Path| {
        format!(
            "Wrote {0}/notes.txt in {0}. Read /etc/passwd, file:///etc/hosts and https://example.org/etc/a. {variable}",
            folder.display()
        )
    };
    let delivered = deliver(summary, Reply::pass("Read them"));
    let folder = delivered.folder.path().file_name().unwrap().to_str().unwrap();
    let plain = delivered.run.bundle(BundleOptions::new()).unwrap();
    let with_output = delivered.run.bundle(BundleOptions::new().with_output(true)).unwrap();

    for text in [&plain, &with_output] {
        assert!(text.contains("Wrote ./notes.txt in .. Read <path>, file:<path> and https://example.org/etc/a. $CARGO_PKG_DESCRIPTION"), "{text}");
        assert!(
            text.contains("GET /api/notes answers")
                && text.contains("TOKEN=… sh -c")
                && text.contains("--level=2")
        );
        assert!(!text.contains(folder) && !text.contains("sesame"), "{text}");
    }
    assert!(!plain.contains("printed-42"));
    assert!(with_output.contains("printed-42 in ."));
    assert!(verify(&delivered.checkout()).unwrap().is_complete());
}
