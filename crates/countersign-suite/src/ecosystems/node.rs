//! Node's own runner, Jest, Vitest and Mocha.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use countersign_contract::{extension, file_name, parent, resolve_path};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::request::Asking;
use crate::shell::Command;
use crate::{Layout, Role, Test};

const EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const HELPERS: [(&str, &str); 6] = [
    ("jest.cjs", include_str!("../helpers/jest.cjs")),
    ("mocha.cjs", include_str!("../helpers/mocha.cjs")),
    ("node_test.cjs", include_str!("../helpers/node_test.cjs")),
    ("preload.cjs", include_str!("../helpers/preload.cjs")),
    ("report.cjs", include_str!("../helpers/report.cjs")),
    ("vitest.mjs", include_str!("../helpers/vitest.mjs")),
];

pub fn ask(asking: &mut Asking) {
    let trail = asking.trail;
    if !trail.names(&["node", "npx", "jest", "vitest", "mocha"])
        && !asking.has_file(|name| name == "package.json")
    {
        return;
    }
    for (path, text) in HELPERS {
        asking.add_helper(&format!("node/{path}"), text);
    }
    let quoted = |name: &str| Value::from(asking.absolute(&format!("node/{name}"))).to_string();
    let preload = format!("--require={}", quoted("preload.cjs"));
    let mut options = preload.clone();
    if let Some(own) = reporters_of_the_check(asking) {
        // Node wants a destination for each reporter as soon as there are two.
        let reporter = quoted("node_test.cjs");
        options += &format!(" --test-reporter={reporter} --test-reporter-destination=stderr");
        options += match own {
            (0, _) => " --test-reporter=spec --test-reporter-destination=stdout",
            (_, 0) => " --test-reporter-destination=stdout",
            _ => "",
        };
    }
    asking.prepend("NODE_OPTIONS", &options, ' ');
    asking.set("COUNTERSIGN_NODE_OPTIONS", options);
    asking.set("COUNTERSIGN_NODE_PRELOAD", preload);
    if trail.sets_variable("NODE_OPTIONS") {
        asking.add_shim("node", include_str!("../helpers/node.sh"));
    }
}

/// How many reporters and destinations the check gives Node's runner. It is `None` if the check is not
/// seen to use that runner, or if no one set of options would suit all its uses.
fn reporters_of_the_check(asking: &Asking) -> Option<(usize, usize)> {
    let uses_runner = |command: &&Command| match command.program() {
        [program, arguments @ ..] if ["node", "tsx"].contains(&file_name(program)) => arguments
            .iter()
            .any(|word| word == "--test" || Layout::role_by_name(word) == Some(Role::Test)),
        _ => false,
    };
    let inherited = asking.variable("NODE_OPTIONS").unwrap_or_default();
    let mut counts = BTreeSet::new();
    for command in asking.trail.commands.iter().filter(uses_runner) {
        let line = format!("{inherited} {}", command.words.join(" "));
        let destinations = line.matches("--test-reporter-destination").count();
        counts.insert((line.matches("--test-reporter").count() - destinations, destinations));
    }
    if counts.len() == 1 { counts.pop_first() } else { None }
}

pub fn role(path: &str) -> Option<Role> {
    const SET_UP: &str = "jest.config. jest.setup. jest-setup. vitest.config. vitest.workspace. vitest.setup. \
                          vitest-setup. setupTests. test-setup. .mocharc. ava.config. karma.conf. \
                          playwright.config. cypress.config. node.config.json .c8rc .nycrc .taprc .npmrc bunfig.toml";
    let name = file_name(path);
    if name == "package.json" || name.starts_with("vite.config.") {
        return Some(Role::Mixed);
    } else if SET_UP.split(' ').any(|start| name.starts_with(start)) {
        return Some(Role::SetUp);
    }
    let (stem, extension) = name.rsplit_once('.')?;
    let is_test = stem == "test"
        || stem.starts_with("test-")
        || [".test", "-test", "_test", ".spec", ".test-d", ".tst"]
            .iter()
            .any(|end| stem.ends_with(end))
        || path.starts_with("spec/");
    if is_test && EXTENSIONS.contains(&extension) { Some(Role::Test) } else { None }
}

/// Whether `path` is named as tsd and TSTyche name their tests.
pub fn is_type_test(path: &str) -> bool {
    [".test-d.", ".tst."].iter().any(|sign| file_name(path).contains(sign))
}

/// The role of a file in which a runner found `test`.
pub fn role_of_result(test: &Test) -> Option<Role> {
    if EXTENSIONS.contains(&extension(test.suite)) { Some(Role::Test) } else { None }
}

pub fn is_configuration(path: &str) -> bool {
    let name = file_name(path);
    name == "package.json"
        || ["jest.config.", "vitest.config.", "vite.config."].iter().any(|it| name.starts_with(it))
}

/// The paths, with every extension that they may have, that a configuration loads before the tests.
pub fn set_up_files(path: &str, text: &str) -> Vec<String> {
    let mut files = Vec::new();
    for key in ["setupFiles", "globalSetup", "globalTeardown", "testEnvironment", "testSequencer"] {
        let values =
            text.split(key).skip(1).filter_map(|rest| Some(rest.split_once(':')?.1.trim_start()));
        for value in values {
            let end = if value.starts_with('[') { ']' } else { '\n' };
            for literal in
                value.split(end).next().unwrap_or_default().split(['"', '\'']).skip(1).step_by(2)
            {
                let Some(file) =
                    resolve_path(parent(path), literal.trim_start_matches("<rootDir>/"))
                else {
                    continue;
                };
                if EXTENSIONS.contains(&extension(&file)) {
                    files.push(file);
                } else if literal.contains('/') {
                    files.extend(EXTENSIONS.map(|extension| format!("{file}.{extension}")));
                }
            }
        }
    }
    files
}

/// Values stay as they were written, since the order of their keys can matter, as it does in `exports`.
type Object = BTreeMap<String, Box<RawValue>>;

fn copy_keys<'a>(
    code: &mut Object,
    tests: &Object,
    keys: impl IntoIterator<Item = &'a str>,
) -> bool {
    let meaning = |raw: Option<&RawValue>| serde_json::from_str::<Value>(raw?.get()).ok();
    let mut has_changed = false;
    for key in keys {
        has_changed |=
            meaning(code.get(key).map(|it| &**it)) != meaning(tests.get(key).map(|it| &**it));
        match tests.get(key) {
            Some(value) => code.insert(key.to_owned(), value.clone()),
            None => code.remove(key),
        };
    }
    has_changed
}

/// `scripts` names those that the checks run.
pub fn splice_package(
    code: &str,
    tests: &str,
    scripts: Option<&BTreeSet<String>>,
) -> Option<String> {
    let mut code: Object = serde_json::from_str(code).ok()?;
    let tests: Object = serde_json::from_str(tests).unwrap_or_default();
    let mut has_changed =
        copy_keys(&mut code, &tests, ["jest", "mocha", "ava", "tap", "c8", "nyc"]);
    let scripts_of = |package: &Object| -> Object {
        package
            .get("scripts")
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default()
    };
    let mut own = scripts_of(&code);
    if copy_keys(&mut own, &scripts_of(&tests), scripts.into_iter().flatten().map(String::as_str)) {
        code.insert("scripts".into(), to_raw_value(&own).ok()?);
        has_changed = true;
    }
    if has_changed { serde_json::to_string_pretty(&code).ok() } else { None }
}

/// Vite's configuration holds Vitest's as `test: { … }`.
pub fn splice_vite(code: &str, tests: &str) -> Option<String> {
    match (test_block(code), test_block(tests)) {
        (None, None) => None,
        (None, Some(_)) => Some(tests.to_owned()),
        (Some(own), other) => {
            let block = other.map_or("{}", |range| &tests[range]);
            if code[own.clone()] == *block {
                return None;
            }
            Some([&code[..own.start], block, &code[own.end..]].concat())
        }
    }
}

fn test_block(text: &str) -> Option<Range<usize>> {
    let start = text.match_indices("test:").find_map(|(at, key)| {
        let value = text[at + key.len()..].trim_start();
        let is_key = text[..at].ends_with([' ', '\t', '\n', '{', ',']) && value.starts_with('{');
        if is_key { Some(text.len() - value.len()) } else { None }
    })?;
    let mut depth = 0;
    for (at, brace) in text[start..].match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return Some(start..start + at + 1);
        }
    }
    None
}
