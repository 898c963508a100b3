//! A makefile's targets, for what no other ecosystem has given.

use countersign_contract::extension;

use crate::CheckKind;
use crate::behaviour::Behaviour;
use crate::findings::{Draft, Findings};
use crate::project::Project;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const OUTPUTS: [&str; 2] = ["**/*.o", "**/*.a"];
/// Programs that recipes often start, and that a machine may well lack.
const TOOLS: &str = "docker docker-compose go cargo node npm pytest tox cmake mvn gradle bats shellcheck \
                     clang-tidy golangci-lint valgrind";

pub fn detect(project: &Project, findings: &mut Findings) {
    if !project.has_any("", &MAKEFILES) {
        return;
    }
    findings.found("", "a makefile");
    let has_c_sources =
        project.below("").any(|path| ["c", "cc", "cpp", "cxx"].contains(&extension(path)));
    match test_target(project) {
        Some(target) if findings.has_check(CheckKind::Tests) => {
            findings.leave_out(
                "",
                &format!("`make {target}`"),
                "another check runs tests, most likely the same ones",
            );
        }
        Some(target) => {
            let run = format!("make {target}");
            let mut draft = Draft::tests("make", &run).outputs(OUTPUTS);
            if !Behaviour::of(project, "", &run).reports_tests() {
                draft = draft.warning(
                    "it starts no runner that is known, so only its exit status may count",
                );
            }
            add(project, findings, &run, draft);
        }
        // Where there is nothing to compile, the first target may be anything, such as a deployment.
        None if has_c_sources
            && !findings.has_check(CheckKind::Tests)
            && !findings.has_check(CheckKind::Build) =>
        {
            add(project, findings, "make", Draft::build("make", "make").outputs(OUTPUTS));
        }
        None => {}
    }
    if !findings.has_or_offers(CheckKind::Linter) && has_recipe(project, "lint") {
        add(
            project,
            findings,
            "make lint",
            Draft::linter("lint", "make", "make lint", &["make lint"]),
        );
    }
}

pub fn test_target(project: &Project) -> Option<&'static str> {
    ["test", "check", "tests"].into_iter().find(|target| has_recipe(project, target))
}

fn has_recipe(project: &Project, target: &str) -> bool {
    Behaviour::of(project, "", &format!("make {target}")).leads_further()
}

fn add(project: &Project, findings: &mut Findings, run: &str, draft: Draft) {
    let behaviour = Behaviour::of(project, "", run);
    if let Some(flaw) = behaviour.flaw() {
        return findings.leave_out("", &format!("`{run}`"), flaw.reason());
    }
    let mut draft = draft.needs("make");
    for tool in TOOLS.split(' ').filter(|tool| behaviour.starts(tool)) {
        draft = draft.needs(tool);
    }
    findings.add("", draft);
}
