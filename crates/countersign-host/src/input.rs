//! Reading the files that a user names.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use camino::Utf8Path;
use countersign_contract::input::{Document, decode};
use countersign_contract::{ContractDraft, ErrorCode, Limits, Refusal, choose_from};
use countersign_graph::Flow;
use countersign_import::{ImportOptions, ImportedPlan};
use countersign_machine::{Config, RunState};

/// Reads a contract in TOML or JSON, and checks it against `config`. It may lack a goal or criteria.
pub fn read_contract(
    path: impl AsRef<Utf8Path>,
    config: &Config,
) -> Result<ContractDraft, Refusal> {
    let (path, limits) = (path.as_ref(), &config.limits);
    let bytes = read_input(path, "the contract", limits.input_bytes, "input_bytes")?;
    let what = format!("the contract {path:?}");
    // Intake would take over from an empty draft, and the owner's lost contract would go unnoticed.
    if decode(&bytes, &what)?.trim().is_empty() {
        let hint = "Write its `goal` and `criteria`, or leave the file out.";
        return Err(Refusal::new(ErrorCode::InvalidInput, format!("{what} is empty"), hint));
    }
    Document::parse(&bytes, &what, limits)?.read(|draft: ContractDraft, problems| {
        config.check_draft(&draft, problems);
        draft
    })
}

/// The built-in flow of this name, or else the flow in the file at this path.
pub fn read_flow(name_or_path: &str, limits: &Limits) -> Result<Flow, Refusal> {
    if let Some(flow) = Flow::built_in(name_or_path) {
        return Ok(flow);
    }
    let flow = Flow::parse(read_flow_file(name_or_path, limits)?, limits)?;
    flow.check_name()?;
    RunState::check_answer_schemas(&flow).map(|()| flow)
}

/// The text that [`read_flow`] would read, sound or not.
pub fn read_flow_source(name_or_path: &str, limits: &Limits) -> Result<String, Refusal> {
    match Flow::built_in_source(name_or_path) {
        Some(source) => Ok(source.to_owned()),
        None => Ok(decode(&read_flow_file(name_or_path, limits)?, "the flow")?.into_owned()),
    }
}

fn read_flow_file(given: &str, limits: &Limits) -> Result<Vec<u8>, Refusal> {
    let path = Utf8Path::new(given);
    if !path.exists() && path.extension().is_none() {
        return Err(Refusal::new(
            ErrorCode::NotFound,
            format!("{given:?} is neither a built-in flow nor a file"),
            choose_from(given, Flow::BUILT_IN.iter().copied()),
        ));
    }
    read_input(path, "the flow", limits.input_bytes, "input_bytes")
}

/// Reads a plan that someone already has: a file in any format of [`ImportedPlan::parse`], or a
/// folder of Backlog.md's task files.
pub fn read_plan(
    path: impl AsRef<Utf8Path>,
    options: &ImportOptions,
    limits: &Limits,
) -> Result<ImportedPlan, Refusal> {
    let path = path.as_ref();
    if path.is_dir() {
        // Backlog.md keeps the open tasks in `backlog/tasks`.
        let tasks = path.join("tasks");
        let folder = if tasks.is_dir() { &tasks } else { path };
        let (files, others) = read_markdown_files(folder, limits)?;
        let mut plan = ImportedPlan::parse_folder(&files, folder.as_str(), options, limits)?;
        if others > 0 {
            plan.notes.push(format!(
                "Entries of the folder that are not `.md` files were left out: {others}."
            ));
        }
        return Ok(plan);
    }
    let bytes = read_input(path, "the plan", limits.plan_file_bytes, "plan_file_bytes")?;
    ImportedPlan::parse(bytes, path.as_str(), options, limits)
}

/// A file's name and its content.
type NamedFile = (String, Vec<u8>);

/// The Markdown files right in `folder`, by name, and how many other entries it has that are not hidden.
fn read_markdown_files(
    folder: &Utf8Path,
    limits: &Limits,
) -> Result<(Vec<NamedFile>, usize), Refusal> {
    let what = format!("the plan {folder:?}");
    let explain = |error: io::Error| {
        let hint = "Check the folder, its permissions and the names of its files.";
        Refusal::new(ErrorCode::Io, format!("{what} cannot be read: {error}"), hint)
    };
    let (mut files, mut others, mut size) = (Vec::new(), 0, 0);
    for entry in folder.read_dir_utf8().map_err(explain)? {
        let entry = entry.map_err(explain)?;
        let (path, name) = (entry.path(), entry.file_name());
        if name.starts_with('.') {
            continue;
        }
        if !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")) || !path.is_file() {
            others += 1;
            continue;
        }
        let content = read_input(path, "the task", limits.plan_file_bytes, "plan_file_bytes")?;
        size += content.len();
        Limits::enforce(&what, size, limits.plan_file_bytes, "plan_file_bytes")?;
        files.push((name.to_owned(), content));
    }
    files.sort();
    Ok((files, others))
}

/// Reads a file or pipe that a user named, such as `what` = "the contract". More than `most_bytes`
/// is refused, in the name of the limit `limit_name`, and the rest is not read.
pub fn read_input(
    path: &Utf8Path,
    what: &str,
    most_bytes: usize,
    limit_name: &str,
) -> Result<Vec<u8>, Refusal> {
    let what = format!("{what} {path:?}");
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Refusal::new(
            ErrorCode::NotFound,
            format!("{what} does not exist"),
            "Check the path. A relative one starts at the current folder.",
        ),
        _ if path.is_dir() => Refusal::new(
            ErrorCode::InvalidInput,
            format!("{what} is a folder"),
            "Give the path of a file.",
        ),
        _ => Refusal::new(
            ErrorCode::Io,
            format!("{what} cannot be read: {error}"),
            "Check the file and its permissions.",
        ),
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((most_bytes as u64).saturating_add(1)).read_to_end(&mut bytes))
        .map_err(explain)?;
    Limits::enforce(&what, bytes.len(), most_bytes, limit_name)?;
    Ok(bytes)
}
