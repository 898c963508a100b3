//! Plays a script through an engine, from JSON, as a program that embeds it would.

use countersign::{ContractDraft, Engine, Flow, Run, StartOptions, View};

use crate::{END, FIRST, Script, Turn};

/// A run, and the last view that it gave.
#[derive(Debug)]
pub struct Player {
    run: Run,
    view: View,
}

impl Player {
    /// Starts a run, which waits at intake.
    pub fn start(engine: &Engine) -> Self {
        let run = engine.start(Flow::robust_task(), ContractDraft::default(), StartOptions::new());
        let run = run.expect("the run starts");
        let view = run.view().expect("the run can be read");
        assert_eq!(view.node(), FIRST);
        Self { run, view }
    }

    /// Starts a run, and plays it to its end.
    pub fn play(engine: &Engine, script: &Script) -> Self {
        let mut player = Self::start(engine);
        player.advance(&script.turns);
        player
    }

    /// Makes these advances.
    pub fn advance(&mut self, turns: &[Turn]) {
        for turn in turns {
            let ticket = self.view.directive.as_ref().expect("the run awaits a reply").ticket;
            let view = self.run.submit_bytes(&turn.actor, &ticket, &turn.reply);
            self.view = view.expect("the reply is taken");
            assert_eq!((self.view.node(), self.view.is_complete()), (turn.next, turn.next == END));
        }
    }

    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Where it stands.
    pub fn view(&self) -> &View {
        &self.view
    }
}
