//! Exceptions and rulings, with the exam's tests kept from the executor.

use std::sync::Arc;

use countersign_contract::{ExceptionKind, Revision, Ruling};
use countersign_machine::{
    Entry, Event, Exception, ExceptionState, ExceptionStatus, Obligation, RunState, Unresolved,
};

use crate::phrase;

const SECRET_DETAIL: &str = "A test of the exam fails.";
const SECRET_REASON: &str = "The reason is not shown until the run ends.";

/// The run's exceptions as anyone may read them, the executor too.
pub fn exceptions(state: &RunState) -> Vec<ExceptionStatus> {
    let all = state.exceptions();
    if state.ending().is_some() { all } else { all.into_iter().map(unless_secret).collect() }
}

/// Whether [`unless_secret`] has taken its test out of it.
pub(crate) fn is_withheld(status: &ExceptionStatus) -> bool {
    status.is_secret() && status.detail == SECRET_DETAIL
}

/// `status` as it is, or else with nothing that tells which test of the exam it is about.
pub(crate) fn unless_secret(mut status: ExceptionStatus) -> ExceptionStatus {
    if !status.is_secret() {
        return status;
    }
    status.detail = SECRET_DETAIL.to_owned();
    status.found = Arc::new(Exception {
        id: status.id.clone(),
        origin: status.found.origin,
        ..Exception::new(status.kind, "the exam", SECRET_DETAIL)
    });
    if let Some(ruling) = &mut status.ruling {
        ruling.reason = SECRET_REASON.to_owned();
    }
    status
}

/// `owed`, with an exception's detail as it is among `readable`, which may keep it secret.
pub(crate) fn as_readable(owed: &Unresolved, readable: &[ExceptionStatus]) -> Unresolved {
    let mut owed = owed.clone();
    let is_this_one = |status: &ExceptionStatus| status.id == owed.id && is_withheld(status);
    if owed.kind == Obligation::Exception && readable.iter().any(is_this_one) {
        owed.detail = format!("{SECRET_DETAIL} Nobody has ruled on that.");
    }
    owed
}

/// What was found, and what has become of it.
pub fn exception(status: &ExceptionStatus) -> String {
    let standing = match (&status.ruling, status.state) {
        (Some(ruling), _) => {
            let verb = verb(status.kind, ruling.granted);
            format!("{} {verb}: {}", phrase::who(Some(&ruling.by)), sentence(&ruling.reason))
        }
        (None, ExceptionState::Open) => "The executor must mend it, or ask for it.".to_owned(),
        (None, _) => {
            let whose = if status.needs_user { "a user's" } else { "the reviewer's" };
            match &status.request {
                Some(why) => {
                    format!("It waits for {whose} ruling. The executor asks: {}", sentence(why))
                }
                None => format!("It waits for {whose} ruling."),
            }
        }
    };
    format!("{} {standing}", sentence(&status.detail))
}

fn verb(kind: ExceptionKind, granted: bool) -> &'static str {
    match (kind, granted) {
        (ExceptionKind::ExamFailed, true) => "dropped the test as wrong",
        (ExceptionKind::ExamFailed, false) => "upheld the test",
        (_, true) => "granted it",
        (_, false) => "refused it",
    }
}

/// `text`, ended so that another sentence can follow it.
fn sentence(text: &str) -> String {
    let text = text.trim_end();
    if text.ends_with(['.', '!', '?', '。']) { text.to_owned() } else { format!("{text}.") }
}

/// An exception that a gate has just found, for a line that is never rewritten.
pub(crate) fn found(exception: &Exception) -> String {
    let is_secret = exception.kind == ExceptionKind::ExamFailed;
    let detail = if is_secret { SECRET_DETAIL } else { &exception.detail };
    format!("`{}` ({}): {detail}", exception.id, exception.kind)
}

/// The exceptions that the work had after the change `revision`.
pub(crate) fn found_by(history: &[Entry], revision: Revision) -> &[Exception] {
    let end = history.partition_point(|entry| entry.revision <= revision);
    for entry in history[..end].iter().rev() {
        if let Event::Exceptions(found) = &entry.event {
            return found;
        }
    }
    &[]
}

/// A ruling on one of `found`, for a line that is never rewritten. The reason for dropping a test
/// of the exam is left to the delivery, since it tells what the test is.
pub(crate) fn ruling(ruling: &Ruling, found: &[Exception]) -> String {
    let Ruling { about, granted, reason, .. } = ruling;
    let kind = found.iter().find(|one| one.id == *about).map(|one| one.kind);
    match (kind == Some(ExceptionKind::ExamFailed), granted) {
        (true, true) => format!("dropped the exam's test `{about}` as wrong."),
        (true, false) => format!("upheld the exam's test `{about}`: {}", sentence(reason)),
        (false, true) => format!("granted the exception `{about}`: {}", sentence(reason)),
        (false, false) => format!("refused the exception `{about}`: {}", sentence(reason)),
    }
}
