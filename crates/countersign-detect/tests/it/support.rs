use std::collections::BTreeMap;

use countersign_detect::{Detection, Surroundings, detect};

pub type Listing<'a> = &'a [(&'a str, &'a str)];

/// A repository in memory, on a machine that has every program but the `missing` ones.
pub struct Machine {
    files: BTreeMap<String, Vec<u8>>,
    missing: Vec<String>,
}

impl Surroundings for Machine {
    fn levels_above(&self) -> usize {
        self.files.keys().map(|path| path.matches("../").count()).max().unwrap_or_default()
    }

    fn read_above(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).cloned()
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

/// The ways in which editors and shells save a text. Windows PowerShell redirects output as UTF-16.
const WAYS_TO_SAVE: [fn(&str) -> Vec<u8>; 3] = [
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
    |text| text.replace('\n', "\r").into_bytes(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
];

/// Detects, and asserts that it makes no difference how the files were saved.
pub fn without(missing: &[&str], files: Listing) -> Detection {
    let detect_when = |save: fn(&str) -> Vec<u8>| {
        let machine = Machine {
            files: files.iter().map(|(path, text)| ((*path).to_owned(), save(text))).collect(),
            missing: missing.iter().map(|it| (*it).to_owned()).collect(),
        };
        let mut work = machine.files.clone();
        work.retain(|path, _| !path.starts_with("../"));
        detect(&work, &machine)
    };
    let plain = detect_when(|text| text.into());
    for save in WAYS_TO_SAVE {
        assert_eq!(detect_when(save), plain);
    }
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
