//! `check`: the checks now, with no run, and a branch judged by its base's tests.

mod text;

use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use countersign::checks::{CheckOptions, Stage};
use countersign::detect::{self, Trial};
use countersign::store::MemoryStore;
use countersign::{Engine, Result};

use crate::context::Context;
use crate::exit::Exit;
use crate::output::{line, note};
use crate::spinner;

#[derive(Debug, Args)]
pub struct Check {
    /// Also judge this branch by the tests as they are where it left REF, such as main
    #[arg(long, value_name = "REF", value_parser = NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// Test with this line for the shell, in place of the configured checks
    #[arg(long, value_name = "LINE", value_parser = NonEmptyStringValueParser::new())]
    command: Option<String>,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let builder = Engine::builder().project(&project);
        let engine = builder.store(MemoryStore::new()).build()?;
        let base = line(self.base.as_deref().unwrap_or_default(), 40);

        let bar = spinner::new("{spinner} {elapsed:>3} {wide_msg}");
        let mut options = CheckOptions::new()
            .guess_with(|files| {
                let mut detection = detect::in_files(files, &project.work_folder);
                detection.settle_linters(|_| Trial::NotTried);
                detect::configuration(&detection)
            })
            .stopping_on(context.stop())
            .on_stage(|check, stage| {
                let doing = line(&format!("{check}: {}", doing(stage, &base)), 200);
                if bar.is_hidden() {
                    note(format_args!("> {doing}"));
                } else {
                    bar.reset_elapsed();
                    bar.set_message(doing);
                    bar.enable_steady_tick(Duration::from_millis(120));
                }
            });
        if let Some(base) = self.base {
            options = options.base(base);
        }
        if let Some(command) = self.command {
            options = options.command(command);
        }
        let checkup = engine.check(&options);
        bar.finish_and_clear();

        let Some(checkup) = checkup? else {
            context
                .out
                .show(&serde_json::json!({ "passed": false, "interrupted": true }), || {
                    "Interrupted, so nothing was judged.".to_owned()
                })?;
            return Ok(Exit::Interrupted);
        };
        context.out.show_styled(&checkup, || text::describe(&checkup))?;
        Ok(if checkup.passed { Exit::Done } else { Exit::Refused })
    }
}

pub fn doing(stage: Stage, base: &str) -> String {
    match stage {
        Stage::Baseline => format!("running on {base}, in a copy"),
        Stage::Replay => format!("running {base}'s tests on the new code"),
        Stage::Control => "seeing whether the copy is at fault".to_owned(),
        Stage::OldCode => format!("running the new tests on {base}'s code"),
        _ => "running on the files as they are".to_owned(),
    }
}
