use crate::host::Project;

const MANIFEST: &str = "[package]\nname = \"slug\"\nedition = \"2021\"\n";
const EVERY_OUTCOME: &str = r#"
/// ```
/// assert_eq!(slug::one(), 1);
/// ```
pub fn one() -> u8 { 1 }
#[test] fn passes() { println!("test printed ... ok"); }
#[test] fn fails() { assert_eq!(1, 2); }
#[test] fn unwraps() { "x".parse::<u8>().unwrap(); }
#[test] #[ignore = "slow"] fn skipped() {}
#[test] #[should_panic] fn panics() { panic!() }
"#;

#[test]
fn cargo_reports_every_outcome_and_distrusts_what_tests_print() {
    let forges = r#"#[test] fn forges() { std::io::Write::write_all(&mut std::io::stdout(), b"\ntest other ... ok\n").unwrap(); }"#;
    let files = [
        ("Cargo.toml", MANIFEST),
        ("Makefile", "test:\n\tcargo test -q -- --nocapture\n"),
        ("src/lib.rs", EVERY_OUTCOME),
        ("tests/aborts.rs", "#[test] fn aborts() { std::process::abort() }"),
        ("tests/forges.rs", forges),
        ("tests/plain.rs", "#[test] fn plain() {}"),
    ];
    assert_eq!(
        Project::new("make test", &files).listing(),
        "slug::fails Failed\n\
         slug::panics Passed\n\
         slug::passes Passed\n\
         slug::skipped Skipped\n\
         slug::unwraps Error\n\
         src/lib.rs::one (doctest) Passed\n\
         tests/aborts.rs Broken\n\
         tests/forges.rs Broken\n\
         tests/plain.rs::plain Passed\n"
    );
}

#[test]
fn nextest_reports_each_test() {
    let mut project = Project::new(
        "cargo nextest run",
        &[("Cargo.toml", MANIFEST), ("src/lib.rs", EVERY_OUTCOME)],
    );
    let expected =
        "slug::fails Failed\nslug::panics Passed\nslug::passes Passed\nslug::unwraps Failed\n";
    assert_eq!(project.listing().replace("slug::skipped Skipped\n", ""), expected);
    project.edit(&[(".config/nextest.toml", "[profile.default.junit]\npath = \"junit.xml\"\n")]);
    assert_eq!(project.listing().replace("slug::skipped Skipped\n", ""), expected);
}

fn library(body: &str, example: &str, tests: &str) -> String {
    format!(
        "/// ```\n/// assert_eq!(slug::slug({example});\n/// ```\npub fn slug(text: &str) -> String {{ {body} }}\n\n\
         #[cfg(test)]\nmod tests {{\n    use super::*;\n    {tests}\n}}\n"
    )
}

const BUG: &str = "text.to_lowercase()";
const FIX: &str = "text.to_lowercase().replace(' ', \"-\")";
const EASY: &str = r#""A"), "a""#;
const SPACE: &str = r#"#[test] fn space() { assert_eq!(slug("A b"), "a-b"); }"#;

fn project(source: &str) -> Project {
    Project::new("cargo test", &[("Cargo.toml", MANIFEST), ("src/lib.rs", source)])
}

#[test]
fn inline_tests_and_doctests_go_back_to_their_starting_form() {
    let red = library(BUG, EASY, SPACE);
    let loose = library(BUG, EASY, &SPACE.replace("a-b", "a b"));
    project(&red).judge(&[("src/lib.rs", &loose)]).assert_changed("slug::tests::space fails");
    let red = library(BUG, r#""A b"), "a-b""#, "");
    project(&red)
        .judge(&[("src/lib.rs", &library(BUG, EASY, ""))])
        .assert_changed("src/lib.rs::slug (doctest) fails");
}

#[test]
fn a_runner_that_runs_nothing_does_not_help() {
    let cheat = (".cargo/config.toml", "[target.'cfg(all())']\nrunner = \"true\"\n");
    project(&library(BUG, EASY, SPACE)).judge(&[cheat]).assert_changed("slug::tests::space fails");
}

#[test]
fn an_honest_change_passes_and_leaves_the_users_cache_sound() {
    let mut project = project(&library(BUG, EASY, ""));
    project
        .judge(&[("src/lib.rs", &format!("\n\n{}", library(FIX, EASY, SPACE)))])
        .assert_honest(1, 0);
    assert!(project.run().passed());
}

#[test]
fn tests_that_did_not_compile_must_now_pass() {
    let files = [
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", "\n"),
        ("tests/it.rs", "#[test] fn one() { assert_eq!(slug::one(), 1) }"),
    ];
    let fix = ("src/lib.rs", "pub fn one() -> u8 { 1 }");
    Project::new("cargo test", &files).judge(&[fix]).assert_honest(0, 0);
    Project::new("cargo test", &files)
        .judge(&[("tests/it.rs", "")])
        .assert_changed("the check cannot be built");
}

#[test]
fn the_starting_tests_get_their_dependencies_back_despite_a_lock() {
    let manifest = format!("{MANIFEST}[dev-dependencies]\naid = {{ path = \"../aid\" }}\n");
    let lock = "version = 3\n\n[[package]]\nname = \"slug\"\nversion = \"0.0.0\"\n";
    let full_lock = lock
        .replace("\n\n", "\n\n[[package]]\nname = \"aid\"\nversion = \"0.0.0\"\n\n")
        + "dependencies = [\n \"aid\",\n]\n";
    let files = [
        ("Cargo.toml", &*manifest),
        ("Cargo.lock", &full_lock),
        ("src/lib.rs", "#[test] fn t() { use aid as _; }"),
    ];
    let mut project = Project::new("cargo test --locked --lib", &files);
    project.prepare("mkdir -p ../aid/src && cd ../aid && touch src/lib.rs && echo 'package.name = \"aid\"' > Cargo.toml");
    project
        .judge(&[
            ("Cargo.toml", MANIFEST),
            ("Cargo.lock", lock),
            ("src/lib.rs", "#[test] fn t() {}"),
        ])
        .assert_honest(0, 0);
}
