//! The picture: the stages from top to bottom, and each return as a labelled line up the right side.

use std::collections::BTreeMap;
use std::fmt::Write;

use countersign_graph::StageProgress;
use unicode_width::UnicodeWidthStr;

use crate::Progress;
use crate::tone::Tone;
use crate::wrap::{clip, wrap};

const STYLE: &str = include_str!("../templates/report.svg.css");

const WIDTH: usize = 880;
const MARGIN: usize = 28;
const CARD_WIDTH: usize = 400;
const CARD_RIGHT: usize = MARGIN + CARD_WIDTH;
const TEXT_LEFT: usize = MARGIN + 48;
const TEXT_WIDTH: usize = CARD_RIGHT - TEXT_LEFT - 12;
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

/// The lines of text on a stage's card, each with its CSS class.
fn card_lines(stage: &StageProgress) -> Vec<(&'static str, String)> {
    let paragraphs = [
        ("muted", 11, Some(&stage.purpose)),
        ("small", 11, stage.result.as_ref()),
        ("small strong now", 13, stage.responsibility.as_ref()),
    ];
    let mut lines = Vec::new();
    for (class, font_size, text) in paragraphs {
        let Some(text) = text else { continue };
        for line in wrap(text, columns(TEXT_WIDTH, font_size), 3) {
            lines.push((class, line));
        }
    }
    lines
}

struct Picture<'a> {
    progress: &'a Progress,
    body: String,
    /// The top of what is drawn next.
    y: usize,
    /// The rail of each stage that a return leads to, by the stage's position.
    rails: BTreeMap<usize, Rail>,
}

/// The vertical line by which returns lead up to a stage.
#[derive(Clone, Copy, Default)]
struct Rail {
    x: usize,
    /// Where it turns into the stage. It is known once that stage is drawn.
    top: usize,
}

pub(super) fn report(progress: &Progress) -> String {
    let targets = progress.stages.iter().flat_map(|stage| progress.returns_from(stage));
    let mut rails: BTreeMap<_, _> = targets.map(|(target, _)| (target, Rail::default())).collect();
    // The earliest stage gets the outermost line, so that nested returns do not cross.
    let spacing = (96 / rails.len().max(1)).min(16);
    for (index, rail) in rails.values_mut().enumerate() {
        rail.x = WIDTH - MARGIN - index * spacing;
    }

    let mut picture = Picture { progress, body: String::new(), y: MARGIN, rails };
    picture.header();
    for (index, stage) in progress.stages.iter().enumerate() {
        picture.stage(index, stage);
    }
    let (height, body) = (picture.y - GAP + MARGIN, picture.body);
    let outcome = progress.with_headline(progress.badge().1);
    let title = escaped(&clip(&format!("{outcome}: {}", progress.title()), 200));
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
        let (tone, badge) = progress.badge();
        let badge = clip(badge, 24);
        let badge_width = badge.width() * 8 + 28;
        let left = WIDTH - MARGIN - badge_width;
        self.rect(&format!("card {}", tone.class()), (left, self.y), (badge_width, 26), 13);
        self.text(&format!("badge {}", tone.class()), left + badge_width / 2, self.y + 18, &badge);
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
        if let Some(headline) = progress.headline() {
            for line in wrap(&format!("Note: {headline}"), columns(WIDTH - 2 * MARGIN, 13), 3) {
                self.y += LINE + 2;
                self.text("small strong partial", MARGIN, self.y + 14, &line);
            }
        }
        self.y += 34;

        let half = (WIDTH - 2 * MARGIN - 24) / 2;
        let steps: Vec<Tone> = progress.steps.iter().map(|step| progress.step_tone(step)).collect();
        let criteria: Vec<Tone> =
            progress.criteria.iter().map(|one| Tone::of_criterion(one.state)).collect();
        self.strip(MARGIN, half, "Steps accepted", &steps);
        self.strip(WIDTH - MARGIN - half, half, "Criteria verified", &criteria);
        self.y += 52;
        self.checks();
    }

    /// The checks and the exam, with their counts of tests.
    fn checks(&mut self) {
        let progress = self.progress;
        let mut facts: Vec<String> = progress
            .checks
            .iter()
            .map(|check| format!("{} {}", check.name, check.summary))
            .collect();
        if let Some(exam) = progress.tests.as_ref().and_then(|report| report.exam) {
            facts.push(format!("in the exam, {}", countersign_text::judging::counts(exam)));
        }
        if facts.is_empty() {
            return;
        }
        let text = format!("Checks: {}", facts.join("; "));
        for line in wrap(&text, columns(WIDTH - 2 * MARGIN, 13), 3) {
            self.text("small", MARGIN, self.y - 2, &line);
            self.y += LINE + 2;
        }
    }

    /// A bar with a piece for each part. Where they are many, neighbours that look alike are one piece.
    fn strip(&mut self, x: usize, width: usize, title: &str, tones: &[Tone]) {
        let good = tones.iter().filter(|tone| **tone == Tone::Good).count();
        let tally = if tones.is_empty() {
            "none yet".to_owned()
        } else {
            format!("{good} of {}", tones.len())
        };
        self.text("small", x, self.y + 10, title);
        self.text("small strong end", x + width, self.y + 10, &tally);
        if tones.is_empty() {
            return self.rect("solid idle", (x, self.y + 18), (width, 8), 4);
        }
        let gap = if tones.len() <= 40 { 3 } else { 0 };
        let (mut done, mut pieces) = (0, Vec::new());
        for alike in tones.chunk_by(|one, next| gap == 0 && one == next) {
            let [from, to] =
                [done, done + alike.len()].map(|count| count * (width + gap) / tones.len());
            pieces.push((alike[0], from, (to - from).saturating_sub(gap).max(3)));
            done += alike.len();
        }
        // One step in thousands must still be seen, so the exceptions are drawn last.
        pieces.sort_by_key(|(tone, ..)| !matches!(tone, Tone::Good | Tone::Idle));
        for (tone, from, length) in pieces {
            self.rect(
                &format!("solid {}", tone.class()),
                (x + from, self.y + 18),
                (length, 8),
                gap,
            );
        }
    }

    fn stage(&mut self, index: usize, stage: &StageProgress) {
        let (tone, state) = self.progress.stage_tone(stage);
        let class = tone.class();
        let lines = card_lines(stage);
        let top = self.y;
        let height = (40 + lines.len() * (LINE + 1)).max(self.returns(index, stage));
        self.rect(&format!("card {class}"), (MARGIN, top), (CARD_WIDTH, height), 10);
        self.sign(tone, MARGIN + 24, top + 21);
        self.text("stage", TEXT_LEFT, top + 26, &clip(&stage.title, columns(TEXT_WIDTH - 80, 17)));
        self.text(&format!("state end {class}"), CARD_RIGHT - 14, top + 25, state);
        for (row, (class, line)) in lines.iter().enumerate() {
            self.text(class, TEXT_LEFT, top + 44 + row * (LINE + 1), line);
        }
        self.y = top + height;
        self.arrow_to_next(index, stage);
        self.y += GAP;
    }

    fn arrow_to_next(&mut self, index: usize, stage: &StageProgress) {
        let progress = self.progress;
        let Some(next) = progress.stages.get(index + 1) else { return };
        let onward = progress.links.iter().find(|link| link.from == stage.id && link.to == next.id);
        let Some(link) = onward else { return };
        let (x, y) = (MARGIN + 24, self.y);
        self.path("onward", format_args!("M{x} {y}v{}m-4 -6l4 5l4 -5", GAP - 1));
        let label = link.labels.first().map_or("", String::as_str);
        self.text("muted", TEXT_LEFT, y + 18, &clip(label, columns(TEXT_WIDTH, 11)));
    }

    fn sign(&mut self, tone: Tone, x: usize, y: usize) {
        _ = writeln!(
            self.body,
            "<circle class=\"solid {}\" cx=\"{x}\" cy=\"{y}\" r=\"10\"/>",
            tone.class()
        );
        let strokes = match tone {
            Tone::Good => "m-4.5 0.5l3 3l6 -7",
            Tone::Now => "m-2 -4.5l4.5 4.5l-4.5 4.5",
            Tone::Partial => "m-4.5 0h0m4.5 0h0m4.5 0h0",
            Tone::Bad => "m-3.5 -3.5l7 7m0 -7l-7 7",
            Tone::Idle => return,
        };
        self.path("sign", format_args!("M{x} {y}{strokes}"));
    }

    /// Draws the returns that leave and enter a stage, and gives the height that they need.
    fn returns(&mut self, index: usize, stage: &StageProgress) -> usize {
        let progress = self.progress;
        let innermost = self.rails.values().map(|rail| rail.x).min().unwrap_or(WIDTH);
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
            let Rail { x, top } = self.rails[&target];
            self.path(
                "back",
                format_args!(
                    "M{CARD_RIGHT} {y}H{}q8 0 8 -8V{}q0 -8 -8 -8H{}",
                    x - 8,
                    top + 8,
                    x - 9
                ),
            );
        }
        if let Some(Rail { x, .. }) = self.rails.get(&index).copied() {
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
            self.rails.insert(index, Rail { x, top: y });
        }
        y + 12 - self.y
    }
}
