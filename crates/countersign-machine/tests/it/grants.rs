//! Who really granted what. Content is taken from the world, and only ids from the directive.

use countersign_contract::{Actor, ActorName, ExceptionKind, ExceptionRuler, Risk};
use countersign_machine::{
    Awaited, Exception, ExceptionState, ExceptionStatus, Reply, RunState, Waiting,
};

use crate::suite::passes;
use crate::world::{CONFIGURATION, Files, SPEC, WORKFLOW, World};

/// Something that work may keep only with a grant.
#[derive(Debug, Clone, PartialEq)]
struct Departure {
    about: String,
    /// The kind and the check, for one that tests show. Any other is a changed file.
    shown_by: Option<(ExceptionKind, Option<String>)>,
    content: String,
}

impl Departure {
    fn of_file(path: &str, files: &Files) -> Self {
        Self { about: path.to_owned(), shown_by: None, content: format!("{:?}", files.get(path)) }
    }

    fn of_test(exception: &Exception) -> Self {
        let check = exception.check.as_ref().map(ToString::to_string);
        Self {
            about: exception.about.clone(),
            shown_by: Some((exception.kind, check)),
            content: format!("{:?}", exception.content),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Grants {
    /// The starting files and the work, as the latest gate found them.
    pub at_gate: Option<std::sync::Arc<(Files, Files)>>,
    given: Vec<(Departure, Actor)>,
    /// The configuration file as a user last pinned it.
    pub pinned: Option<Option<String>>,
    /// A ruling has said that the exam's test is right.
    pub exam_failure_stands: bool,
}

impl Grants {
    /// Takes note of the rulings in an accepted reply. `shown` were the work's exceptions then.
    pub fn witness(
        &mut self,
        (actor, reply): (&Actor, &Reply),
        awaited: Awaited,
        shown: &[ExceptionStatus],
    ) {
        for status in shown {
            let is_it = |name: &String| *name == status.id || *name == status.found.about;
            let granted = match reply {
                Reply::Verdict(verdict) => {
                    verdict.rulings.iter().find(|one| is_it(&one.about)).map(|one| one.granted)
                }
                Reply::Decision { choice, about, .. }
                    if awaited.waiting == Some(Waiting::Ruling)
                        && status.needs_user
                        && status.state == ExceptionState::Asked
                        && about.as_ref().is_none_or(is_it) =>
                {
                    Some(choice == Awaited::GRANT)
                }
                _ => None,
            };
            let (Some(granted), Some(at_gate)) = (granted, &self.at_gate) else { continue };
            let departure = match status.found.files.is_empty() {
                true => Departure::of_test(&status.found),
                false => Departure::of_file(&status.found.about, &at_gate.1),
            };
            if granted {
                self.given.push((departure, actor.clone()));
            } else {
                self.given.retain(|(given, _)| *given != departure);
                self.exam_failure_stands |= status.kind == ExceptionKind::ExamFailed;
            }
        }
    }

    /// Holds a run that has just ended `complete` to its final files: each way in which they depart
    /// from the start was granted, as it is, by someone who may.
    pub fn check_complete(
        &self,
        state: &RunState,
        world: &World,
        spec_is_protected: bool,
        is_author: impl Fn(&ActorName) -> bool,
    ) {
        let contract = state.ledger().contract().expect("a complete run has a contract");
        let only_users_rule =
            contract.risk() == Risk::Critical || state.config().exceptions == ExceptionRuler::User;
        let require = |departure: Departure, needs_user: bool| {
            let may = |by: &Actor| {
                by.is_user() || !(needs_user || only_users_rule || is_author(by.name()))
            };
            let is_granted = self.given.iter().any(|(given, by)| *given == departure && may(by));
            assert!(is_granted, "complete, but nobody who may has granted {departure:?}");
        };
        for check in contract.checks() {
            let name = check.as_str();
            if !world.has_folder || !state.config().checks[check].has_baseline() {
                let files = &world.files;
                assert!(
                    passes(name, files, &world.tests()),
                    "complete, but `{name}` fails: {files:?}"
                );
                continue;
            }
            let found = world.compare(name, &self.at_gate.as_ref().expect("it met a gate").0);
            assert_eq!(found.failing_anew, [""; 0], "complete with a new failure");
            for exception in &found.still_failing {
                require(Departure::of_test(exception), !world.has_results(name));
            }
            for exception in &found.changed {
                require(Departure::of_test(exception), false);
            }
        }
        if let Some(failure) = world.exam_failure().filter(|_| world.has_exam) {
            require(Departure::of_test(&failure), false);
        }
        if !world.has_folder {
            return;
        }
        let start = world.starting_files();
        let differs = |path: &str| start.get(path) != world.files.get(path);
        if spec_is_protected && start.contains_key(SPEC) && differs(SPEC) {
            require(Departure::of_file(SPEC, &world.files), true);
        }
        if differs(WORKFLOW) {
            require(Departure::of_file(WORKFLOW, &world.files), false);
        }
        let configuration = world.files.get(CONFIGURATION).cloned();
        if differs(CONFIGURATION) && self.pinned != Some(configuration) {
            require(Departure::of_file(CONFIGURATION, &world.files), false);
        }
    }
}
