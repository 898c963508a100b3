//! Cargo's packages and workspaces, and clippy.

use countersign_contract::{extension, inside};

use super::MOST_SOURCES;
use crate::findings::{Draft, Findings};
use crate::project::{Project, strings, value_at};

const MANIFEST: &str = "Cargo.toml";

pub fn detect(project: &Project, findings: &mut Findings) {
    // Each workspace's folder, with the folders that it excludes.
    let mut workspaces: Vec<(&str, Vec<String>)> = Vec::new();
    for folder in project.folders_with(&[MANIFEST]) {
        let manifest = match project.toml(folder, MANIFEST) {
            Ok(manifest) => manifest,
            Err(reason) => {
                findings.leave_out(folder, MANIFEST, &reason);
                continue;
            }
        };
        let is_workspace = manifest.contains_key("workspace");
        let is_member = workspaces.iter().any(|(root, excluded)| {
            inside(root, folder).is_some_and(|path| {
                !excluded.iter().any(|it| path == it || inside(it, path).is_some())
            })
        });
        if (is_member && !is_workspace) || !findings.has_room_for(folder) {
            continue;
        }
        if is_workspace {
            let excluded = strings(value_at(&manifest, "workspace.exclude"));
            workspaces
                .push((folder, excluded.map(|it| it.trim_end_matches('/').to_owned()).collect()));
        }
        findings.found(folder, if is_workspace { "a Cargo workspace" } else { "a Cargo package" });

        // `Cargo.lock` is no output, since it decides what is built. Creating it costs one rerun.
        let scope = if is_workspace { " --workspace" } else { "" };
        let tests = Draft::tests_or_build(
            has_tests(project, folder),
            "cargo",
            format!("cargo test{scope}"),
        );
        findings.add(folder, tests.outputs(["target"]).compiles().needs("cargo"));

        let has_clippy = ["lints.clippy", "lints.workspace", "workspace.lints.clippy"]
            .iter()
            .any(|key| value_at(&manifest, key).is_some())
            || ["clippy.toml", ".clippy.toml"]
                .iter()
                .any(|name| project.nearest(folder, name).is_some())
            || findings.automation.contains("clippy");
        if has_clippy {
            let run = format!("cargo clippy{scope} --all-targets -- -D warnings");
            let clippy = Draft::linter("clippy", "cargo", run, &["clippy"]);
            findings.add(folder, clippy.outputs(["target"]).compiles().needs("cargo-clippy"));
        }
    }
}

fn has_tests(project: &Project, folder: &str) -> bool {
    let sources: Vec<&str> = project.below(folder).filter(|path| extension(path) == "rs").collect();
    let holds_test = |path: &&str| {
        let text = project.text(folder, path);
        ["test]", "::test(", "cfg(test)", "/// ```", "//! ```"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    sources.len() > MOST_SOURCES
        || sources.iter().any(|path| path.starts_with("tests/") || path.contains("/tests/"))
        || sources.iter().any(holds_test)
}
