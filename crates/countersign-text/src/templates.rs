//! The templates. Each is compiled when it is first needed, since a process usually needs only a few.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value};

macro_rules! templates {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("../templates/", $name)))),+] };
}

static TEMPLATES: LazyLock<Result<Environment<'static>, Error>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // Far more than the instruction of the largest run takes.
    environment.set_fuel(Some(500_000_000));
    let all = templates! {
        "directive.md" "intake.md" "plan.md" "repair_plan.md" "execute.md" "repair.md" "review_plan.md"
        "review.md" "approve.md" "accept.md" "decide.md" "question.md" "deliver.md" "control.md" "ask.md"
        "engine.md" "parts/own.md" "parts/contract.md" "parts/step.md" "parts/plan_background.md" "parts/findings.md"
        "parts/evidence.md" "parts/ways_out.md" "parts/budgets.md" "parts/plan_rules.md" "parts/plan.md"
        "parts/independence.md" "parts/follow_up.md" "parts/result.md" "parts/changes.md"
        "parts/start_notes.md" "parts/undo.md" "exam.md" "ruling.md" "parts/tests.md"
        "parts/already_failing.md" "parts/exceptions.md" "parts/how_to_rule.md"
    };
    environment.set_loader(move |wanted| {
        Ok(all.iter().find(|(name, _)| *name == wanted).map(|(_, source)| *source))
    });
    Ok(environment)
});

/// Renders the template `name`. No data can make that fail, so a failure is our fault and says so.
pub(crate) fn render(name: &str, context: Value) -> String {
    let environment = TEMPLATES.as_ref().map_err(Error::to_string);
    let text = environment.and_then(|environment| {
        environment
            .get_template(name)
            .and_then(|template| template.render(context))
            .map_err(|error| format!("{error:#}"))
    });
    debug_assert!(text.is_ok(), "{}", text.unwrap_err());
    text.unwrap_or_else(|error| {
        format!("Countersign could not write this text, which is a bug: {error}")
    })
}
