//! The pages of `list`.

use countersign::{ContractDraft, Engine, Flow, StartOptions};
use serde_json::Value;

use crate::project::*;

fn ids(page: &Value) -> Vec<String> {
    let runs = page["runs"].as_array().unwrap();
    runs.iter().map(|run| run["run"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn pages_give_every_run_once_whatever_starts_or_ends_meanwhile() {
    let project = Project::configured("");
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path()).unwrap();
    let start = || engine.start(Flow::handoff(), ContractDraft::default(), StartOptions::new());
    for _ in 0..52 {
        start().unwrap();
    }
    let store = format!("--store {}", folder.path().display());
    let whole = project.json(&format!("list {store}"));
    assert_eq!((ids(&whole).len(), whole.get("next_after")), (52, None));
    assert_eq!(project.text(&format!("list --all {store}")).lines().count(), 53);

    let table = project.command(&format!("list {store}")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&table.stdout).lines().count(), 51);
    has(&String::from_utf8_lossy(&table.stderr), &format!("`--after {}`", ids(&whole)[49]));

    let mut page = project.json(&format!("list --live --limit 13 {store}"));
    let mut seen = ids(&page);
    while let Some(last) = page["next_after"].as_str() {
        start().unwrap();
        engine.run(last).unwrap().cancel(&countersign::Actor::user("lead"), "Not needed").unwrap();
        page = project.json(&format!("list --live --limit 13 --after {last} {store}"));
        seen.extend(ids(&page));
    }
    assert_eq!(seen, ids(&whole));

    let unknown = project.command(&format!("list --after nowhere {store}")).output().unwrap();
    has(&String::from_utf8_lossy(&unknown.stderr), "not_found");
}
