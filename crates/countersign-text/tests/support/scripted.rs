//! A run that scripted agents drive through the machine, with files in a map and a clock that ticks.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_contract::{
    Actor, ContractDraft, Digest, Limits, Mode, Period, Problems, Refusal, Role, Timestamp,
};
use countersign_diff::{FileKind, FileState, Unavailable};
use countersign_graph::{Activity, Flow};
use countersign_machine::{
    Admission, Baseline, ChangedFile, CheckRecord, Command, Config, Exam, Exception, FileChange,
    FilesSeen, Fingerprint, Judged, Observed, PathSeen, Pins, Reply, RunState, Start, Submission,
    TestReport, Waiting,
};
use countersign_text::{Directive, FileContents, Storage, View, pages};
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};

pub const WORK_FOLDER: &str = "/home/ada/slugs";

pub struct Setup {
    pub flow: Flow,
    pub contract: Value,
    pub config: Value,
    pub mode: Option<Mode>,
    pub in_memory: bool,
    /// What each check shows on the starting files. With `None`, the run waits for its baselines.
    pub baseline: Option<Value>,
    pub asks_examiner: bool,
}

impl Setup {
    pub fn new(flow: Flow) -> Self {
        Self {
            flow,
            contract: json!({
                "goal": "Slugs keep accented letters readable",
                "criteria": ["Café becomes cafe", { "id": "compat", "text": "Existing slugs stay the same" }],
                "constraints": ["Add no dependency"],
                "scope": ["src/**", "docs/**"],
                "protected": ["tests/**"],
            }),
            config: json!({ "checks": { "tests": { "run": "cargo test" } } }),
            mode: Some(Mode::Autonomous),
            in_memory: false,
            baseline: Some(json!({ "outcome": "passed", "counts": { "passed": 11 } })),
            asks_examiner: false,
        }
    }

    pub fn interactive(self) -> Self {
        Self { mode: Some(Mode::Interactive), ..self }
    }

    pub fn contract(self, contract: Value) -> Self {
        Self { contract, ..self }
    }

    pub fn in_memory(self) -> Self {
        Self { in_memory: true, config: json!({}), ..self }
    }

    pub fn start(self) -> Scripted {
        self.start_from(None)
    }

    pub fn start_from(self, from: Option<&RunState>) -> Scripted {
        let run = "slugs-20261231-1147";
        let pins = Pins {
            format: countersign_machine::RecordFormat::CURRENT,
            run: run.parse().unwrap(),
            flow: self.flow,
            config: Arc::new(serde_json::from_value::<Config>(self.config).unwrap()),
            work_folder: (!self.in_memory).then(|| WORK_FOLDER.into()),
            starting_files: None,
            start_notes: Default::default(),
            asks_examiner: self.asks_examiner,
            owner: None,
            controller: None,
            parent: None,
            draft: None,
            jobs: None,
            plan_details: Default::default(),
        };
        let start = Start {
            pins,
            by: None,
            contract: serde_json::from_value(self.contract).unwrap(),
            mode: self.mode,
            parent_mode: None,
            plan: None,
            from,
            exam: None,
            job_claim: Period::seconds(3600),
        };
        let now: Timestamp = "2026-12-31T11:47:00Z".parse().unwrap();
        let (state, _) = RunState::start(start, &Observed::at(now)).unwrap();
        let folder = Storage::Folder {
            workspace: format!("{WORK_FOLDER}/.countersign/{run}").into(),
            pages: true,
        };
        let files: BTreeMap<String, String> =
            [("src/lib.rs", "// old"), ("tests/slug.rs", "// test")]
                .map(|(path, text)| (path.into(), text.into()))
                .into();
        let mut run = Scripted {
            baseline: self.baseline,
            pages: pages(&state, 0).into_iter().collect(),
            state,
            storage: Arc::new(if self.in_memory { Storage::Memory } else { folder }),
            texts: files.values().map(|text| (Digest::of(text), text.clone())).collect(),
            recorded: files.clone(),
            files,
            now,
            most_pages: 0,
        };
        run.take_baselines();
        run
    }
}

pub struct Scripted {
    pub state: RunState,
    pub storage: Arc<Storage>,
    pub files: BTreeMap<String, String>,
    recorded: BTreeMap<String, String>,
    texts: BTreeMap<Digest, String>,
    /// The pages, as written change by change.
    pub pages: BTreeMap<String, String>,
    /// The most pages that one change wrote.
    pub most_pages: usize,
    pub baseline: Option<Value>,
    now: Timestamp,
}

pub fn flow(file: &str) -> Flow {
    Flow::parse(file, &Limits::default()).unwrap()
}

pub fn draft(contract: Value) -> Box<ContractDraft> {
    serde_json::from_value(contract).unwrap()
}

pub fn user() -> Actor {
    Actor::user("ada")
}

pub fn two_steps() -> Value {
    json!({ "steps": [
        { "id": "fold", "action": "Fold accents in `slugify`", "expected": "Accented letters lose their marks", "covers": ["c1"], "checks": ["tests"], "context": "It is in src/lib.rs" },
        { "id": "docs", "action": "Document the folding", "expected": "A page describes it", "covers": ["compat"], "depends_on": ["fold"], "artifacts": ["docs/slugs.md"] },
    ] })
}

/// The texts that the files have or had.
struct Texts(BTreeMap<Digest, String>);

impl FileContents for Texts {
    fn load(&self, files: &[ChangedFile]) -> Vec<(FileState, FileState)> {
        let state = |digest: Option<Digest>| {
            let Some(digest) = digest else { return FileState::Absent };
            match self.0.get(&digest) {
                Some(text) => FileState::file(text.as_str()),
                None => FileState::Unavailable(FileKind::File, Unavailable::Lost),
            }
        };
        files.iter().map(|file| (state(file.before), state(file.after))).collect()
    }

    fn is_test(&self, path: &str) -> bool {
        path.starts_with("tests/")
    }
}

impl Scripted {
    pub fn view(&self) -> View {
        let reader: Arc<dyn FileContents> = Arc::new(Texts(self.texts.clone()));
        View::new(
            &self.state,
            &self.storage,
            self.state.pins().work_folder.as_ref().map(|_| reader),
        )
    }

    pub fn directive(&self) -> Directive {
        self.view().directive.expect("the run has ended")
    }

    pub fn write(&mut self, path: &str, text: &str) -> &mut Self {
        self.texts.insert(Digest::of(text), text.to_owned());
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    fn seen(&self, named: &[String]) -> FilesSeen {
        if self.state.pins().work_folder.is_none() {
            return FilesSeen::default();
        }
        let change = |(path, text): (&String, &String)| {
            FileChange::new(path, self.recorded.get(path).map(Digest::of), Some(Digest::of(text)))
        };
        let paths = self.state.artifacts_at_gate().into_iter().chain(named.iter().cloned());
        let inputs = Digest::of(format!("{:?}", self.files));
        FilesSeen {
            changes: self
                .files
                .iter()
                .map(change)
                .filter(|change| change.before != change.after)
                .collect(),
            paths: paths
                .map(|path| {
                    (
                        path.clone(),
                        self.files
                            .get(&path)
                            .map_or(PathSeen::Absent, |text| PathSeen::Present(Digest::of(text))),
                    )
                })
                .collect(),
            inputs: self.state.config().checks.keys().map(|name| (name.clone(), inputs)).collect(),
            ..FilesSeen::default()
        }
    }

    fn transact(&mut self, command: Command, named: &[String]) -> Result<(), Refusal> {
        let seconds = if matches!(command, Command::Checked { .. } | Command::Baselines(_)) {
            4
        } else {
            20 + self.state.revision().0 * 37 % 70
        };
        self.now = self.now.after(Period::seconds(seconds));
        let observed = Observed {
            files: Some(self.seen(named)),
            live_children: Some(Vec::new()),
            ..Observed::at(self.now)
        };
        let (entries, mark) = (self.state.history().len(), self.state.ledger().files().version());
        self.state.transact(command, &observed)?;
        if self.state.ledger().files().version() != mark {
            self.recorded = self.files.clone();
        }
        let written = pages(&self.state, entries);
        self.most_pages = self.most_pages.max(written.len());
        for (path, text) in written {
            let may_change = !path.contains('/') && self.state.flow().name() == "task-breakdown"
                || path == "final/delivery.md";
            assert!(
                self.pages.insert(path.clone(), text).is_none() || may_change,
                "{path} was rewritten"
            );
        }
        self.take_baselines();
        Ok(())
    }

    /// Takes the baselines, as the engine does when the first step waits for them.
    pub fn take_baselines(&mut self) {
        let is_waiting =
            self.state.awaited().is_some_and(|it| it.waiting == Some(Waiting::Baseline));
        if is_waiting && self.baseline.is_some() {
            self.command(Command::Baselines(self.owed_baselines()));
        }
    }

    fn owed_baselines(&self) -> Vec<Baseline> {
        let baseline = |name| {
            let mut baseline = self.baseline.clone().unwrap();
            baseline["check"] = json!(name);
            serde_json::from_value(baseline).unwrap()
        };
        self.state.baselines_owed().into_iter().map(baseline).collect()
    }

    pub fn command(&mut self, command: Command) -> &mut Self {
        self.transact(command, &[]).unwrap();
        self
    }

    pub fn try_command(&mut self, command: Command) -> Result<(), Refusal> {
        self.transact(command, &[])
    }

    pub fn try_reply_as(&mut self, actor: Actor, value: Value) -> Result<(), Refusal> {
        let admission = self.state.admit(
            &actor,
            self.state.ticket(),
            Fingerprint::of(&actor, &value),
            &Observed::at(self.now),
        )?;
        let Admission::Open(admitted) = admission else {
            panic!("the open ticket was already answered")
        };
        let reply = admitted.form().parse(&value)?;
        let mut named: Vec<String> = reply
            .evidence()
            .iter()
            .flat_map(|evidence| &evidence.artifacts)
            .map(|artifact| artifact.name().to_owned())
            .collect();
        if let Reply::Exam { files, .. } = &reply {
            named.extend(files.iter().flat_map(|file| Exam::way_to(&file.path)).map(str::to_owned));
        }
        self.transact(
            Command::Reply(Submission { admitted, reply, problems: Problems::new() }),
            &named,
        )
    }

    /// Whoever usually has the open directive's role.
    pub fn usual_actor(&self) -> Actor {
        match self.state.awaited().unwrap().role {
            Role::User => user(),
            Role::Reviewer => Actor::agent("critic").launched(),
            Role::Coordinator => Actor::agent("lead"),
            Role::Examiner => Actor::agent("examiner"),
            _ => Actor::agent("coder"),
        }
    }

    #[track_caller]
    pub fn reply(&mut self, value: Value) -> &mut Self {
        self.try_reply_as(self.usual_actor(), value).unwrap();
        self
    }

    #[track_caller]
    pub fn pass(&mut self) -> &mut Self {
        self.reply(json!({ "verdict": "pass", "summary": "I read it and tried it." }))
    }

    #[track_caller]
    pub fn fault(&mut self, about: &str, cause: &str, detail: &str) -> &mut Self {
        self.reply(json!({ "verdict": "repair", "summary": "One defect.", "findings": [{ "about": about, "cause": cause, "detail": detail }] }))
    }

    /// Evidence with a `met` row for all that is due, under the outcome that the directive takes.
    pub fn evidence(&self, text: &str) -> Value {
        let directive = self.directive();
        let rows: Value = directive
            .due
            .iter()
            .map(|id| json!({ "id": id, "evidence": text, "result": "met" }))
            .collect();
        let mut reply = match directive.activity {
            Activity::Repair => {
                json!({ "outcome": "changed", "reproduced": "Ran the failing case." })
            }
            Activity::Control => json!({ "action": "finish" }),
            _ => json!({ "outcome": "done" }),
        };
        (reply["summary"], reply["criteria"]) = (json!(text), rows);
        if self.state.flow().spec().require_reproduce {
            reply["reproduce"] = json!("cargo test");
        }
        reply
    }

    #[track_caller]
    pub fn hand_in(&mut self, text: &str) -> &mut Self {
        self.reply(self.evidence(text))
    }

    /// Runs the checks. With `failure`, they fail and print it.
    #[track_caller]
    pub fn checks(&mut self, failure: Option<&str>) -> &mut Self {
        let (result, comparison) = match failure {
            None => (passing(), json!({ "added": { "first": ["slug::folds_accents"] } })),
            Some(output) => (
                json!({ "outcome": "failed", "exit_status": 101, "excerpt": output, "counts": { "passed": 11, "failed": output.matches("panicked").count().max(1) } }),
                json!({ "failing": { "first": ["slug::cafe fails"] } }),
            ),
        };
        self.gate(result, comparison, Vec::new(), None)
    }

    /// Meets the gate with each check giving `result`, and comparing with its baseline as `comparison` says.
    #[track_caller]
    pub fn gate(
        &mut self,
        result: Value,
        mut comparison: Value,
        exceptions: Vec<Exception>,
        exam: Option<Value>,
    ) -> &mut Self {
        let seen = self.seen(&[]);
        let run = |name| -> CheckRecord {
            let mut record = result.clone();
            (record["inputs"], record["millis"]) = (json!(seen.inputs.get(&name)), json!(1234));
            record["name"] = json!(name);
            serde_json::from_value(record).unwrap()
        };
        let runs = self.state.checks_to_run(&seen).into_iter().map(run).collect();
        let mut report = TestReport::default();
        if self.state.sees_the_start() {
            report.thorough = self.state.is_at_last_gate() && comparison["failing"].is_null();
            report.changes_code = true;
            report.exam = exam.map(|counts| serde_json::from_value(counts).unwrap());
        }
        let (replayed, adds_tests) =
            (comparison["replayed"] == true, comparison["added"].is_object());
        if replayed || adds_tests {
            report.changed_tests = ["src/slug_tests.rs"].into_iter().collect();
        }
        if report.thorough && adds_tests {
            comparison["replayed"] = json!(true);
            comparison["on_old_code"] =
                json!({ "counted": { "by_assertion": 1, "by_error": 0, "not_failing": 0 } });
        }
        for name in self.state.checks_at_gate() {
            if self.state.is_compared(&name) {
                report.checks.insert(name, serde_json::from_value(comparison.clone()).unwrap());
            }
        }
        self.command(Command::Checked {
            ticket: self.state.ticket(),
            runs,
            changed_during_rerun: Vec::new(),
            judged: Judged { baselines: self.owed_baselines(), report, exceptions },
        })
    }

    /// Changes a file, hands the work in and passes its checks.
    #[track_caller]
    pub fn work(&mut self, path: &str, text: &str) -> &mut Self {
        let content = format!("// revision {}\n", self.state.revision());
        self.write(path, &content).hand_in(text).checks(None)
    }

    /// A robust task with [`two_steps`], at its first step.
    pub fn planned() -> Self {
        let mut run = Setup::new(Flow::robust_task()).start();
        run.reply(two_steps()).pass();
        run
    }

    /// The same, at its final review.
    pub fn at_final_review() -> Self {
        let mut run = Self::planned();
        run.work("src/lib.rs", "slugify(\"Café\") gives cafe").pass();
        run.work("docs/slugs.md", "The 40 recorded slugs are unchanged").pass().checks(None);
        run
    }
}

/// Seeded, so that a failure repeats.
pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A robust task of `count` steps, each with its own criterion, at its first step.
pub fn long_run(count: usize) -> Scripted {
    let criteria: Value = (1..=count).map(|n| format!("Page {n} has a folded slug")).collect();
    let step = |n| json!({ "id": format!("s{n}"), "action": format!("Move page {n} to its new slug"), "expected": "It redirects", "covers": [format!("c{n}")], "checks": ["tests"] });
    let mut run = Setup::new(Flow::robust_task())
        .contract(json!({ "goal": "Move every page to its new slug", "criteria": criteria }))
        .start();
    run.reply(json!({ "steps": (1..=count).map(step).collect::<Value>() })).pass();
    run
}

/// The result of a check that passes.
pub fn passing() -> Value {
    json!({ "outcome": "passed", "exit_status": 0, "excerpt": "test result: ok. 12 passed", "counts": { "passed": 12 } })
}
