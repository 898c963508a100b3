//! A flow as a diagram, in Mermaid or in Graphviz's DOT.
//!
//! Vertices get made-up ids, so the author's text only ever stands in a quoted label.

use std::collections::HashMap;
use std::fmt::Write;

use countersign_budget::Counter;

use crate::{Activity, EdgeSpec, Flow, Node};

/// A longer line makes a diagram unreadable, and Graphviz refuses very long strings.
const LONGEST_LINE: usize = 120;

#[derive(Clone, Copy)]
enum Figure {
    Work,
    Choice,
    Terminal,
    Interrupt,
}

struct Vertex {
    id: String,
    figure: Figure,
    lines: Vec<String>,
}

struct Arrow {
    from: String,
    to: String,
    dashed: bool,
    lines: Vec<String>,
}

/// What both formats draw.
struct Diagram<'a> {
    stages: Vec<(&'a str, Vec<Vertex>)>,
    interrupts: Vec<Vertex>,
    arrows: Vec<Arrow>,
}

fn id_of(node: Node<'_>) -> String {
    format!("n{}", node.id().0)
}

fn vertex(node: Node<'_>) -> Vertex {
    let (spec, activity) = (node.spec(), node.activity());
    let detail = spec.subject.map(|s| s.as_str()).or(spec.role.map(|role| role.as_str()));
    let what = match detail.or(spec.outcome.as_deref()) {
        Some(detail) => format!("{activity} ({detail})"),
        None => activity.to_string(),
    };
    let figure = match activity {
        Activity::Intake | Activity::End => Figure::Terminal,
        Activity::Decide | Activity::Mode | Activity::Cursor | Activity::Resume => Figure::Choice,
        _ => Figure::Work,
    };
    let mut lines = vec![spec.id.clone(), what];
    lines.dedup();
    Vertex { id: id_of(node), figure, lines }
}

fn arrow(from: String, edge: &EdgeSpec, to: Node<'_>, dashed: bool) -> Arrow {
    let guards: Vec<&str> = edge.guard.iter().copied().map(Counter::as_str).collect();
    let mut lines = vec![edge.on.join(", ")];
    if !guards.is_empty() {
        lines.push(format!("guard {}", guards.join(", ")));
    }
    lines.extend(edge.cursor.map(|movement| format!("cursor {movement}")));
    lines.extend(edge.label.clone());
    Arrow { from, to: id_of(to), dashed, lines }
}

impl<'a> Diagram<'a> {
    fn of(flow: &'a Flow) -> Self {
        let spec = flow.spec();
        let stages = spec.stages.iter().map(|stage| (&*stage.title, Vec::new())).collect();
        let mut diagram = Self { stages, interrupts: Vec::new(), arrows: Vec::new() };
        for node in flow.nodes() {
            diagram.stages[node.stage_index()].1.push(vertex(node));
            diagram.arrows.extend(node.edges().map(|e| arrow(id_of(node), e.spec, e.to, false)));
        }
        let titles: HashMap<&str, &str> = spec.stages.iter().map(|s| (&*s.id, &*s.title)).collect();
        for (at, one) in spec.interrupts.iter().enumerate() {
            let from: Vec<&str> =
                one.from.iter().map(|id| titles.get(&**id).copied().unwrap_or(id)).collect();
            let (id, lines) =
                (format!("i{at}"), vec!["at any point of".to_owned(), from.join(", ")]);
            if let Some(to) = flow.find(&one.edge.to) {
                diagram.arrows.push(arrow(id.clone(), &one.edge, to, true));
            }
            diagram.interrupts.push(Vertex { id, figure: Figure::Interrupt, lines });
        }
        diagram
    }
}

/// `text` on one line of a bounded length, with nothing in it that a terminal would act on.
fn one_line(text: &str) -> Vec<char> {
    let steers = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    let plain = |c: char| if c.is_control() || c.is_whitespace() || steers(c) { ' ' } else { c };
    let mut line: Vec<char> = text.trim().chars().map(plain).take(LONGEST_LINE + 1).collect();
    if let Some(last) = line.get_mut(LONGEST_LINE) {
        *last = '…';
    }
    line
}

/// Mermaid reads HTML, Markdown, maths and icon names inside quotes, so all but plain words become
/// its `#35;` entity codes.
fn mermaid_escaped(text: &str) -> String {
    let line = one_line(text);
    let is_letter = |at: usize| line.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in line.iter().enumerate() {
        let is_plain = match c {
            // Its lexer takes any line that holds `direction TB` for that statement, quoted or not.
            ' ' => at > 0 && !escaped.ends_with("direction"),
            ',' | '(' => true,
            ')' => line[..at].contains(&'('),
            '-' | '_' => at > 0 && is_letter(at - 1) && is_letter(at + 1),
            _ => c.is_alphanumeric(),
        };
        if is_plain {
            escaped.push(c);
        } else {
            _ = write!(escaped, "#{};", u32::from(c));
        }
    }
    if escaped.is_empty() { "#32;".to_owned() } else { escaped }
}

fn mermaid_label(lines: &[impl AsRef<str>]) -> String {
    let lines: Vec<String> = lines.iter().map(|line| mermaid_escaped(line.as_ref())).collect();
    format!("\"{}\"", lines.join("<br>"))
}

/// In a DOT label a backslash starts an escape such as `\N`, and an ampersand an HTML entity.
fn dot_label(lines: &[impl AsRef<str>]) -> String {
    let escape = |text: &str| {
        let line = String::from_iter(one_line(text));
        line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!(
        "\"{}\"",
        lines.iter().map(|line| escape(line.as_ref())).collect::<Vec<_>>().join("\\n")
    )
}

impl Flow {
    /// The flow as a Mermaid flowchart, with a subgraph for each stage and dotted interrupts.
    pub fn to_mermaid(&self) -> String {
        let draw = |vertex: &Vertex| {
            let (open, close) = match vertex.figure {
                Figure::Work => ("[", "]"),
                Figure::Choice => ("{{", "}}"),
                Figure::Terminal => ("([", "])"),
                Figure::Interrupt => (">", "]"),
            };
            format!("{}{open}{}{close}", vertex.id, mermaid_label(&vertex.lines))
        };
        let diagram = Diagram::of(self);
        let mut lines = vec!["flowchart TD".to_owned()];
        for (index, (title, vertices)) in diagram.stages.iter().enumerate() {
            lines.push(format!("  subgraph s{index} [{}]", mermaid_label(&[title])));
            lines.extend(vertices.iter().map(|vertex| format!("    {}", draw(vertex))));
            lines.push("  end".to_owned());
        }
        lines.extend(diagram.interrupts.iter().map(|vertex| format!("  {}", draw(vertex))));
        lines.extend(diagram.arrows.iter().map(|arrow| {
            let link = if arrow.dashed { "-.->" } else { "-->" };
            format!("  {} {link}|{}| {}", arrow.from, mermaid_label(&arrow.lines), arrow.to)
        }));
        lines.join("\n") + "\n"
    }

    /// The flow in Graphviz's DOT language, with a cluster for each stage and dashed interrupts.
    pub fn to_dot(&self) -> String {
        let draw = |vertex: &Vertex| {
            let shape = match vertex.figure {
                Figure::Work => "box",
                Figure::Choice => "hexagon",
                Figure::Terminal => "oval",
                Figure::Interrupt => "note",
            };
            format!("{} [shape={shape}, label={}];", vertex.id, dot_label(&vertex.lines))
        };
        let diagram = Diagram::of(self);
        let title = format!("  label={}; labelloc=t;", dot_label(&[self.name()]));
        let mut lines = vec!["digraph flow {".to_owned(), title];
        for (index, (title, vertices)) in diagram.stages.iter().enumerate() {
            lines.push(format!("  subgraph cluster_{index} {{"));
            lines.push(format!("    label={};", dot_label(&[title])));
            lines.extend(vertices.iter().map(|vertex| format!("    {}", draw(vertex))));
            lines.push("  }".to_owned());
        }
        lines.extend(diagram.interrupts.iter().map(|vertex| format!("  {}", draw(vertex))));
        lines.extend(diagram.arrows.iter().map(|arrow| {
            let style = if arrow.dashed { ", style=dashed" } else { "" };
            format!("  {} -> {} [label={}{style}];", arrow.from, arrow.to, dot_label(&arrow.lines))
        }));
        lines.join("\n") + "\n}\n"
    }
}
