//! The bundle file: its format, and reading and writing it.

use countersign_contract::input::decode;
use countersign_contract::{Digest, ErrorCode, NextAction, RunId, Timestamp};
use countersign_machine::Event;
use countersign_store::{Damage, FORMAT_VERSION, Head, Record};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::commit::read_change;
use crate::host::work::StartingFiles;
use crate::{Error, Result};

/// A run's record, read from a bundle, with its hash chain checked.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "BundleFile<'static>")]
pub struct Bundle {
    pub(super) format: u32,
    pub(super) run: RunId,
    pub(super) records: Vec<Record>,
    pub(super) starting_files: Option<StartingFiles>,
    pub(super) started_at: Timestamp,
    pub(super) signature: Option<String>,
}

/// The one field that every format has. It is read first, so that a newer bundle is not called damaged.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "countersign_bundle")]
    format: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BundleFile<'a> {
    #[serde(rename = "countersign_bundle")]
    _format: u32,
    run: RunId,
    /// The journal's lines, byte for byte, since the hashes cover their bytes.
    #[serde(borrow)]
    #[schemars(with = "Vec<Value>")]
    journal: Vec<&'a RawValue>,
    starting_files: Option<StartingFiles>,
    /// An armoured SSH signature of the last record's hash, which covers all the rest.
    #[serde(default)]
    signature: Option<String>,
}

impl Bundle {
    /// How every bundle begins.
    #[doc(hidden)]
    pub const OPENING: &'static str = "{\"countersign_bundle\":";
    /// The largest bundle that is read.
    pub const MOST_BYTES: usize = 256 << 20;

    /// Reads a bundle. One that was edited is refused as `corrupt`, with the place.
    pub fn parse(file: impl AsRef<[u8]>) -> Result<Self> {
        let text = decode(file.as_ref(), "the bundle")?;
        let Header { format } = serde_json::from_str(&text).map_err(unreadable)?;
        if format > FORMAT_VERSION {
            return Err(newer_format(format));
        }
        let file: BundleFile<'_> = serde_json::from_str(&text).map_err(unreadable)?;
        let records = read_journal(&file.journal)?;
        let starting_files = match &file.starting_files {
            Some(snapshot) => Some(serde_json::to_vec(snapshot).map_err(unreadable)?),
            None => None,
        };
        if starting_files.as_ref().map(Digest::of) != pinned_starting_files(&file.run, &records)? {
            return Err(corrupt(
                "the bundle's starting files are not the ones that its first record names",
            ));
        }
        let started_at = read_change(&file.run, &records[0])?.at;
        let BundleFile { run, starting_files, signature, .. } = file;
        Ok(Self { format, run, records, starting_files, started_at, signature })
    }

    /// The run whose record it holds.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// Its name in a [folder of bundles](super::FOLDER). Each export of a run has the same one, and
    /// runs of other clones that have the same id do not.
    pub fn file_name(&self) -> String {
        let start = Digest::of(self.started_at.to_string());
        format!("{}.{start:.6}.json", self.run)
    }

    /// What a signature is of.
    pub(super) fn signed_text(&self) -> String {
        signed_text(self.format, &self.run, &self.records)
    }
}

pub(super) fn signed_text(format: u32, run: &RunId, records: &[Record]) -> String {
    let head = records.last().map_or(Head::EMPTY, Record::head);
    format!("countersign bundle {format}\nrun {run}\nhead {}\n", head.hash_hex())
}

/// The text of a bundle, with one journal line on each line. `starting_files` is JSON already.
pub(super) fn write(
    run: &RunId,
    records: &[Record],
    starting_files: Option<&[u8]>,
    signature: Option<String>,
) -> String {
    let opening = Bundle::OPENING;
    let run = Value::from(run.as_str());
    let journal = records.iter().map(Record::line).collect::<Vec<_>>().join(",\n");
    let starting_files = String::from_utf8_lossy(starting_files.unwrap_or(b"null"));
    let signature = match signature {
        Some(signature) => format!(",\n\"signature\":{}", Value::from(signature)),
        None => String::new(),
    };
    format!(
        "{opening}{FORMAT_VERSION},\n\"run\":{run},\n\"journal\":[\n{journal}\n],\n\"starting_files\":{starting_files}{signature}\n}}\n"
    )
}

fn read_journal(lines: &[&RawValue]) -> Result<Vec<Record>> {
    let mut records = Vec::with_capacity(lines.len());
    let mut head = Head::EMPTY;
    for line in lines {
        let record = match Record::parse(line.get(), &head) {
            Ok(record) => record,
            Err(Damage::NewerFormat { version }) => return Err(newer_format(version)),
            Err(damage) => {
                let number = head.revision + 1;
                return Err(corrupt(format!(
                    "the bundle's hash chain is broken at record {number}: {damage}"
                )));
            }
        };
        head = record.head();
        records.push(record);
    }
    Ok(records)
}

/// The digest that the first record gives for the starting files, if the run has any.
fn pinned_starting_files(run: &RunId, records: &[Record]) -> Result<Option<Digest>> {
    if let Some(first) = records.first()
        && let Some(Event::Started(pins)) = read_change(run, first)?.events.first()
    {
        return Ok(pins.starting_files);
    }
    Err(corrupt("the bundle does not start a run"))
}

fn newer_format(format: u32) -> Error {
    let message = format!(
        "the bundle has format {format}, and this release reads up to format {FORMAT_VERSION}"
    );
    Error::new(ErrorCode::NewerFormat, message, "Upgrade Countersign.")
}

fn unreadable(error: serde_json::Error) -> Error {
    corrupt(format!("this is not a whole bundle: {error}"))
}

fn corrupt(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::Corrupt, message, "Export it again, and keep formatters away from it.")
        .with_next_action(NextAction::ExportBundle)
}
