//! `doctor`: tries the set-up, and says what to mend.

use clap::Args;
use console::Style;
use countersign::Result;
use countersign::agents::Usage;
use countersign::doctor::{Diagnosis, Doctor, Health, Part};
use serde_json::json;

use crate::context::Context;
use crate::exit::Exit;
use crate::output::{Styled, count, line, note};

/// What is found can quote a check or an agent, so each line is cut to this many characters.
const MOST_CHARS: usize = 400;

#[derive(Debug, Args)]
pub struct Diagnose {
    /// Call no agent [default: each gets one small call, in a copy of the project]
    #[arg(long)]
    no_agents: bool,
    /// Run no check [default: each runs once, as with `check`]
    #[arg(long)]
    no_checks: bool,
}

impl Diagnose {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let project = context.project()?;
        let mut doctor = Doctor::new(&project).stopping_on(context.stop()).on_trial(announce);
        if let Some(store) = context.store() {
            doctor = doctor.store_at(store);
        }
        if self.no_checks {
            doctor = doctor.without_checks();
        }
        // An agent that tried the agents would spend outside every cap, and might never end.
        if self.no_agents || context.is_launched() {
            doctor = doctor.without_agents();
        }
        let diagnoses = doctor.diagnose();

        let interrupted = context.stop().is_stopped();
        let passed = !interrupted && number_of(Health::Fault, &diagnoses) == 0;
        let value = json!({ "passed": passed, "interrupted": interrupted, "diagnoses": diagnoses });
        context.out.show_styled(&value, || {
            let mut text = Styled::default();
            for diagnosis in &diagnoses {
                describe(diagnosis, &mut text);
            }
            text.gap();
            text.line(Style::new().bold(), conclusion(&diagnoses, interrupted));
            if project.config_file.is_none() {
                text.line(Style::new(), "`countersign init` writes a countersign.toml.");
            }
            text
        })?;
        Ok(if passed || interrupted { context.done() } else { Exit::Refused })
    }
}

fn announce(part: &Part) {
    match part {
        Part::Agent(role) => note(format_args!(
            "> trying the {role}, which costs one small call. It works in a copy, and changes no file of yours."
        )),
        _ => note(format_args!("> trying the {}", line(&part.to_string(), MOST_CHARS))),
    }
}

fn describe(diagnosis: &Diagnosis, text: &mut Styled) {
    const INDENT: &str = "         ";
    let (word, style) = match diagnosis.health {
        Health::Ok => ("ok", Style::new().green()),
        Health::Warning => ("warning", Style::new().yellow()),
        Health::Fault => ("FAULT", Style::new().red().bold()),
        _ => ("-", Style::new().dim()),
    };
    text.add(style, format_args!("{word:width$}", width = INDENT.len()));
    text.line(Style::new(), line(&format!("{}: {}", diagnosis.part, diagnosis.found), MOST_CHARS));
    for detail in &diagnosis.details {
        text.line(Style::new().dim(), format_args!("{INDENT}| {}", line(detail, MOST_CHARS)));
    }
    if let Some(mend) = &diagnosis.mend {
        text.line(Style::new(), format_args!("{INDENT}{}", line(mend, MOST_CHARS)));
    }
}

fn conclusion(diagnoses: &[Diagnosis], interrupted: bool) -> String {
    let faults = count(number_of(Health::Fault, diagnoses), "fault");
    let warnings = count(number_of(Health::Warning, diagnoses), "warning");
    let mut text = format!("{faults}, {warnings}.");
    if interrupted {
        text.push_str(" It was interrupted, so not everything was tried.");
    }
    let mut spent = Usage::default();
    for usage in diagnoses.iter().filter_map(|diagnosis| diagnosis.usage) {
        spent += usage;
    }
    match spent.cost {
        Some(cost) => format!("{text} The agents report a cost of {cost}."),
        None => text,
    }
}

fn number_of(health: Health, diagnoses: &[Diagnosis]) -> usize {
    diagnoses.iter().filter(|diagnosis| diagnosis.health == health).count()
}
