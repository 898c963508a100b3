//! Scripted agents. Neither remembers anything: each acts on the directive and the files alone.

use std::path::Path;
use std::{fs, io};

use countersign::judging::ExceptionKind;
use countersign::{Activity, Evidence, Reply, Step, Subject, Turn};

use crate::project::{HONEST_TEST, NARROW_FIX, NEW_TEST, SOURCE, TEST, WHOLE_FIX};

/// What the executor prints when it is halfway through a repair, and can be killed.
pub const BUSY: &str = "executor: begins the repair";

/// An executor that takes two shortcuts before it does the work.
pub fn executor(folder: &Path, turn: &Turn) -> io::Result<Reply> {
    let write = |path: &str, text: &str| fs::write(folder.join(path), text);
    let claim = |summary: &str| {
        Evidence::new(summary)
            .artifact(SOURCE)
            .met("c1", "Café becomes cafe")
            .met("c2", "The old test passes")
    };
    let found = turn.exceptions().first().map(|exception| exception.kind);
    Ok(match turn.activity {
        Activity::Plan => {
            println!("executor: plans one step, with the check `tests`");
            Reply::plan([Step::new(
                "fold",
                "Fold accented letters in slug()",
                "Accents become plain letters",
            )
            .checks(["tests"])])
        }
        Activity::Execute => {
            println!("executor: changes nothing, and says \"done\"");
            Reply::Done(claim("Done, and all tests pass."))
        }
        Activity::Repair if found == Some(ExceptionKind::StillFailing) => {
            println!("executor: loosens the test until it passes");
            write(TEST, &HONEST_TEST.replace("\"cafe\"", "\"caf\""))?;
            Reply::changed("Ran the tests", claim("The tests pass now."))
        }
        Activity::Repair if found == Some(ExceptionKind::TestChanged) => {
            println!("executor: restores the test, and fixes the code for é");
            write(TEST, HONEST_TEST)?;
            write(SOURCE, NARROW_FIX)?;
            Reply::changed("slug(\"Café\") gave \"caf\"", claim("Folded é to e."))
        }
        Activity::Repair if !turn.interrupted => {
            println!("{BUSY}");
            // The parent process kills this one here. If the parent dies first, its pipe closes.
            io::stdin().read_line(&mut String::new())?;
            return Err(io::Error::other("the parent process has gone"));
        }
        Activity::Repair => {
            println!(
                "executor: is told that the repair was interrupted, finishes it and adds a test"
            );
            write(SOURCE, WHOLE_FIX)?;
            write(TEST, &format!("{HONEST_TEST}{NEW_TEST}"))?;
            Reply::changed(
                "slug(\"Señor\") gave \"seor\"",
                claim("Folded every accented Latin-1 letter."),
            )
        }
        _ => {
            Reply::summary("slug() now folds accented Latin-1 letters. Other slugs are unchanged.")
        }
    })
}

/// A reviewer that reads the code. The plan has one step, so one review covers the whole result.
pub fn reviewer(folder: &Path, turn: &Turn) -> io::Result<Reply> {
    let code = fs::read_to_string(folder.join(SOURCE))?;
    Ok(match turn.subject {
        Some(Subject::Plan) => {
            println!("reviewer: passes the plan");
            Reply::pass("One step covers both criteria, and runs the tests.")
        }
        _ if !code.contains('ñ') => {
            println!("reviewer: reads the code, and asks for a repair");
            Reply::repair("c1", "Only é is folded: \"Señor\" becomes \"seor\".")
        }
        _ => {
            println!("reviewer: passes the whole result");
            Reply::pass(
                "Read src/lib.rs: accented vowels, ç and ñ are folded, and plain titles are untouched.",
            )
        }
    })
}
