//! Secrets reach the commands that need them, and no record, page, report, prompt or bundle.

use std::os::unix::fs::PermissionsExt;

use crate::project::{AGENTS, Project, TASK};

/// Every secret in these tests has this in it, and nothing else does.
const TELLTALE: &str = "Zq7";
/// Each project keeps the secrets of its pinned commands apart.
const SCRATCH: &str = "export COUNTERSIGN_SCRATCH=$(cd ..; pwd)/scratch;";

#[track_caller]
fn assert_nothing_leaked(project: &Project, shown: &str) {
    let all = project.sh(&format!(
        "{SCRATCH} countersign log; countersign --json log; countersign status || true
         countersign report --format html; countersign export --bundle ../bundle.json
         cat ../bundle.json; cat ../prompts || true
         find . -path '*/.countersign/*' -type f -exec cat {{}} + | tr -cd '[:print:]\\n'"
    ));
    for line in all.lines().chain(shown.lines()) {
        assert!(!line.contains(TELLTALE), "{line}");
    }
}

fn with_check(command: &str, changes: &str) -> Project {
    let project = Project::with_agents(&format!("cat >> ../prompts\n{changes}"));
    let config = format!("mode = 'autonomous'\n[checks.tests]\nrun = '{command}'\n{AGENTS}");
    project.write("countersign.toml", config);
    project
}

#[test]
fn what_a_failing_check_and_an_agent_print_is_masked() {
    let evidence = r#"evidence='"summary":"Used '$API_TOKEN'","reproduce":"curl x://u:Zq7reply@h","criteria":[{"id":"c1","evidence":"e","result":"met"}]'"#;
    let second_try = r#"
        on_execute() { echo hi > greeting.txt; say_done; }
        repaired='"outcome":"changed","reproduced":"Ran it","approach":"Say hello"'
        on_repair() { echo hello > greeting.txt; echo "{$repaired,$evidence}"; }"#;
    let project = with_check("sh ../check.sh", &format!("{evidence}\n{second_try}"));
    project.write(".gitignore", ".env\n");
    project.write(".env", "DEBUG=true\nPORT=3000\nexport DB_PASSWORD=\"Zq7 from file\"\n");
    project.write("api/.env", "PAYMENTS=pk_Zq7a81Lm0x\n");
    project.write(
        "../check.sh",
        "cat .env api/.env; echo $API_TOKEN >&2; seq 3000; grep -q hello greeting.txt",
    );
    let run = format!("{SCRATCH} export API_TOKEN=Zq7variable; countersign");
    let checked = project.sh(&format!("{run} check 2>&1 || true"));
    let driven = project.sh(&format!("{run} run quick-task {TASK} 2>&1"));
    assert_nothing_leaked(&project, &(checked + &driven));
    let prompts = project.read("../prompts");
    for kept in ["DEBUG=true", "PORT=3000", "[masked:DB_PASSWORD]", "[masked:API_TOKEN]"] {
        assert!(prompts.contains(kept), "{kept} is not in {prompts}");
    }
}

#[test]
fn a_env_file_that_git_does_not_ignore_is_masked_in_what_readers_get() {
    let work = "on_execute() { echo hello > greeting.txt; echo PORT=3000 >> .env; say_done; }";
    let project = with_check("true", work);
    project.write(".env", "DB_PASSWORD=Zq7fromfile\n");
    project.text(&format!("run quick-task {TASK}"));
    for shown in
        [project.read("../prompts"), project.text("report"), project.text("report --format html")]
    {
        assert!(shown.contains("[masked:DB_PASSWORD]") && !shown.contains(TELLTALE), "{shown}");
        assert!(shown.contains("PORT=3000"), "{shown}");
    }
}

#[test]
fn an_agents_last_words_are_masked() {
    let project = with_check("true", "echo \"bad key $MODEL_API_KEY\" >&2; exit 1");
    let config = project.read("countersign.toml").replace("sh\"\n", "sh\"\nretry_for = '0s'\n");
    project.write("countersign.toml", config);
    let said = project
        .sh(&format!("MODEL_API_KEY=Zq7model countersign run quick-task {TASK} 2>&1 || true"));
    assert!(said.contains("bad key [masked:MODEL_API_KEY]"), "{said}");
    assert_nothing_leaked(&project, &said);
}

#[test]
fn a_tests_name_and_message_are_masked_before_they_are_shortened() {
    let project = Project::configured("[checks.tests]\nrun = 'sh ../check.sh'\nresults = 'r.xml'");
    let filler = "x".repeat(235);
    project.write(
        "../check.sh",
        format!(
            "echo \"<testsuite><testcase classname='a' name='login[$A_TOKEN]'>\
             <failure message='{filler} $A_TOKEN'/></testcase></testsuite>\" > r.xml; exit 1"
        ),
    );
    let said = project.sh("A_TOKEN=Zq7variable countersign --json check 2>&1 || true");
    assert!(said.contains("login[[masked:A_TOKEN]]") && !said.contains(TELLTALE), "{said}");
}

#[test]
fn a_secret_that_the_limit_cuts_is_not_left_in_part() {
    let project = Project::configured(
        "[limits]\noutput_bytes = 2000\n[checks.tests]\nrun = 'sh ../check.sh'",
    );
    project.write("../check.sh", "for i in $(seq 999); do printf '%s.' \"$A_TOKEN\"; done; exit 1");
    let said = project.sh("A_TOKEN='QQQ QQQ QQQ QQQQ' countersign --json check || true");
    assert!(said.contains("cut here") && !said.contains('Q'), "{said}");
}

#[test]
fn a_masked_command_runs_as_it_was_pinned() {
    let project = with_check("DB=postgres://app:Zq7pinned@db/x sh ../check.sh", "");
    project.write("../check.sh", "echo \"$DB\" >> ../seen; echo \"${DB#*app:}\"");
    // Outside git, the store keeps the starting files, of which the configuration is one.
    project.commit_all();
    project.sh(&format!("{SCRATCH} countersign start quick-task {TASK}"));
    project.write("../seen", "");
    let driven = project.sh(&format!("{SCRATCH} countersign resume 2>&1"));
    let seen = project.read("../seen");
    assert!(!seen.is_empty() && seen.lines().all(|it| it == "postgres://app:Zq7pinned@db/x"));
    assert_nothing_leaked(&project, &driven);
    assert!(project.read("../prompts").contains("app:[masked]@db"));

    assert!(project.sh("cat ../scratch/*/commands-*").contains("Zq7pinned"));
    project.sh(&format!("{SCRATCH} countersign prune --older-than 0s"));
    assert_eq!(project.sh("find ../scratch -name 'commands-*'"), "");
}

#[test]
fn another_machine_takes_the_secret_from_the_configuration() {
    let project = with_check("A_TOKEN=Zq7pinned sh ../check.sh", "");
    project.write("../check.sh", "test $A_TOKEN = Zq7pinned");
    let elsewhere = "rm -r ../scratch; countersign resume 2>&1";
    project.sh(&format!("{SCRATCH} countersign start quick-task {TASK}; {elsewhere}"));
    assert_eq!(project.json("status")["result"]["outcome"], "complete");
}

#[test]
fn postgres_variables_are_withheld_only_when_they_are_the_stores() {
    let project = with_check("env > ../seen", "");
    let variables = "PGPASSWORD=Zq7store PGPASSFILE=/nowhere/pgpass PGHOST=db.invalid";
    project.sh(&format!("{variables} countersign run quick-task {TASK}"));
    assert!(project.read("../seen").contains("PGPASSWORD=Zq7store"));

    project.sh(&format!("{variables} COUNTERSIGN_STORE=postgres://a@db.invalid countersign check"));
    let seen = project.read("../seen");
    assert!(!seen.contains("PGPASS") && !seen.contains("COUNTERSIGN_STORE"));
    assert!(seen.contains("PGHOST=db.invalid"));
}

#[cfg(feature = "server-tests")]
#[test]
fn postgres_credentials_reach_no_launch() {
    let url = std::env::var("COUNTERSIGN_TEST_POSTGRES").expect("run this under .ci/postgres");
    let (user, host) = url.split_once('@').unwrap();
    let (user, password) = user.rsplit_once(':').unwrap();
    let project = with_check("env >> ../check", "env >> ../agent");
    let notify = "[notify]\nrun = 'env >> ../notifier'\n";
    project.write("countersign.toml", project.read("countersign.toml") + notify);
    project.sh(&format!(
        "export PGPASSWORD={password} DB_SECRET={password} DATABASE_URL={url}
         export OTHER_URL=postgres://tests:other-password@db.invalid/x
         countersign --store {user}@{host} run quick-task {TASK}"
    ));
    for launch in ["../check", "../agent", "../notifier"] {
        let seen = project.read(launch);
        assert!(seen.contains("other-password") && !seen.contains(password), "{launch}");
    }
}

#[test]
fn a_new_store_is_private_unless_its_folder_was_made_to_be_shared() {
    let mode = |project: &Project, path| {
        project.path(path).metadata().unwrap().permissions().mode() & 0o777
    };
    let start = format!("umask 002; countersign start quick-task {TASK} --mode autonomous");
    let project = Project::new();
    project.commit_all();
    project.sh(&start);
    assert_eq!(mode(&project, ".countersign"), 0o700);
    assert_eq!(mode(&project, ".git/countersign/.countersign"), 0o700);

    let project = Project::new();
    project.sh(&start);
    assert_eq!(mode(&project, ".countersign"), 0o700);

    project.sh(&format!("mkdir -m 2770 ../team; export COUNTERSIGN_STORE=../team; {start}"));
    assert_eq!(mode(&project, "../team"), 0o770);
    assert_eq!(project.sh("find ../team -name journal.jsonl ! -perm -660"), "");
}
