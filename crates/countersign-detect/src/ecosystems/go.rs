//! Go's modules and `go.work`, `go vet` and golangci-lint.

use std::collections::BTreeSet;

use countersign_contract::{extension, inside};

use super::count;
use crate::findings::{Draft, Findings};
use crate::project::{Project, folders_around, join, quoted};

pub fn detect(project: &Project, findings: &mut Findings) {
    let mut in_workspaces = BTreeSet::new();
    for folder in project.outermost_with(&["go.work"]) {
        let modules = used_modules(project, folder, "go.work");
        let own: Vec<&str> = modules
            .iter()
            .filter_map(|it| if it == folder { Some("") } else { inside(folder, it) })
            .collect();
        let own: Vec<&str> = own.into_iter().filter(|path| !path.starts_with("..")).collect();
        if own.is_empty() || !findings.has_room_for(folder) {
            continue;
        }
        findings.found(folder, &format!("a Go workspace of {}", count(own.len(), "module")));
        // `./...` stops at the edge of a module, so each is named.
        let patterns: Vec<String> =
            own.iter().map(|path| quoted(&format!("./{}", join(path, "...")))).collect();
        let has_tests = project.below(folder).any(is_test);
        add_checks(project, findings, folder, "", &patterns.join(" "), has_tests);
        in_workspaces.extend(modules);
    }

    let mut folders = project.folders_with(&["go.mod"]);
    let is_inside_module = !project.has("", "go.mod") && project.nearest("", "go.mod").is_some();
    if is_inside_module && project.below("").any(|path| extension(path) == "go") {
        folders.insert(0, "");
    }
    for folder in folders {
        if in_workspaces.contains(folder) || !findings.has_room_for(folder) {
            continue;
        }
        let is_module = project.has(folder, "go.mod");
        findings.found(folder, if is_module { "a Go module" } else { "a part of a Go module" });
        let in_inner_module = |path: &str| {
            folders_around(path)
                .any(|it| !it.is_empty() && project.has(&join(folder, it), "go.mod"))
        };
        let has_tests = project.below(folder).any(|path| is_test(path) && !in_inner_module(path));
        // Go refuses to work in a module that the `go.work` above it does not use.
        let is_unused = project.nearest(folder, "go.work").is_some_and(|work| {
            let own_place = |used: &String| {
                used == folder || project.text(used, "go.mod") == project.text(folder, "go.mod")
            };
            is_module && !used_modules(project, folder, &work).iter().any(own_place)
        });
        add_checks(
            project,
            findings,
            folder,
            if is_unused { "GOWORK=off " } else { "" },
            "./...",
            has_tests,
        );
    }
}

fn is_test(path: &str) -> bool {
    path.ends_with("_test.go")
}

fn add_checks(
    project: &Project,
    findings: &mut Findings,
    folder: &str,
    variables: &str,
    patterns: &str,
    has_tests: bool,
) {
    if !has_tests && !folder.is_empty() {
        return findings.leave_out(folder, "`go test`", "no test was found");
    }
    let tests = Draft::tests_or_build(has_tests, "go", format!("{variables}go test {patterns}"));
    findings.add(folder, tests.needs("go"));
    let vet = Draft::linter(
        "vet",
        "go",
        format!("{variables}go vet {patterns}"),
        &["go vet", "golangci"],
    );
    findings.add(folder, vet.needs("go"));

    let mut settings = ["yml", "yaml", "toml", "json"]
        .into_iter()
        .map(|extension| format!(".golangci.{extension}"));
    if settings.any(|name| project.nearest(folder, &name).is_some()) {
        // Its settings can turn fixing on.
        let run = format!("{variables}golangci-lint run --fix=false {patterns}");
        findings
            .add(folder, Draft::linter("lint", "go", run, &["golangci"]).needs("golangci-lint"));
    }
}

/// The folders of the modules in the `use` directives of the `go.work` at `relative`.
fn used_modules(project: &Project, folder: &str, relative: &str) -> Vec<String> {
    let base = join(folder, relative.trim_end_matches("go.work"));
    let mut modules = Vec::new();
    let mut is_in_block = false;
    for line in project.text(folder, relative).lines() {
        let line = line.split("//").next().unwrap_or_default().trim();
        let path = match line.strip_prefix("use").map(str::trim) {
            _ if line == ")" => {
                is_in_block = false;
                continue;
            }
            _ if is_in_block => line,
            Some("(") => {
                is_in_block = true;
                continue;
            }
            Some(path) => path,
            None => continue,
        };
        let path = path.trim_matches(['"', '`']);
        if !path.is_empty() && !path.starts_with('/') {
            modules.push(join(&base, path));
        }
    }
    modules
}
