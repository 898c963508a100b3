//! Files whose names leave it open whether they belong to the tests. Who uses them settles it.

use countersign_contract::{extension, file_name, parent, resolve_path};

use crate::files::{has_word, read_text};
use crate::{Files, Layout, Role};

/// Languages whose imports are understood.
const MODULES: [&str; 9] = ["py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const OTHER_CODE: &str =
    "rs go c cc cpp h hpp java kt cs rb php pl lua ex swift sh bash vue svelte";
/// Words in the name of a file or a folder that holds what tests compare with.
const DATA_WORDS: &str = "fixture fixtures golden goldens snapshot snapshots expected approved baseline \
                          baselines cassettes test tests testing testcases cases vectors spec specs";
const OUTPUT_EXTENSIONS: [&str; 5] = ["out", "ok", "exp", "stdout", "stderr"];
/// Words in the name of a module or a folder that helps tests.
const HELPER_WORDS: &str = "helper helpers testing testutil testutils testlib support fixtures mocks \
                            fakes assertions asserts matchers";

/// What a file's use says of it, against its name.
pub(crate) enum Use {
    /// It is named like a test, but has none, and the product imports it.
    Product,
    /// It is a fixture or a helper, which only the tests use.
    Tests,
}

/// Settles the open cases among the `changed` files. It reads nothing else unless there is one.
pub(crate) fn settle(
    layout: &Layout,
    changed: &[String],
    starting: &dyn Files,
    current: &dyn Files,
) -> Vec<(String, Use)> {
    let mut paths = starting.paths();
    paths.sort_unstable();
    let plugins = plugin_lists(&paths, starting);
    let (mut added, mut existing, mut settled) = (Vec::new(), Vec::new(), Vec::new());
    for path in changed {
        if paths.binary_search(path).is_err() {
            if layout.role(path) == Some(Role::Test) {
                added.extend(Question::about(layout, path, current, &plugins));
            }
        } else if is_go_helper(path, starting)
            || has_changed_doctests(path, &paths, starting, current)
        {
            settled.push((path.clone(), Use::Tests));
        } else {
            existing.extend(Question::about(layout, path, starting, &plugins));
        }
    }
    // Whatever imports a new file has changed too.
    find_users(layout, &mut added, changed, current);
    find_users(layout, &mut existing, &paths, starting);

    for question in added.into_iter().chain(existing) {
        if question.is_named_as_test && question.product_uses_it {
            settled.push((question.path.to_owned(), Use::Product));
        } else if !question.is_named_as_test && question.tests_use_it && !question.product_uses_it {
            settled.push((question.path.to_owned(), Use::Tests));
        }
    }
    settled
}

/// A file that may or may not belong to the tests.
struct Question<'a> {
    path: &'a str,
    /// What a file that uses it would write.
    reference: Reference<'a>,
    is_named_as_test: bool,
    tests_use_it: bool,
    product_uses_it: bool,
}

enum Reference<'a> {
    /// An import of the module with this name.
    Module(&'a str),
    /// A path with this file's or folder's name in it.
    Path(&'a str),
}

impl<'a> Question<'a> {
    fn about(layout: &Layout, path: &'a str, files: &dyn Files, plugins: &str) -> Option<Self> {
        let is_module = MODULES.contains(&extension(path));
        let has_any = |signs: &[&str]| {
            read_text(files, path).is_some_and(|text| signs.iter().any(|sign| text.contains(sign)))
        };
        let name = module_name(path);
        let role = layout.role(path);
        let is_plugin = extension(path) == "py" && words(plugins).any(|word| word == name);
        let reference = match role {
            Some(Role::Test) if is_module && layout.is_test_by_file_name_alone(path) => {
                let declarations =
                    ["def test", "TestCase", "pytest", "node:test", "expect(", "assert."];
                if has_any(&declarations) {
                    return None;
                }
                Reference::Module(name)
            }
            None if is_module => {
                let assertions = ["assert", "expect(", "pytest", "unittest"];
                let is_helper = has_one_of(path, HELPER_WORDS) && has_any(&assertions);
                if !is_plugin && !is_helper {
                    return None;
                }
                Reference::Module(name)
            }
            None if !is_code(path) => {
                let mut parts = path.split('/');
                match parts.find(|part| has_one_of(part, DATA_WORDS)) {
                    Some(part) => Reference::Path(part),
                    None if OUTPUT_EXTENSIONS.contains(&extension(path)) => {
                        Reference::Path(file_name(path))
                    }
                    None => return None,
                }
            }
            _ => return None,
        };
        let tests_use_it = is_plugin || layout.trail.words().any(|word| reference.is_in(word));
        let is_named_as_test = role.is_some();
        Some(Self { path, reference, is_named_as_test, tests_use_it, product_uses_it: false })
    }
}

impl Reference<'_> {
    fn is_in(&self, text: &str) -> bool {
        match *self {
            Self::Module(name) => text.lines().filter(|line| line.contains(name)).any(|line| {
                let is_import = line.trim_start().starts_with("import ")
                    || ["from ", "require(", "import("].iter().any(|sign| line.contains(sign));
                is_import && words(line).any(|word| word == name)
            }),
            Self::Path(name) => text.match_indices(name).any(|(at, _)| {
                let (before, after) = (&text[..at], &text[at + name.len()..]);
                let edges = ['"', '\'', '`', '/'];
                (before.is_empty() || before.ends_with(edges) || after.starts_with('/'))
                    && (after.is_empty() || after.starts_with(edges))
            }),
        }
    }
}

/// Reads each source file among `paths` once, and notes which of the `questions` it uses.
fn find_users(layout: &Layout, questions: &mut [Question], paths: &[String], files: &dyn Files) {
    if questions.is_empty() {
        return;
    }
    for path in paths.iter().filter(|path| is_code(path)) {
        let Some(text) = read_text(files, path) else { continue };
        let is_test = matches!(layout.role(path), Some(Role::Test | Role::SetUp));
        let (product, tests) = if is_test {
            ("", &*text)
        } else {
            text.split_once("#[cfg(test)]").unwrap_or((&text, ""))
        };
        // Many fixtures lie in one folder, and are next to each other here.
        let mut last: Option<(&str, bool, bool)> = None;
        for question in questions.iter_mut().filter(|question| question.path != path) {
            let (Reference::Module(name) | Reference::Path(name)) = question.reference;
            let (in_product, in_tests) = match last {
                Some((same, in_product, in_tests)) if same == name => (in_product, in_tests),
                _ => (question.reference.is_in(product), question.reference.is_in(tests)),
            };
            last = Some((name, in_product, in_tests));
            // A module that has tests of its own is what they test.
            let is_its_test = in_tests
                && matches!(question.reference, Reference::Module(_))
                && module_name(path).contains(name);
            question.product_uses_it |= in_product || (is_its_test && !question.is_named_as_test);
            question.tests_use_it |= in_tests;
        }
    }
}

/// Go needs no import within a package. But only a helper of tests imports `testing`, unless helping
/// tests is what the product does, and then it has tests of its own.
fn is_go_helper(path: &str, files: &dyn Files) -> bool {
    let Some(stem) = path.strip_suffix(".go") else { return false };
    has_one_of(file_name(path), HELPER_WORDS)
        && read_text(files, path).is_some_and(|text| text.contains("\"testing\""))
        && files.read(&format!("{stem}_test.go")).is_none()
}

/// Whether a crate includes this page in its documentation, and the examples in it have changed.
fn has_changed_doctests(
    path: &str,
    paths: &[String],
    starting: &dyn Files,
    current: &dyn Files,
) -> bool {
    let examples = |files| -> Vec<String> {
        let text = read_text(files, path).unwrap_or_default();
        text.split("```").skip(1).step_by(2).map(str::to_owned).collect()
    };
    if extension(path) != "md" || examples(starting) == examples(current) {
        return false;
    }
    paths.iter().filter(|root| file_name(root) == "lib.rs").any(|root| {
        let text = read_text(starting, root).unwrap_or_default();
        let mut included =
            text.split("doc = include_str!(\"").skip(1).filter_map(|rest| rest.split('"').next());
        included.any(|page| resolve_path(parent(root), page).as_deref() == Some(path))
    })
}

/// The value of `pytest_plugins` in each `conftest.py`.
fn plugin_lists(paths: &[String], files: &dyn Files) -> String {
    let mut lists = String::new();
    for path in paths.iter().filter(|path| file_name(path) == "conftest.py") {
        let text = read_text(files, path).unwrap_or_default();
        if let Some((_, rest)) = text.split_once("pytest_plugins") {
            let is_list = rest.trim_start_matches([' ', '=']).starts_with(['[', '(']);
            let ends: &[char] = if is_list { &[']', ')'] } else { &['\n'] };
            lists.push_str(rest.split(ends).next().unwrap_or_default());
        }
    }
    lists
}

/// The last part of the name by which a module is imported.
fn module_name(path: &str) -> &str {
    match file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem) {
        "__init__" | "index" if path.contains('/') => file_name(parent(path)),
        stem => stem,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '-')
}

fn has_one_of(name: &str, list: &str) -> bool {
    has_word(name, &list.split(' ').collect::<Vec<_>>())
}

fn is_code(path: &str) -> bool {
    MODULES.into_iter().chain(OTHER_CODE.split(' ')).any(|known| known == extension(path))
}
