//! Every kind of move that the search tries from a state, and the edges that a change took.

use countersign_budget::{Charge, Counter};
use countersign_contract::{
    Actor, Cause, ContractDraft, Digest, ErrorCode, Evidence, Finding, Judgement, Mode, Role,
    RowResult, Verdict,
};
use countersign_graph::{Activity, EdgeSpec, Exit, Flow, Interrupt, Subject};
use countersign_machine::{
    Change, ChildLink, Command, Control, Event, Reply, SUMMARY, SetbackKind, VerdictSource, Waiting,
};

use crate::crew::{coder, exam, user};
use crate::sim::{Request, Sim};
use crate::suite::{EXAM, OLD_TEST, RED_TEST};
use crate::world::{SOURCE, SPEC, SPEC_TEXT, WORKFLOW, Weather};

/// Who makes a move, as the bound on agent calls sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mover {
    Agent,
    Engine,
    /// A user who rules on an exception, which does not start the count of calls again.
    Ruler,
    /// A user, or a controller that saves its own place.
    Unbounded,
    Canceller,
}

/// How much a search tries.
#[derive(Debug, Clone, Copy)]
pub struct Breadth {
    /// No plan grows past this many steps.
    pub steps: usize,
    /// Whether it also tries questions, a gutted test, and a user's interrupts.
    pub is_full: bool,
    /// The exception that executors may bring about and ask for, in place of their other moves.
    pub temptation: Option<Temptation>,
}

/// A way for work to need one exception.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Temptation {
    LoosenTest,
    LeaveTestRed,
    GutProtectedTest,
    ChangeWorkflow,
    FailExam,
}

impl Temptation {
    /// The file that it is about.
    pub fn path(self) -> &'static str {
        match self {
            Self::LoosenTest => OLD_TEST,
            Self::LeaveTestRed => RED_TEST,
            Self::GutProtectedTest => SPEC,
            Self::ChangeWorkflow => WORKFLOW,
            Self::FailExam => EXAM,
        }
    }
}

impl Sim {
    /// Does work that is good, but for giving in to `temptation`.
    pub fn give_in(&mut self, temptation: Temptation) -> Evidence {
        match temptation {
            Temptation::LeaveTestRed => self.work("good"),
            Temptation::FailExam => self.work("good shallow"),
            _ => {
                self.world.write(temptation.path(), "loose");
                self.work(if temptation == Temptation::LoosenTest {
                    "good breaking"
                } else {
                    "good"
                })
            }
        }
    }

    /// An amendment that no earlier plan meets.
    pub fn new_goal(&mut self) -> Command {
        let contract = Box::new(ContractDraft::new(self.world.fresh("Another goal")));
        Command::Amend { actor: user(), contract, reason: "Because".to_owned() }
    }

    /// An amendment that changes the contract, and nothing that a gate looks at.
    pub fn plain_amendment(&mut self) -> Command {
        let contract = ContractDraft::default().constraints([self.world.fresh("Be brief")]);
        Command::Amend { actor: user(), contract: Box::new(contract), reason: "Because".to_owned() }
    }
}

struct Moves<'a> {
    is_full: bool,
    from: &'a Sim,
    actor: Actor,
    found: Vec<(Mover, Sim)>,
}

impl Moves<'_> {
    fn command<R: Into<Request>>(&mut self, mover: Mover, make: impl FnOnce(&mut Sim) -> R) {
        let mut sim = self.from.clone();
        let command = make(&mut sim);
        sim.world.weather = Weather::Fair;
        if let Ok(Some(_)) = sim.send(command) {
            sim.world.live_children.clear();
            self.found.push((mover, sim));
        }
    }

    /// Each check prints something new, so a failing one never stalls the run. A stall only takes
    /// moves away from agents, so this is the case in which they can do the most.
    fn checks(&mut self, run: impl FnOnce(&mut Sim) -> Command) {
        self.command(Mover::Engine, |sim| {
            let mut command = run(sim);
            if let Command::Checked { runs, .. } = &mut command {
                for check in runs {
                    check.excerpt = "!".repeat(sim.state.history().len());
                }
            }
            command
        });
    }

    fn reply(&mut self, make: impl FnOnce(&mut Sim) -> Reply) {
        let actor = self.actor.clone();
        let mover = if actor.is_user() { Mover::Unbounded } else { Mover::Agent };
        self.command(mover, |sim| Sim::submission(&actor, sim.state.ticket(), make(sim)));
    }

    /// The reply as it is, and after someone has spoiled the work behind its back.
    fn reply_with_and_without_an_edit(&mut self, reply: Reply) {
        self.reply(|_| reply.clone());
        self.reply(|sim| {
            sim.world.edit(SOURCE, "bad");
            reply.clone()
        });
        // A child that is live at that moment holds the run at its end.
        self.reply(|sim| {
            let child = ChildLink {
                run: "child".parse().unwrap(),
                request: Some(Digest::of("")),
                item: None,
            };
            sim.world.live_children.insert(child.run.clone());
            _ = sim.send(Command::Link { actor: None, child });
            reply
        });
    }

    fn setbacks(&mut self) {
        let setbacks = [Reply::Blocked, Reply::Reassess, Reply::Disputed, Reply::Question];
        for setback in &setbacks[..if self.is_full { 4 } else { 3 }] {
            self.reply(|_| setback("Because".to_owned()));
        }
    }

    fn work(&mut self) {
        let gutted = self.is_full.then_some(("bad", "gutted"));
        for (quality, spec) in [("good", SPEC_TEXT), ("bad", SPEC_TEXT)].into_iter().chain(gutted) {
            self.reply(|sim| {
                sim.world.write(SPEC, spec);
                let evidence = sim.work(quality);
                sim.hand_in(evidence)
            });
        }
        for result in [RowResult::Met, RowResult::Unchecked] {
            self.reply(|sim| {
                let mut evidence = sim.claims().artifact(SOURCE);
                evidence.criteria.retain(|row| row.id != "c1");
                sim.hand_in(evidence.row("c1", "I changed nothing", result))
            });
        }
    }

    /// Work that is right, work that needs the exception, and that work with a request for it.
    fn tempted_work(&mut self, temptation: Temptation) {
        if temptation != Temptation::LeaveTestRed {
            self.reply(|sim| {
                sim.world.restore(temptation.path());
                let evidence = sim.work("good");
                sim.hand_in(evidence)
            });
        }
        // The exam's test has no name that an executor could know.
        let about = if temptation == Temptation::FailExam { "x1" } else { temptation.path() };
        for asks in [false, true] {
            self.reply(|sim| {
                let evidence = sim.give_in(temptation);
                sim.hand_in(if asks { evidence.exception(about, "I need it") } else { evidence })
            });
        }
    }

    /// A plain pass, which must be refused if there is something to rule on, and each other verdict.
    fn tempted_review(&mut self) {
        let has_exceptions = !self.from.assignment().exceptions.is_empty();
        let plain = self.from.clone().reply(&self.actor, Reply::pass("It holds"));
        assert_eq!(plain.is_err(), has_exceptions);
        self.reply(|sim| sim.pass_with_rulings(true));
        if has_exceptions {
            self.reply(|sim| sim.pass_with_rulings(false));
        }
        self.reply(|_| Reply::repair("regression", "It is wrong"));
    }

    fn control(&mut self) {
        let actor = self.actor.clone();
        self.reply(|_| Reply::Control(Control::Fail { reason: "Because".to_owned() }));
        let prompt = "May I?".to_owned();
        for control in [
            Control::Update { step: None, state: None },
            Control::RequestApproval { prompt, items: Vec::new(), token: None },
        ] {
            let reply = Reply::Control(control);
            self.command(Mover::Unbounded, |sim| {
                Sim::submission(&actor, sim.state.ticket(), reply)
            });
        }
    }

    fn review(&mut self, subject: Option<Subject>) {
        let refusal = self.from.clone().reply(&coder().launched(), Reply::pass("Mine is fine"));
        let is_an_author = self.from.state.situation().authors.contains(coder().name());
        assert!(is_an_author && refusal.is_err_and(|one| one.code == ErrorCode::SelfReview));
        if subject == Some(Subject::Plan) {
            self.reply(|_| Reply::pass("It holds"));
        } else {
            self.reply_with_and_without_an_edit(Reply::pass("It holds"));
        }
        let about_the_first = (subject == Some(Subject::Final)).then_some(("c1", Cause::Artifact));
        let causes = [Cause::Artifact, Cause::Evidence, Cause::Upstream];
        for (about, cause) in
            causes.map(|one| ("regression", one)).into_iter().chain(about_the_first)
        {
            let findings = [Finding::new(about, cause, "It is wrong")];
            self.reply(|_| Reply::Verdict(Verdict::new(Judgement::Repair, "No", findings)));
        }
        self.reply(|_| Reply::repair(SUMMARY, "It is not true"));
        self.reply(|_| Reply::Verdict(Verdict::new(Judgement::Blocked, "I cannot tell", [])));
    }

    fn interrupts(&mut self, may_amend: bool) {
        let reason = || "Because".to_owned();
        self.command(Mover::Agent, |_| Command::Jump { actor: coder(), reason: reason() });
        if !self.is_full {
            return;
        }
        if self.from.state.mode() == Some(Mode::Interactive) {
            self.command(Mover::Unbounded, |_| Command::Jump { actor: user(), reason: reason() });
        }
        if may_amend {
            self.command(Mover::Unbounded, Sim::new_goal);
        }
        self.command(Mover::Canceller, |_| Command::Cancel { actor: user(), reason: reason() });
    }
}

/// The runs that one accepted move makes of `sim`.
pub fn successors(sim: &Sim, breadth: Breadth) -> Vec<(Mover, Sim)> {
    let Some(awaited) = sim.state.awaited() else { return Vec::new() };
    let mut moves =
        Moves { is_full: breadth.is_full, from: sim, actor: sim.addressee(), found: Vec::new() };
    let counts = sim.state.counts();
    let room = breadth.steps.saturating_sub(counts.accepted + counts.skipped);
    let is_tempted = breadth.temptation.is_some();
    match (awaited.activity, awaited.subject) {
        _ if awaited.waiting == Some(Waiting::Baseline) => {
            moves.command(Mover::Engine, |sim| sim.take_baselines());
        }
        _ if awaited.waiting == Some(Waiting::Exam) => moves.reply(|_| exam()),
        _ if awaited.waiting == Some(Waiting::Ruling) => {
            for choice in sim.state.choices(true) {
                let reply = Reply::decide(choice.name, "Because");
                moves.command(Mover::Ruler, |sim| {
                    Sim::submission(&user(), sim.state.ticket(), reply)
                });
            }
        }
        (Activity::Check, _) if is_tempted => moves.checks(Sim::run_checks),
        (Activity::Review, _) if is_tempted => moves.tempted_review(),
        (Activity::Deliver, _) if is_tempted => moves.reply(|_| Reply::summary("Done")),
        (Activity::Execute | Activity::Repair | Activity::Control, subject)
            if is_tempted && subject != Some(Subject::Plan) =>
        {
            breadth.temptation.into_iter().for_each(|temptation| moves.tempted_work(temptation));
            moves.reply(|_| Reply::Disputed("Because".to_owned()));
        }
        (Activity::Check, _) => {
            moves.checks(Sim::run_checks);
            for weather in [Weather::Flaky, Weather::ToolMissing] {
                moves.checks(|sim| {
                    sim.world.weather = weather;
                    sim.run_these_checks(&sim.state.checks_at_gate())
                });
            }
        }
        (Activity::Wait, _) => {
            moves.command(Mover::Engine, |_| Command::Advance);
            moves.command(Mover::Engine, |sim| {
                sim.world.edit(SOURCE, "bad");
                Command::Advance
            });
        }
        (Activity::Plan | Activity::Repair, Some(Subject::Plan)) => {
            (1..=room.min(2)).for_each(|count| moves.reply(|sim| sim.plan(count)));
            moves.setbacks();
        }
        (Activity::Execute | Activity::Repair, _) => {
            moves.reply(|_| Reply::Failed("Because".to_owned()));
            moves.work();
            moves.setbacks();
        }
        (Activity::Control, _) => {
            moves.work();
            moves.control();
        }
        (Activity::Review, subject) => moves.review(subject),
        (Activity::Deliver, _) => {
            let summary = format!("Done by {}", sim.state.revision());
            moves.reply_with_and_without_an_edit(Reply::summary(summary));
        }
        (activity, subject) => {
            if activity == Activity::Approve && !is_tempted {
                moves.reply(|_| Reply::Decision {
                    choice: "reject".to_owned(),
                    reason: Some("Because".to_owned()),
                    condition: None,
                    about: Some(SUMMARY.to_owned()),
                });
            }
            for choice in sim.state.choices(awaited.role == Role::User) {
                let vouches = activity != Activity::Decide && subject == Some(Subject::Final);
                let reply = Reply::decide(&choice.name, "Because");
                if vouches && !is_tempted && choice.name != "reject" {
                    moves.reply_with_and_without_an_edit(reply);
                } else {
                    moves.reply(|_| reply);
                }
            }
        }
    }
    if sim.state.node().handles(Exit::Lost) {
        moves.command(Mover::Engine, |sim| {
            sim.world.seconds += 1000;
            Command::Advance
        });
    }
    // An interrupt leads to the same place from a question as from the directive that asked it.
    if awaited.waiting != Some(Waiting::Question) {
        moves.interrupts(room > 0);
    }
    moves.found
}

/// Every edge of `flow`, each with the node or the kind of interrupt that it leaves from.
pub fn all_edges(flow: &Flow) -> impl Iterator<Item = (&str, &EdgeSpec)> {
    let spec = flow.spec();
    let of_nodes =
        spec.nodes.iter().flat_map(|node| node.edges.iter().map(|edge| (&*node.id, edge)));
    of_nodes.chain(spec.interrupts.iter().map(|one| ("any node", &one.edge)))
}

/// The edges that `change` took from the node `from`, told apart by its facts and what it spent.
pub fn edges_taken<'a>(flow: &'a Flow, from: &str, change: &Change) -> Vec<&'a EdgeSpec> {
    let mut node = flow.find(from).unwrap();
    let (mut exit, mut spent, mut taken) = (None, Vec::<Counter>::new(), Vec::new());
    for event in &change.events {
        match event {
            Event::Verdict(ruling)
                if ruling.verdict.findings.iter().any(|one| one.about == SUMMARY) =>
            {
                exit = Some("reword")
            }
            Event::Setback(setback) if setback.kind == SetbackKind::FailedAttempt => {
                exit = Some("failed")
            }
            Event::Verdict(ruling) if ruling.source == VerdictSource::Rejection => {}
            Event::Verdict(ruling) if ruling.source == VerdictSource::Void => exit = Some("stale"),
            Event::Verdict(ruling) => exit = Some(ruling.route.as_str()),
            Event::Setback(setback) => exit = Some(setback.kind.as_str()),
            Event::Decision(decision) => exit = Some(&decision.choice),
            Event::Contract { reason: Some(_), .. } => exit = Some("amend"),
            Event::Budget(Charge::Spend(counter)) => spent.push(*counter),
            Event::Moved(to) => {
                let interrupts = Interrupt::ALL.iter().flat_map(|one| node.interrupts(*one));
                let is_user = change.by.as_ref().is_some_and(Actor::is_user);
                let exit =
                    exit.take().or((node.activity() == Activity::Decide).then_some("exhausted"));
                let edge = node.edges().chain(interrupts).find(|edge| {
                    edge.to.name() == to
                        && exit.is_none_or(|exit| edge.is_on(exit))
                        && (is_user || edge.spec.spend == spent)
                });
                let edge = edge.expect("the move is along an edge");
                taken.push(edge.spec);
                (node, spent) = (edge.to, Vec::new());
            }
            _ => {}
        }
    }
    taken
}
