//! A directive that the user answers, as a form with what is being decided.

use countersign::judging::ExceptionStatus;
use countersign::{Activity, Choice, Directive, Role, Subject, Waiting};
use minijinja::{Value, context};

/// How the titles begin of the sections of a question that the page has a better form of.
const SHOWN_ELSEWHERE: [&str; 4] =
    ["What changed since", "Checks that the engine ran", "The executor's claim", "Open findings"];

/// How the line begins that tells how to fault only the summary, for which the form has a box.
const HOW_TO_FAULT_THE_SUMMARY: &str = "If only this wording is wrong";

/// `None` if the directive is not for a user. One may also stand in for the coordinator at an acceptance.
pub fn describe(directive: &Directive) -> Option<Value> {
    let is_open_acceptance = directive.activity == Activity::Accept && directive.claim().is_none();
    if directive.role != Role::User && !is_open_acceptance {
        return None;
    }
    let kind = match (directive.waiting(), directive.activity) {
        (Some(Waiting::Question), _) => "question",
        (Some(Waiting::Ruling), _) => "ruling",
        (_, Activity::Approve | Activity::Accept) => "approval",
        (_, Activity::Ask | Activity::Wait) => "answer",
        _ => "choice",
    };
    let mut sections = sections_of(&directive.question());
    let opening = sections.remove(0).text();
    // The rest of the opening tells how to word a reply, which the form does here.
    let lead = match opening.rsplit_once("Choose an `exit`") {
        Some((own_words, _)) if kind == "answer" => own_words,
        _ => opening.split("\n\n").next().unwrap_or_default(),
    };
    sections
        .retain(|section| !SHOWN_ELSEWHERE.iter().any(|title| section.title.starts_with(title)));
    let is_on_the_plan = directive.subject == Some(Subject::Plan);
    let sections = sections.iter().map(|section| {
        let is_background = section.title == "Contract"
            || section.title == "Still owed"
            || (section.title == "The plan" && !is_on_the_plan);
        section.to_value(!is_background)
    });
    let example = &directive.example()["answer"];
    Some(context! {
        kind,
        ticket => directive.ticket.to_string(),
        title => directive.summary(),
        lead => lead.trim().replace("\n  │ ", "\n"),
        sections => sections.collect::<Value>(),
        choices => directive.choices().iter().map(choice).collect::<Value>(),
        exceptions => directive.exceptions().iter().map(exception).collect::<Value>(),
        takes_comments => !is_on_the_plan && kind != "answer",
        can_fault_the_summary => directive.can_fault_the_summary(),
        takes_answer => !example.is_null(),
        json_example => if example.is_null() || example.is_string() { None } else { Some(example.to_string()) },
    })
}

fn choice(choice: &Choice) -> Value {
    context! { name => &choice.name, meaning => &choice.meaning, gives_up => choice.gives_up }
}

fn exception(status: &ExceptionStatus) -> Value {
    context! {
        id => &status.id,
        kind => status.kind.as_str(),
        detail => &status.detail,
        request => status.request.as_deref(),
    }
}

#[derive(Default)]
struct Section {
    title: String,
    blocks: Vec<Block>,
}

struct Block {
    is_fenced: bool,
    text: String,
}

/// The question's opening, and then each of its sections. The engine quotes other people's text so that
/// it can begin no line, and sets output in fences that it cannot close, so neither can pose as a heading.
fn sections_of(question: &str) -> Vec<Section> {
    let (mut sections, mut section) = (Vec::new(), Section::default());
    let mut open_fence = None;
    // The first line is the title.
    for line in question.lines().skip(1) {
        if let Some(fence) = open_fence {
            if line == fence {
                open_fence = None;
            } else {
                section.add(line, true);
            }
        } else if line.starts_with("```") {
            open_fence = Some(line.trim_end_matches(|letter| letter != '`'));
        } else if let Some(title) = line.strip_prefix("## ") {
            let next = Section { title: title.to_owned(), blocks: Vec::new() };
            sections.push(std::mem::replace(&mut section, next));
        } else if !line.starts_with(HOW_TO_FAULT_THE_SUMMARY) {
            section.add(line, false);
        }
    }
    sections.push(section);
    sections
}

impl Section {
    fn add(&mut self, line: &str, is_fenced: bool) {
        match self.blocks.last_mut() {
            Some(block) if block.is_fenced == is_fenced => block.text.extend(["\n", line]),
            _ => self.blocks.push(Block { is_fenced, text: line.to_owned() }),
        }
    }

    fn text(&self) -> String {
        let blocks: Vec<&str> = self.blocks.iter().map(|block| block.text.trim()).collect();
        blocks.join("\n\n")
    }

    fn to_value(&self, is_open: bool) -> Value {
        let blocks = self.blocks.iter().filter(|block| !block.text.trim().is_empty());
        let blocks = blocks
            .map(|block| context! { is_fenced => block.is_fenced, text => block.text.trim_end() });
        context! { title => &self.title, is_open, blocks => blocks.collect::<Value>() }
    }
}
