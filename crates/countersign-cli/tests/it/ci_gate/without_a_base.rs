//! A bundle against a checkout alone.

use super::pull_request::*;
use crate::project::*;

const VERIFY: &str = "countersign verify --bundle --require complete";

#[test]
fn a_bundle_does_not_grow_with_the_repository_and_still_tells_any_change() {
    let repository = Repository::new();
    for number in 0..500 {
        repository.write(&format!("lib/{number}.txt"), number.to_string());
    }
    repository.sh("git add -A; git commit -qm Large");
    repository.branch("work", &format!("{}; rm lib/7.txt; echo new > new.txt", edit("one", "1")));
    let bundle = repository.sh("cat .countersign-runs/*");
    assert!(bundle.len() < 20_000 && !bundle.contains("lib/8.txt"), "{}", bundle.len());

    let as_archive = format!("rm -rf .git; {VERIFY}");
    let checkouts = [("", VERIFY), ("--depth 1", VERIFY), ("", &as_archive)];
    for (options, verify) in checkouts {
        repository.in_clone(options, verify).exits(0);
    }
    for change in ["echo edited > lib/8.txt", "rm lib/8.txt", "echo added > lib/x.txt"] {
        repository.sh(&format!("{change}; git add -A; git commit -qm Afterwards"));
        has(&repository.in_clone("", VERIFY).exits(1).out, "  lib/");
        for (options, verify) in &checkouts[1..] {
            has(&repository.in_clone(options, verify).exits(1).out, "starting commit");
        }
        repository.sh("git reset -q --hard HEAD^");
    }
    repository.sh(&format!("{}; git commit -qam Afterwards", edit("two", "2")));
    has(&repository.in_clone("--depth 1", VERIFY).exits(1).out, "verified them.\n  list.txt");
}

#[test]
fn of_a_folder_of_bundles_the_run_of_these_files_counts() {
    let repository = Repository::new();
    repository.refused("verify --bundle", "not_found");
    repository.branch("work", &edit("one", "1"));
    let first = repository.json("verify --bundle")["run"].clone();
    repository.run_with(&edit("two", "2"), "");
    repository.export_and_commit();
    assert_ne!(repository.json("verify --bundle")["run"], first);
    repository.sh(&edit("2", "two"));
    assert_eq!(repository.json("verify --bundle")["run"], first);
}
