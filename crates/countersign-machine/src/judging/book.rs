//! What the ledger knows of baselines, the exam, exceptions and rulings.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Actor, ActorName, CheckName, ExceptionKind, ExceptionRequest, ExceptionRuler, Risk, Ruling,
    words,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::requests::covers;
use super::{Baseline, Exam, Exception, ExceptionOrigin, TestReport};
use crate::{Config, Entry, Event, FilesVersion, HandInSource, Ledger, Recorded};

words! {
    /// How far an exception has come.
    #[non_exhaustive]
    pub enum ExceptionState {
        /// The executor must mend it, or ask for it.
        Open = "open",
        /// It waits for a ruling.
        Asked = "asked",
        /// The work may keep it.
        Granted = "granted",
    }
}

/// An exception that the work has, and what has become of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ExceptionStatus {
    /// What a request or a ruling names it by.
    pub id: String,
    /// What kind.
    pub kind: ExceptionKind,
    /// What was found.
    pub detail: String,
    /// How far it has come.
    pub state: ExceptionState,
    /// Whether only a user can grant it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_user: bool,
    /// Why the executor asks for it, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The grant that holds, or the refusal that the executor must answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruling: Option<RulingGiven>,
    /// All that the record has of it.
    #[serde(skip)]
    pub found: Arc<Exception>,
}

/// A ruling, and who gave it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RulingGiven {
    /// Whether the work may keep the exception.
    pub granted: bool,
    /// Why.
    pub reason: String,
    /// Who ruled.
    pub by: Actor,
}

/// An exception as it was last found.
#[derive(Debug, Clone, PartialEq)]
struct Known {
    exception: Arc<Exception>,
    /// The latest gate found it.
    is_current: bool,
    /// The reason of a request that named it by its id.
    request: Option<String>,
    /// The latest ruling on it as it now is.
    ruling: Option<RulingGiven>,
}

/// The ledger's part that is about tests and exceptions.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Book {
    pub baselines: BTreeMap<CheckName, Recorded<Baseline>>,
    pub report: Option<Arc<TestReport>>,
    pub exam: Option<Recorded<Exam>>,
    /// Every exception that a gate has found, in the order of their ids.
    known: Vec<Known>,
    /// The reasons of the requests that named a test or a path, by that name.
    requests: BTreeMap<String, String>,
    /// The exceptions that the children which landed items were granted.
    grants_to_items: Vec<crate::ItemGrant>,
    /// The gate is otherwise clear, and waits for a user's ruling.
    pub awaits_ruling: bool,
    /// An executor has taken a directive of this run, so it is too late to prepare for one.
    pub work_has_begun: bool,
    /// The files when a user last pinned the configuration.
    pub pinned_at: FilesVersion,
    /// What stood when the run ended, or when its evidence was last renewed.
    delivered: Option<(Vec<ExceptionStatus>, Option<Arc<TestReport>>)>,
}

/// What decides, at some moment, whether a grant holds.
#[derive(Clone, Copy)]
pub(crate) struct Bench<'a> {
    only_users_rule: bool,
    /// The run has ended, so there is no executor to ask for anything.
    has_no_executor: bool,
    authors: &'a [ActorName],
}

impl Book {
    /// Records a fact about tests or exceptions. Any other event changes nothing here.
    pub fn record(&mut self, entry: &Entry) {
        match &entry.event {
            Event::Baseline(baseline) => {
                self.baselines.insert(baseline.check.clone(), entry.recorded(baseline));
            }
            Event::Exam(exam) => self.exam = Some(entry.recorded(exam)),
            Event::Judged(report) => self.report = Some(report.clone()),
            Event::Exceptions(found) => self.replace_current(found),
            Event::RulingAwaited => self.awaits_ruling = true,
            Event::Ruled(rulings) => self.rule(rulings, entry),
            Event::Verdict(record) => self.rule(&record.verdict.rulings, entry),
            Event::Evidence(hand_in) => {
                self.work_has_begun = true;
                if hand_in.source == HandInSource::Executor {
                    self.ask(&hand_in.evidence.exceptions);
                }
            }
            Event::Item(record) => self.take_over_grants(record),
            // The starting point has moved, so what was known of it no longer holds.
            Event::Adopted(_) | Event::Handover(_) => {
                self.baselines.clear();
                self.awaits_ruling = false;
            }
            Event::Repinned { .. } => {
                self.pinned_at = entry.files.1;
                self.awaits_ruling = false;
            }
            _ => {}
        }
    }

    /// Lets go of what was delivered, since the run has an executor again.
    pub fn take_back_delivery(&mut self) {
        self.delivered = None;
    }

    /// A grant to a child holds for the same content in its parent. For any other it is a request, so
    /// that the parent needs no call just to ask again.
    fn take_over_grants(&mut self, item: &crate::ItemRecord) {
        for grant in item.grants() {
            let (step, by, exception) = (&item.step, grant.by.name(), &grant.exception);
            let reason = format!("`{by}` granted it to the item `{step}`: {}", grant.reason);
            for name in exception.files.keys().chain(&exception.paths).chain([&exception.about]) {
                self.requests.insert(name.clone(), reason.clone());
            }
            self.grants_to_items.push(grant.clone());
        }
    }

    fn grant_to_an_item(&self, exception: &Exception) -> Option<RulingGiven> {
        let grant =
            self.grants_to_items.iter().rfind(|it| it.exception.has_content_of(exception))?;
        Some(RulingGiven { granted: true, reason: grant.reason.clone(), by: grant.by.clone() })
    }

    fn replace_current(&mut self, found: &[Exception]) {
        for known in &mut self.known {
            known.is_current = false;
        }
        for exception in found {
            let new = Known {
                exception: Arc::new(exception.clone()),
                is_current: true,
                request: None,
                ruling: None,
            };
            match self.known.iter_mut().find(|known| known.exception.id == exception.id) {
                Some(known) => {
                    let is_same = known.exception.has_content_of(exception);
                    let ruling = known.ruling.take().filter(|_| is_same);
                    *known = Known { request: known.request.take(), ruling, ..new };
                }
                None => self.known.push(new),
            }
        }
    }

    fn ask(&mut self, requests: &[ExceptionRequest]) {
        for ExceptionRequest { about, reason, .. } in requests {
            match self.known.iter_mut().find(|known| known.exception.id == *about) {
                Some(known) => {
                    known.request = Some(reason.clone());
                    // The checks may go on to find that the same files change a test.
                    for path in known.exception.files.keys() {
                        self.requests.insert(path.clone(), reason.clone());
                    }
                }
                None => {
                    self.requests.insert(about.clone(), reason.clone());
                }
            }
        }
        // A new request reopens a refusal, and leaves a grant as it is.
        for known in &mut self.known {
            if requests.iter().any(|request| covers(&request.about, &known.exception)) {
                known.ruling.take_if(|ruling| !ruling.granted);
            }
        }
    }

    fn rule(&mut self, rulings: &[Ruling], entry: &Entry) {
        self.awaits_ruling = false;
        let Some(by) = &entry.by else { return };
        for Ruling { about, granted, reason, .. } in rulings {
            let Some(known) = self.known.iter_mut().find(|known| known.exception.id == *about)
            else {
                continue;
            };
            known.ruling =
                Some(RulingGiven { granted: *granted, reason: reason.clone(), by: by.clone() });
            if !granted {
                known.request = None;
            }
        }
    }

    /// Gives each exception the id that its subject had before, or the next free one.
    pub fn number(&self, exceptions: &mut [Exception]) {
        let mut count = self.known.len();
        for exception in exceptions {
            let earlier = self.known.iter().find(|known| known.exception.has_subject_of(exception));
            exception.id = match earlier {
                Some(known) => known.exception.id.clone(),
                None => {
                    count += 1;
                    format!("x{count}")
                }
            };
        }
    }

    /// Whether a gate has ever given out this id.
    pub fn knows(&self, id: &str) -> bool {
        self.known.iter().any(|known| known.exception.id == id)
    }

    /// The exceptions that the latest gate found.
    pub fn current(&self) -> impl Iterator<Item = &Arc<Exception>> {
        self.known.iter().filter(|known| known.is_current).map(|known| &known.exception)
    }

    /// What has become of `exception`, which a gate may only just have found.
    pub fn status_of(&self, exception: Arc<Exception>, bench: Bench<'_>) -> ExceptionStatus {
        let known = self.known.iter().find(|known| known.exception.has_subject_of(&exception));
        let needs_user = exception.only_a_user || bench.only_users_rule;
        let holds = |ruling: &RulingGiven| {
            let is_independent = !needs_user && !bench.authors.contains(ruling.by.name());
            !ruling.granted || ruling.by.is_user() || is_independent
        };
        let ruling = known
            .filter(|known| known.exception.has_content_of(&exception))
            .and_then(|known| known.ruling.clone())
            .or_else(|| self.grant_to_an_item(&exception))
            .filter(holds);
        let by_name = || self.requests.iter().find(|(about, _)| covers(about, &exception));
        let request = match &ruling {
            Some(ruling) if !ruling.granted => None,
            _ => known.and_then(|known| known.request.as_ref()).or_else(|| Some(by_name()?.1)),
        };
        let needs_no_request = exception.origin != ExceptionOrigin::Work || bench.has_no_executor;
        let state = match &ruling {
            Some(ruling) if ruling.granted => ExceptionState::Granted,
            Some(_) if !bench.has_no_executor => ExceptionState::Open,
            _ if request.is_some() || needs_no_request => ExceptionState::Asked,
            _ => ExceptionState::Open,
        };
        ExceptionStatus {
            id: exception.id.clone(),
            kind: exception.kind,
            detail: exception.detail.clone(),
            state,
            needs_user,
            request: request.cloned(),
            ruling,
            found: exception,
        }
    }
}

impl Ledger {
    pub(crate) fn bench(&self, config: &Config) -> Bench<'_> {
        let is_critical = self.contract().is_some_and(|contract| contract.risk() == Risk::Critical);
        Bench {
            only_users_rule: is_critical || config.exceptions == ExceptionRuler::User,
            has_no_executor: self.judging.delivered.is_some(),
            authors: &self.result_authors,
        }
    }

    /// The exceptions that the latest gate found, which may be a recheck's.
    pub(crate) fn current_exceptions(&self, config: &Config) -> Vec<ExceptionStatus> {
        let status = |one: &Arc<Exception>| self.judging.status_of(one.clone(), self.bench(config));
        self.judging.current().map(status).collect()
    }

    /// Fixes what the delivery says of tests and exceptions, so that a recheck that fails cannot change it.
    pub(crate) fn deliver_judging(&mut self, config: &Config) {
        self.judging.delivered =
            Some((self.current_exceptions(config), self.judging.report.clone()));
    }

    pub(crate) fn exceptions(&self, config: &Config) -> Vec<ExceptionStatus> {
        match &self.judging.delivered {
            Some((exceptions, _)) => exceptions.clone(),
            None => self.current_exceptions(config),
        }
    }

    /// Each check's run on the starting files, where there is one that still holds.
    pub fn baselines(&self) -> &BTreeMap<CheckName, Recorded<Baseline>> {
        &self.judging.baselines
    }

    /// How the work compared with the starting point at the latest gate, or as it was delivered.
    pub fn test_report(&self) -> Option<&Arc<TestReport>> {
        match &self.judging.delivered {
            Some((_, report)) => report.as_ref(),
            None => self.judging.report.as_ref(),
        }
    }

    /// The run's exam, if it has one.
    pub fn exam(&self) -> Option<&Recorded<Exam>> {
        self.judging.exam.as_ref()
    }
}
