//! The screens. Each is drawn again and again, and keeps between two drawings what is costly to read.

mod decision;
mod list;
mod run;

use std::sync::Arc;

use countersign::{Result, Revision};
use minijinja::context;
use serde::Deserialize;

use self::list::ListScreen;
use self::run::RunScreen;
use crate::server::Visit;
use crate::templates::{self, render};

/// The query of a screen's address.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Address {
    /// With none, the screen is the list.
    run: Option<String>,
    /// The check whose output is wanted.
    check: Option<String>,
    /// The revision of the attempt whose diff is wanted, in place of the whole run's.
    attempt: Option<u64>,
    /// How many files of the diff to pass over.
    skip: usize,
    search: String,
    /// How many runs each group of the list shows.
    rows: Option<usize>,
}

/// A screen as it is at one moment.
#[derive(PartialEq, Default)]
pub struct Frame {
    pub title: String,
    pub html: String,
    /// What goes in the place that `html` leaves for the diff.
    pub diff: Arc<str>,
    /// Whether there was more to read than there was time for, so that the next frame is due at once.
    pub is_unfinished: bool,
}

pub enum Screen {
    List(ListScreen),
    Run(Box<RunScreen>),
    Output(OutputScreen),
}

impl Screen {
    pub fn at(address: Address) -> Self {
        match (address.run, address.check) {
            (None, _) => Self::List(ListScreen::new(&address.search, address.rows)),
            (Some(run), Some(check)) => Self::Output(OutputScreen { run, check, drawn: None }),
            (Some(run), None) => Self::Run(Box::new(RunScreen::new(
                run,
                address.attempt.map(Revision),
                address.skip,
            ))),
        }
    }

    /// Draws the screen, or else why it cannot be drawn. This writes nothing.
    pub fn draw(&mut self, visit: &Visit) -> Frame {
        let frame = match self {
            Self::List(screen) => screen.draw(visit),
            Self::Run(screen) => screen.draw(visit),
            Self::Output(screen) => screen.draw(visit),
        };
        frame.unwrap_or_else(|error| Frame {
            title: "Not available".to_owned(),
            html: templates::failure(&error),
            ..Frame::default()
        })
    }
}

/// All that was kept of a check's latest output.
pub struct OutputScreen {
    run: String,
    check: String,
    drawn: Option<(Revision, String)>,
}

impl OutputScreen {
    fn draw(&mut self, visit: &Visit) -> Result<Frame> {
        let run = visit.engine.run(&self.run)?;
        let revision = run.view()?.revision;
        let html = match self.drawn.take() {
            Some((drawn_at, html)) if drawn_at == revision => html,
            _ => {
                let output = run.check_output(&self.check)?;
                render(
                    "output.html",
                    context! { run => run.id().as_str(), check => &self.check, output },
                )
            }
        };
        self.drawn = Some((revision, html.clone()));
        Ok(Frame { title: format!("Output of {}", self.check), html, ..Frame::default() })
    }
}
