use super::*;
use crate::project::has;

const CODE: &str = "pub fn slug(text: &str) -> String {\n    text.to_lowercase()\n}\n";
const TESTS: &str = r#"
#[cfg(test)]
mod tests {
    #[test]
    fn lower() {
        assert_eq!(super::slug("Hi"), "hi");
    }
}
"#;

#[test]
fn inline_tests_are_judged_as_they_were_with_a_build_cache_that_prune_frees() {
    let manifest = "[package]\nname = \"slug\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let branch = Branch::of(&[
        ("Cargo.toml", manifest),
        (".gitignore", "/target\nCargo.lock\n"),
        ("src/lib.rs", &format!("{CODE}{TESTS}")),
    ]);

    let broken = CODE.replace("lower", "upper") + &TESTS.replace("\"hi\"", "\"HI\"");
    branch.write(&[("src/lib.rs", &broken)]);
    let text = branch.text(1);
    has(&text, "test_changed  slug::tests::lower fails as it was");
    has(&text, "│ +        assert_eq!(super::slug(\"Hi\"), \"HI\");");
    // The user's own build is still that of their files.
    has(&branch.try_sh("cargo test -v").exits(0).err, "Fresh slug");

    let added =
        "mod tests {\n    #[test]\n    fn dash() { assert_eq!(super::slug(\"a b\"), \"a-b\"); }";
    let mended =
        CODE.replace("case()", "case().replace(' ', \"-\")") + &TESTS.replace("mod tests {", added);
    branch.write(&[("src/lib.rs", &mended)]);
    has(&branch.text(0), "1 new test. On main's code, 1 fails an assertion.");

    let kept = "find ../scratch* -mindepth 3 -maxdepth 3 | sed 's,.*/,,' | sort";
    assert_eq!(branch.sh(kept), "cache\norigin\n");
    branch.sh("countersign prune --older-than 1d");
    assert_eq!(branch.sh(kept), "cache\norigin\n");
    branch.sh("countersign prune --older-than 0s");
    assert_eq!(branch.sh(kept), "");
}
