//! Signed bundles, with the real `ssh-keygen`.

use crate::ci_gate::pull_request::*;
use crate::project::has;

const SIGNERS: &str = "--signers signers";

/// A branch with a complete run, whose base allows the key `owner`. There is also a key `other`.
fn with_keys() -> Repository {
    let repository = Repository::new();
    repository
        .sh("for key in owner other; do ssh-keygen -q -t ed25519 -N '' -C '' -f ../$key; done");
    repository.write("signers", line_for(&repository, "owner"));
    repository.sh("git add -A; git commit -qm Signers");
    repository.branch("work", &edit("one", "1"));
    repository
}

fn line_for(repository: &Repository, key: &str) -> String {
    format!("{key}@example.com {}\n", repository.read(&format!("../{key}.pub")).trim())
}

fn sign(repository: &Repository, key: &str) {
    repository.sh(&format!("countersign export --bundle --sign ../{key}; git commit -qam Sign"));
}

#[test]
fn only_a_key_that_the_base_allows_counts() {
    let repository = with_keys();
    repository.fails(SIGNERS, "unsigned", "it has none");
    sign(&repository, "owner");
    repository.passes(SIGNERS);
    has(&repository.text(&format!("verify --bundle {SIGNERS}")), "Signed by: owner@example.com");

    repository.write("signers", line_for(&repository, "other"));
    sign(&repository, "other");
    repository.fails(SIGNERS, "unsigned", "not among the allowed signers");
}

#[test]
fn a_signature_is_of_one_record() {
    let repository = with_keys();
    sign(&repository, "owner");
    let first = repository.sh("ls .countersign-runs/*");
    let signed = repository.read(first.trim());
    let signature = &signed[signed.find(",\n\"signature\"").unwrap()..];

    repository.run_with(&edit("two", "2"), "");
    let second = repository.json("export --bundle")["bundle"].as_str().unwrap().to_owned();
    let unsigned = repository.read(&second);
    repository.write(&second, format!("{}{signature}", unsigned.strip_suffix("\n}\n").unwrap()));
    repository.sh("git add -A; git commit -qm Borrow");
    repository.passes("");
    repository.fails(SIGNERS, "unsigned", "ssh-keygen");
}

#[test]
fn a_signers_file_counts_as_editors_save_it_and_with_its_options() {
    let repository = with_keys();
    sign(&repository, "owner");
    let line = line_for(&repository, "owner");
    let verify = "verify --bundle --signers ../saved";
    repository.write("../saved", format!("\u{feff}{}# The owner\r\n", line.replace('\n', "\r\n")));
    repository.text(verify);
    repository.write("../saved", line.replacen(' ', " namespaces=\"git\" ", 1));
    repository.run(verify).exits(1);
}

#[test]
fn a_key_that_cannot_sign_leaves_the_bundle_as_it_was() {
    let repository = with_keys();
    let error = repository.refused("export --bundle --sign ../absent", "io");
    has(&error.to_string(), "absent");
    assert_eq!(repository.sh("git status --porcelain"), "");
}
