use std::collections::BTreeMap;

use countersign_detect::{Detection, Surroundings, detect};

pub type Listing<'a> = &'a [(&'a str, &'a str)];

/// A repository in memory, on a machine that has every program but the `missing` ones.
pub struct Machine {
    files: BTreeMap<String, String>,
    missing: Vec<String>,
}

impl Surroundings for Machine {
    fn levels_above(&self) -> usize {
        self.files.keys().map(|path| path.matches("../").count()).max().unwrap_or_default()
    }

    fn read_above(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).map(|text| text.clone().into_bytes())
    }

    fn names_above(&self, folder: &str) -> Vec<String> {
        self.files
            .keys()
            .filter_map(|path| Some(path.strip_prefix(folder)?[1..].to_owned()))
            .collect()
    }

    fn exists(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    fn has_program(&self, program: &str) -> bool {
        !self.missing.iter().any(|missing| missing == program)
    }

    fn git_ignores(&self, _: &str) -> bool {
        false
    }
}

/// Detects, and asserts that a byte order mark and CRLF in every file change nothing.
pub fn without(missing: &[&str], files: Listing) -> Detection {
    let [plain, windows] = [("", "\n"), ("\u{feff}", "\r\n")].map(|(mark, end)| {
        let saved = files
            .iter()
            .map(|(path, text)| ((*path).to_owned(), format!("{mark}{}", text.replace('\n', end))));
        let machine = Machine {
            files: saved.collect(),
            missing: missing.iter().map(|it| (*it).to_owned()).collect(),
        };
        let mut work = machine.files.clone();
        work.retain(|path, _| !path.starts_with("../"));
        detect(&work, &machine)
    });
    assert_eq!(plain, windows);
    plain
}

pub fn detected(files: Listing) -> Detection {
    without(&[], files)
}

/// Asserts the checks, each given as `name: run`.
#[track_caller]
pub fn checks(files: Listing, expected: &[&str]) -> Detection {
    let detection = detected(files);
    let checks: Vec<String> =
        detection.checks.iter().map(|it| format!("{}: {}", it.name, it.run)).collect();
    assert_eq!(checks, expected, "{detection:#?}");
    detection
}

/// Asserts that a warning or a reason for leaving something out has `part` in it.
#[track_caller]
pub fn says(detection: &Detection, part: &str) {
    let warnings = detection.checks.iter().flat_map(|check| &check.warnings);
    let mut all = warnings.chain(detection.left_out.iter().map(|left_out| &left_out.reason));
    assert!(all.any(|text| text.contains(part)), "{detection:#?}");
}
