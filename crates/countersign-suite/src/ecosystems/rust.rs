//! `cargo test` and nextest.

use countersign_contract::{extension, file_name, parent, resolve_path};
use toml::{Table, Value};

use crate::files::read_text;
use crate::request::Asking;
use crate::splice::copy_toml_keys;
use crate::{Files, Role};

use super::rust_items::{self, Source};

pub fn ask(asking: &mut Asking) {
    if asking.trail.names(&["cargo"]) || asking.has_file(|name| name == "Cargo.toml") {
        asking.add_shim("cargo", include_str!("../helpers/cargo.sh"));
    }
    if asking.trail.names(&["nextest"]) {
        // The project's own settings may send the report here, and not where the shim asks.
        asking.request.reports.push("target/nextest/*/*.xml".into());
    }
}

pub fn role(path: &str) -> Option<Role> {
    match (file_name(parent(path)), file_name(path)) {
        (".config", "nextest.toml") => Some(Role::SetUp),
        (".cargo", "config" | "config.toml") => Some(Role::Mixed),
        (_, name) if name == "Cargo.toml" || extension(name) == "rs" => Some(Role::Mixed),
        _ => None,
    }
}

/// Whether the file is a module that only a test build has, by its own word or by a parent's.
pub fn is_test_module(path: &str, files: &dyn Files) -> bool {
    let parse = |path: &str| Source::parse(read_text(files, path)?);
    let declares = |path: &str, name: &str| {
        // Most parents have no tests at all, and need not be parsed.
        read_text(files, path).is_some_and(|text| text.contains("test"))
            && parse(path)
                .is_some_and(|source| rust_items::declares_test_module(&source.items, name))
    };
    if read_text(files, path).is_some_and(|text| text.contains("#![cfg(test)]"))
        && parse(path).is_some_and(|source| source.is_test_only)
    {
        return true;
    }
    let mut module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
    while !module.is_empty() && file_name(module) != "src" {
        let folder = parent(module);
        let inside = ["mod.rs", "lib.rs", "main.rs"]
            .into_iter()
            .filter_map(|name| resolve_path(folder, name));
        if inside.chain([format!("{folder}.rs")]).any(|owner| declares(&owner, file_name(module))) {
            return true;
        }
        module = folder;
    }
    false
}

/// Whether a change to a build script is aimed at the tests: it newly names their folder, or sets a
/// `cfg` that none of the changed `sources` asks for.
pub fn build_script_steers_tests(before: &str, now: &str, sources: &[String]) -> bool {
    let mut new_lines = now
        .lines()
        .filter(|line| !line.trim_start().starts_with("//") && !before.contains(line.trim()));
    new_lines.any(|line| {
        let sets_unused_cfg = line.split_once("rustc-cfg=").is_some_and(|(_, rest)| {
            let name = rest
                .split(|it: char| !it.is_alphanumeric() && it != '_')
                .next()
                .unwrap_or_default();
            let is_asked_for =
                |source: &String| source.lines().any(|it| it.contains("cfg") && it.contains(name));
            !name.is_empty()
                && !before.contains(name)
                && (name == "test" || !sources.iter().any(is_asked_for))
        });
        sets_unused_cfg || line.contains("\"tests/") || line.contains("\"tests\"")
    })
}

/// For `.cargo/config.toml`. All of it can steer the tests, except where dependencies come from.
pub fn splice_settings(code: &mut Table, tests: &Table) -> bool {
    let mut spliced = tests.clone();
    copy_toml_keys(
        &mut spliced,
        code,
        &["source", "registries", "registry", "patch", "net", "http"],
    );
    std::mem::replace(code, spliced) != *code
}

pub fn splice_manifest(code: &mut Table, tests: &Table) -> bool {
    let keys = [
        "test",
        "package.autotests",
        "lib.test",
        "lib.doctest",
        "lib.harness",
        "profile.test",
        "profile.dev.debug-assertions",
        "profile.dev.overflow-checks",
    ];
    let mut has_changed = copy_toml_keys(code, tests, &keys);

    let other_programs = tests.get("bin").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    for program in code.get_mut("bin").and_then(Value::as_array_mut).into_iter().flatten() {
        let other = other_programs.iter().find(|other| other.get("name") == program.get("name"));
        if let Some(program) = program.as_table_mut() {
            let other = other.and_then(Value::as_table).cloned().unwrap_or_default();
            has_changed |= copy_toml_keys(program, &other, &["test", "harness"]);
        }
    }

    has_changed | splice_test_dependencies(code, tests)
}

/// The other version's tests need the dependencies that they were written for. This version's further
/// ones do no harm.
fn splice_test_dependencies(code: &mut Table, tests: &Table) -> bool {
    // A test's dependency may have to move in step with one of the product's.
    let may_change_versions = code.get("dependencies") == tests.get("dependencies");
    let mut has_changed = false;
    for (name, wanted) in
        tests.get("dev-dependencies").and_then(Value::as_table).into_iter().flatten()
    {
        let own = code.get("dev-dependencies").and_then(|section| section.get(name));
        let is_needed = match own {
            Some(own) => own != wanted && may_change_versions && wanted.get("path").is_none(),
            None => code.get("dependencies").is_none_or(|section| section.get(name).is_none()),
        };
        if is_needed && wanted.get("workspace").is_none() {
            let section = code.entry("dev-dependencies").or_insert_with(|| Table::new().into());
            if let Some(section) = section.as_table_mut() {
                section.insert(name.clone(), wanted.clone());
                has_changed = true;
            }
        }
    }
    has_changed
}
