//! The script behind the composite action.

use super::pull_request::*;
use crate::project::*;

fn run_action(repository: &Repository, inputs: &str) -> Ran {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.github/gate.sh");
    let defaults = "GATE_BASE=origin/main GATE_BUNDLE=.countersign-runs GATE_RUN_CHECKS=true \
                    GATE_NO_EXCEPTIONS=false GATE_SIGNERS= GITHUB_STEP_SUMMARY=../summary.md";
    repository.write("../summary.md", "");
    repository.in_clone("", &format!("env {defaults} {inputs} sh '{script}' countersign"))
}

#[test]
fn the_summary_opens_with_the_headline_and_lists_the_files_as_text() {
    let repository = Repository::new();
    repository.branch("work", &edit("one", "1"));
    repository.rebase_over(&edit("six", "6"));
    let out = run_action(&repository, "").exits(0).out;
    assert!(out.starts_with("::stop-commands::"), "{out}");
    let summary = repository.read("../summary.md");
    assert!(summary.starts_with("# Countersign: Passed (untested change)\n"), "{summary}");
    has(&summary, "## Files changed\n\n- `list.txt` (modified, reviewed in ");

    run_action(&repository, "GATE_RUN_CHECKS=false").exits(1);
    has(&run_action(&repository, "GATE_NO_EXCEPTIONS=yes").exits(2).err, "true or false");

    repository.write("`<img src=x>", "");
    repository.sh("git add -A; git commit -qm Odd");
    run_action(&repository, "").exits(1);
    let summary = repository.read("../summary.md");
    assert!(summary.starts_with("# Countersign: Failed"), "{summary}");
    assert!(summary.contains("\\<img") && !summary.contains("`<img"), "{summary}");
}
