//! The picture: the stages from top to bottom, and each return as a labelled line up the right side.

use std::collections::BTreeMap;
use std::fmt::Write;

use countersign_graph::StageProgress;
use unicode_width::UnicodeWidthStr;

use crate::Progress;
use crate::look::Look;
use crate::wrap::{clip, wrap};

const STYLE: &str = include_str!("../templates/report.svg.css");

const WIDTH: usize = 880;
const MARGIN: usize = 28;
const CARD_WIDTH: usize = 400;
const CARD_RIGHT: usize = MARGIN + CARD_WIDTH;
const TEXT_LEFT: usize = MARGIN + 48;
/// The space between two cards, which holds the arrow from one to the next.
const GAP: usize = 28;
/// The height of a line of small text.
const LINE: usize = 16;

/// How many columns of text in a font of `size` fit in `pixels`. The font is the reader's, so this errs on the safe side.
fn columns(pixels: usize, size: usize) -> usize {
    pixels * 100 / (size * 55)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

struct Picture<'a> {
    progress: &'a Progress,
    body: String,
    /// The top of what is drawn next.
    y: usize,
    /// For each stage that a return leads to: the line that leads up to it, and where that enters it.
    rails: BTreeMap<usize, (usize, usize)>,
}

pub(super) fn report(progress: &Progress) -> String {
    let targets = progress.stages.iter().flat_map(|stage| progress.returns_from(stage));
    let mut rails: BTreeMap<_, _> = targets.map(|(target, _)| (target, (0, 0))).collect();
    // The earliest stage gets the outermost line, so that nested returns do not cross.
    let spacing = (96 / rails.len().max(1)).min(16);
    rails
        .values_mut()
        .enumerate()
        .for_each(|(index, rail)| rail.0 = WIDTH - MARGIN - index * spacing);

    let mut picture = Picture { progress, body: String::new(), y: MARGIN, rails };
    picture.header();
    progress.stages.iter().enumerate().for_each(|(index, stage)| picture.stage(index, stage));
    let (height, body) = (picture.y - GAP + MARGIN, picture.body);
    let title = escaped(&clip(&format!("{}: {}", progress.badge().1, progress.title()), 200));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" role=\"img\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n\
         <rect class=\"paper\" x=\"0.5\" y=\"0.5\" width=\"{}\" height=\"{}\" rx=\"12\"/>\n{body}</svg>\n",
        WIDTH - 1,
        height - 1,
    )
}

impl Picture<'_> {
    /// Draws `text`, which must have come through `wrap` or `clip`.
    fn text(&mut self, class: &str, x: usize, y: usize, text: &str) {
        _ = writeln!(
            self.body,
            "<text class=\"{class}\" x=\"{x}\" y=\"{y}\">{}</text>",
            escaped(text)
        );
    }

    fn rect(
        &mut self,
        class: &str,
        (x, y): (usize, usize),
        (width, height): (usize, usize),
        radius: usize,
    ) {
        _ = writeln!(
            self.body,
            "<rect class=\"{class}\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"{radius}\"/>"
        );
    }

    fn path(&mut self, class: &str, data: std::fmt::Arguments<'_>) {
        _ = writeln!(self.body, "<path class=\"{class}\" d=\"{data}\"/>");
    }

    fn header(&mut self) {
        let progress = self.progress;
        let (look, badge) = progress.badge();
        let badge = clip(badge, 24);
        let badge_width = badge.width() * 8 + 28;
        let left = WIDTH - MARGIN - badge_width;
        self.rect(&format!("card {}", look.class()), (left, self.y), (badge_width, 26), 13);
        self.text(&format!("badge {}", look.class()), left + badge_width / 2, self.y + 18, &badge);
        for line in wrap(progress.title(), columns(left - MARGIN - 16, 21), 3) {
            self.text("goal", MARGIN, self.y + 20, &line);
            self.y += 28;
        }
        self.text(
            "muted",
            MARGIN,
            self.y + 14,
            &clip(&progress.byline(), columns(WIDTH - 2 * MARGIN, 12)),
        );
        self.y += 34;

        let half = (WIDTH - 2 * MARGIN - 24) / 2;
        let steps: Vec<Look> = progress.steps.iter().map(|step| progress.step_look(step)).collect();
        let criteria: Vec<Look> =
            progress.criteria.iter().map(|one| Look::of_criterion(one.state)).collect();
        self.strip(MARGIN, half, "Steps accepted", &steps);
        self.strip(WIDTH - MARGIN - half, half, "Criteria verified", &criteria);
        self.y += 52;
    }

    /// A bar with a piece for each part. Where they are many, neighbours that look alike are one piece.
    fn strip(&mut self, x: usize, width: usize, title: &str, looks: &[Look]) {
        let good = looks.iter().filter(|look| **look == Look::Good).count();
        let tally = if looks.is_empty() {
            "none yet".to_owned()
        } else {
            format!("{good} of {}", looks.len())
        };
        self.text("small", x, self.y + 10, title);
        self.text("small strong end", x + width, self.y + 10, &tally);
        if looks.is_empty() {
            return self.rect("solid idle", (x, self.y + 18), (width, 8), 4);
        }
        let gap = if looks.len() <= 40 { 3 } else { 0 };
        let (mut done, mut pieces) = (0, Vec::new());
        for alike in looks.chunk_by(|one, next| gap == 0 && one == next) {
            let [from, to] =
                [done, done + alike.len()].map(|count| count * (width + gap) / looks.len());
            pieces.push((alike[0], from, (to - from).saturating_sub(gap).max(3)));
            done += alike.len();
        }
        // One step in thousands must still be seen, so the exceptions are drawn last.
        pieces.sort_by_key(|(look, ..)| !matches!(look, Look::Good | Look::Idle));
        for (look, from, length) in pieces {
            self.rect(
                &format!("solid {}", look.class()),
                (x + from, self.y + 18),
                (length, 8),
                gap,
            );
        }
    }

    fn stage(&mut self, index: usize, stage: &StageProgress) {
        let (look, state) = self.progress.stage_look(stage);
        let class = look.class();
        let room = CARD_RIGHT - TEXT_LEFT - 12;
        let paragraphs = [
            ("muted", Some(&stage.purpose)),
            ("small", stage.result.as_ref()),
            ("small strong now", stage.responsibility.as_ref()),
        ];
        let lines: Vec<(&str, String)> = paragraphs
            .into_iter()
            .flat_map(|(class, text)| {
                wrap(
                    text.map_or("", |text| text),
                    columns(room, if class.contains("strong") { 13 } else { 11 }),
                    3,
                )
                .into_iter()
                .map(move |line| (class, line))
            })
            .collect();
        let top = self.y;
        let height = (40 + lines.len() * (LINE + 1)).max(self.returns(index, stage));
        self.rect(&format!("card {class}"), (MARGIN, top), (CARD_WIDTH, height), 10);
        self.sign(look, MARGIN + 24, top + 21);
        self.text("stage", TEXT_LEFT, top + 26, &clip(&stage.title, columns(room - 80, 17)));
        self.text(&format!("state end {class}"), CARD_RIGHT - 14, top + 25, state);
        for (row, (class, line)) in lines.iter().enumerate() {
            self.text(class, TEXT_LEFT, top + 44 + row * (LINE + 1), line);
        }
        self.y = top + height;

        let next = self.progress.stages.get(index + 1);
        let onward = self
            .progress
            .links
            .iter()
            .find(|link| link.from == stage.id && next.is_some_and(|next| next.id == link.to));
        if let Some(link) = onward {
            let (x, y) = (MARGIN + 24, self.y);
            self.path("onward", format_args!("M{x} {y}v{}m-4 -6l4 5l4 -5", GAP - 1));
            self.text(
                "muted",
                TEXT_LEFT,
                y + 18,
                &clip(link.labels.first().map_or("", |label| label), columns(room, 11)),
            );
        }
        self.y += GAP;
    }

    fn sign(&mut self, look: Look, x: usize, y: usize) {
        _ = writeln!(
            self.body,
            "<circle class=\"solid {}\" cx=\"{x}\" cy=\"{y}\" r=\"10\"/>",
            look.class()
        );
        let strokes = match look {
            Look::Good => "m-4.5 0.5l3 3l6 -7",
            Look::Now => "m-2 -4.5l4.5 4.5l-4.5 4.5",
            Look::Partial => "m-4.5 0h0m4.5 0h0m4.5 0h0",
            Look::Bad => "m-3.5 -3.5l7 7m0 -7l-7 7",
            Look::Idle => return,
        };
        self.path("sign", format_args!("M{x} {y}{strokes}"));
    }

    /// Draws the returns that leave and enter a stage, and gives the height that they need.
    fn returns(&mut self, index: usize, stage: &StageProgress) -> usize {
        let progress = self.progress;
        let innermost = self.rails.values().map(|rail| rail.0).min().unwrap_or(WIDTH);
        let room = columns(innermost - CARD_RIGHT - 26, 11);
        let mut y = self.y + 2;
        let mut label = |picture: &mut Self, class: &str, text: &str| {
            for line in wrap(text, room, 4) {
                y += LINE - 1;
                picture.text(class, CARD_RIGHT + 16, y, &line);
            }
            y += 9;
            y - 2
        };
        for (target, link) in progress.returns_from(stage) {
            let y = label(
                self,
                "muted",
                &format!("Back to {}: {}", progress.stages[target].title, link.labels.join("; ")),
            );
            let (x, entry) = self.rails[&target];
            self.path(
                "back",
                format_args!(
                    "M{CARD_RIGHT} {y}H{}q8 0 8 -8V{}q0 -8 -8 -8H{}",
                    x - 8,
                    entry + 8,
                    x - 9
                ),
            );
        }
        if let Some((x, _)) = self.rails.get(&index).copied() {
            let mut until: Vec<&str> = progress
                .links
                .iter()
                .filter(|link| link.to == stage.id)
                .flat_map(|link| &link.until)
                .map(|until| &**until)
                .collect();
            until.sort_unstable();
            until.dedup();
            let y = label(self, "small partial", &format!("until {}", until.join(", or ")));
            self.path("back", format_args!("M{} {y}H{}m6 -4l-6 4l6 4", x - 8, CARD_RIGHT + 2));
            self.rails.insert(index, (x, y));
        }
        y + 12 - self.y
    }
}
