//! What must hold whatever the input is.

use std::collections::HashSet;
use std::fmt::Debug;

use countersign_contract::{ErrorCode, Refusal, folder_name_fault};
use countersign_engine::{Error, Run};
use countersign_report::ReportFormat;

use crate::choices::MARKUP;

/// A refusal names its cause and the next step, blames no disk, and does not grow with the input.
pub fn assert_explained(error: &Error) {
    assert!(!error.message().is_empty() && !error.hint().is_empty(), "{error:?}");
    assert!(error.code() != ErrorCode::Io, "{error:?}");
    assert!(error.problems().len() <= 101, "{} problems", error.problems().len());
    for problem in error.problems() {
        assert!(!problem.message.is_empty() && !problem.hint.is_empty(), "{problem:?}");
    }
}

/// Nothing in `text` can steer a terminal.
pub fn assert_plain(text: &str) {
    let steers = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{202e}';
    assert_eq!(text.lines().find(|line| line.contains(steers)), None);
}

/// Renders all that people and agents read of `run`, and returns its pages.
pub fn assert_readable(run: &Run) -> Vec<(String, String)> {
    let view = run.view().unwrap();
    serde_json::to_vec(&(&view, run.progress().unwrap(), run.log().unwrap())).unwrap();
    if let Some(directive) = &view.directive {
        let prompt = directive.prompt(6000);
        assert!(prompt.len() <= 6000, "a prompt of {} bytes", prompt.len());
        assert_plain(&directive.instruction());
        assert!(directive.extract_reply(&prompt).is_err(), "an echo of the prompt is a reply");
    }
    assert_plain(&run.report(ReportFormat::Markdown).unwrap());
    for format in [ReportFormat::Html, ReportFormat::Svg] {
        let report = run.report(format).unwrap();
        assert_plain(&report);
        assert!(!report.contains(MARKUP), "text became markup");
    }
    match run.diff() {
        Ok(diff) => diff.pages(4096).for_each(|page| assert_plain(&page.text)),
        Err(error) => assert_explained(&error),
    }
    let (pages, mut paths) = (run.pages().unwrap(), HashSet::new());
    for (path, text) in &pages {
        assert!(path.split('/').all(|name| folder_name_fault(name).is_none()), "{path:?}");
        paths.insert(path.to_lowercase());
        assert_plain(text);
    }
    assert!(paths.len() == pages.len() || !run.verify().is_ok_and(|found| found.ok), "{paths:?}");
    pages
}

/// Reads `file` with `read`. Text must give the same with a byte order mark, with CRLF and in UTF-16.
pub fn read_however_saved<T: PartialEq + Debug>(
    file: &[u8],
    read: impl Fn(&[u8]) -> Result<T, Refusal>,
) -> Option<T> {
    let clean = read(file).map_err(|refusal| assert_explained(&refusal.into())).ok();
    if let Some(text) = str::from_utf8(file).ok().filter(|text| !text.contains(['\r', '\u{feff}']))
    {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let file: Vec<u8> = match text.len() % 2 {
            0 => saved.into_bytes(),
            _ => saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        assert_eq!(read(&file).ok(), clean, "the way it was saved matters");
    }
    clean
}
