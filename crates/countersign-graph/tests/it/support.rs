use countersign_contract::{Limits, Problem};
use countersign_graph::Flow;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// A flow file to damage.
#[derive(Clone)]
pub struct File(pub String);

impl File {
    pub fn of(name: &str) -> Self {
        Self(Flow::built_in_source(name).unwrap().to_owned())
    }

    /// Replaces the first `old` of the file.
    #[track_caller]
    pub fn edit(self, old: &str, new: &str) -> Self {
        assert!(self.0.contains(old), "the file has no `{old}`");
        Self(self.0.replacen(old, new, 1))
    }

    /// Replaces the first `old` from the node `id` on.
    #[track_caller]
    pub fn edit_node(self, id: &str, old: &str, new: &str) -> Self {
        let (before, rest) = self.0.split_at(self.0.find(&format!("\nid = \"{id}\"\n")).unwrap());
        Self(before.to_owned() + &Self(rest.to_owned()).edit(old, new).0)
    }

    pub fn node(self, id: &str, stage: &str, rest: &str) -> Self {
        Self(format!("{}\n[[nodes]]\nid = \"{id}\"\nstage = \"{stage}\"\n{rest}\n", self.0))
    }

    pub fn problems(&self) -> Vec<Problem> {
        Flow::parse(&self.0, &Limits::default())
            .err()
            .map_or(Vec::new(), |refusal| refusal.problems)
    }

    #[track_caller]
    pub fn sound(&self) -> Flow {
        Flow::parse(&self.0, &Limits::default()).unwrap_or_else(|refusal| panic!("{refusal}"))
    }

    /// Asserts that the problems are exactly these, in order: each is some text of its line, and some
    /// text of its message and hint.
    #[track_caller]
    pub fn has(&self, expected: &[(&str, &str)]) {
        let problems = self.problems();
        let line = |p: &Problem| p.line.and_then(|n| self.0.lines().nth(n - 1)).unwrap_or("");
        let shown: Vec<_> = problems.iter().map(|p| format!("{p}\n    > {}", line(p))).collect();
        let matches = |(problem, (on_line, said)): (&Problem, &(&str, &str))| {
            line(problem).contains(on_line)
                && problem.to_string().contains(said)
                && problem.hint.ends_with(['.', '?'])
        };
        let same = problems.len() == expected.len() && problems.iter().zip(expected).all(matches);
        assert!(same, "expected {expected:?}, found:\n{}", shown.join("\n"));
    }
}

pub fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}
