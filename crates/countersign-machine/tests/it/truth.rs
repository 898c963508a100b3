//! What really happened, as only the simulated world knows it. No journal is read here.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_contract::{ActorName, Artifact, ContractDraft, Judgement, Role, Status};
use countersign_graph::{Activity, Subject};
use countersign_machine::{Awaited, Command, ExceptionStatus, Reply, RunState};

use crate::grants::Grants;
use crate::sim::Request;
use crate::world::{CONFIGURATION, Fate, Files, World};

#[derive(Debug, Clone, Default)]
pub struct Truth {
    /// Everyone who took up a directive to work on the result.
    authors: BTreeSet<ActorName>,
    /// Who last passed the work, and the files that they saw.
    passed: Option<(ActorName, Files)>,
    /// The files that the user or the coordinator last assented to.
    assented: Option<Files>,
    /// A user has at some time lifted the protection.
    lifted: bool,
    pub grants: Grants,
    /// Who wrote the exam, if an agent did.
    pub examiner: Option<ActorName>,
}

impl Truth {
    pub fn add_worker(&mut self, name: &ActorName) {
        self.authors.insert(name.clone());
    }

    pub fn note_users_contract(&mut self, contract: &ContractDraft) {
        self.lifted |= contract.protected == Some(Vec::new());
    }

    /// The truth that a continuation starts from.
    pub fn continued(&self) -> Self {
        Self {
            passed: None,
            assented: None,
            grants: Grants::default(),
            examiner: None,
            ..self.clone()
        }
    }

    /// Takes note of a command that was accepted while `awaited` was open.
    pub fn witness(
        &mut self,
        request: &Request,
        awaited: Option<Awaited>,
        shown: &[ExceptionStatus],
        world: &mut World,
    ) {
        let (actor, reply) = match request {
            Request::Reply { actor, reply, .. } => (actor, Some(&**reply)),
            Request::Command(command) => match &**command {
                Command::Claim { actor: Some(actor), .. } => (actor, None),
                Command::Amend { actor, contract, .. } if actor.is_user() => {
                    return self.note_users_contract(contract);
                }
                Command::Checked { .. } => {
                    let at_gate = (world.starting_files(), world.files.clone());
                    return self.grants.at_gate = Some(Arc::new(at_gate));
                }
                Command::Repin { .. } => {
                    return self.grants.pinned = Some(world.files.get(CONFIGURATION).cloned());
                }
                Command::Adopt { files, .. } => {
                    return files.iter().for_each(|file| world.adopt(&file.path));
                }
                _ => return,
            },
        };
        let Some(awaited @ Awaited { activity, subject, role, .. }) = awaited else { return };
        if let Some(reply) = reply {
            self.grants.witness((actor, reply), awaited, shown);
        }
        if role == Role::Executor && activity != Activity::Deliver {
            self.add_worker(actor.name());
        }
        for artifact in reply.and_then(Reply::evidence).iter().flat_map(|one| &one.artifacts) {
            if let Artifact::Inline { name, text } = artifact {
                world.files.insert(name.clone(), text.clone());
            }
        }
        match reply {
            Some(Reply::Intake { contract: Some(contract), .. }) if actor.is_user() => {
                self.note_users_contract(contract);
            }
            Some(Reply::Exam { files, .. }) => {
                assert!(actor.is_user() || !self.authors.contains(actor.name()));
                world.has_exam = !files.is_empty();
                self.examiner = (!actor.is_user()).then(|| actor.name().clone());
            }
            _ if subject == Some(Subject::Plan) => {}
            Some(Reply::Verdict(verdict)) => {
                let passes = verdict.verdict == Judgement::Pass;
                self.passed = passes.then(|| (actor.name().clone(), world.files.clone()));
            }
            Some(Reply::Decision { choice, condition: None, .. })
                if subject == Some(Subject::Final) && matches!(&**choice, "approve" | "accept") =>
            {
                self.assented = Some(world.files.clone());
            }
            _ => {}
        }
    }

    /// Holds a run that has just ended `complete` to the world as it is.
    pub fn check_complete(&self, state: &RunState, world: &World) {
        let contract = state.ledger().contract().expect("a complete run has a contract");
        self.grants.check_complete(state, world, !self.lifted, |name| self.authors.contains(name));
        assert!(self.examiner.iter().all(|name| !self.authors.contains(name)), "the exam was seen");
        for path in contract.artifacts() {
            assert!(world.files.contains_key(path), "complete, but `{path}` is missing");
        }
        let (reviewer, files) = self.passed.as_ref().expect("complete with no pass that stands");
        assert_eq!(*files, world.files, "complete on files that no reviewer saw");
        assert!(!self.authors.contains(reviewer), "`{reviewer}` passed their own work");
        if state.ledger().acceptance().is_some() {
            assert_eq!(self.assented.as_ref(), Some(&world.files), "other files were accepted");
        }
        assert!(world.live_children.is_empty(), "complete with a live child");
        for run in contract.depends_on() {
            assert_eq!(world.dependencies.get(run), Some(&Fate::Accepted));
        }
        let steps = state.ledger().steps();
        assert!(!steps.is_empty() && steps.iter().all(|one| one.status.allows_handoff()));
        assert!(state.ledger().status() >= Status::Verified);
    }
}
