//! The templates of the screens.

use std::sync::LazyLock;

use countersign::{Error, html};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};

/// A name's extension is what turns HTML escaping on.
const SOURCES: [(&str, &str); 7] = [
    ("macros.html", include_str!("../templates/macros.html")),
    ("list.html", include_str!("../templates/list.html")),
    ("run.html", include_str!("../templates/run.html")),
    ("next_move.html", include_str!("../templates/next_move.html")),
    ("other_moves.html", include_str!("../templates/other_moves.html")),
    ("output.html", include_str!("../templates/output.html")),
    ("failure.html", include_str!("../templates/failure.html")),
];

static TEMPLATES: LazyLock<Result<Environment<'static>, minijinja::Error>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("prose", |text: &str| Value::from_safe_string(html::prose(text)));
    environment.add_filter("plain", |text: &str| countersign::plain(text).into_owned());
    for (name, source) in SOURCES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
});

/// No data can make a template fail, so a failure is our fault and says so on the page.
pub fn render(name: &str, context: Value) -> String {
    let bug = |error: &minijinja::Error| {
        html::prose(&format!("Countersign could not draw this, which is a bug: {error:#}"))
    };
    match &*TEMPLATES {
        Ok(templates) => match templates.get_template(name).and_then(|it| it.render(context)) {
            Ok(html) => html,
            Err(error) => bug(&error),
        },
        Err(error) => bug(error),
    }
}

/// What went wrong and what to do, as HTML with a line for each problem.
pub fn explain(error: &Error) -> String {
    let mut lines = Vec::new();
    for problem in error.problems() {
        lines.push(problem.to_string());
    }
    if lines.is_empty() {
        let mut letters = error.message().chars();
        let first = letters.next().unwrap_or(' ').to_uppercase();
        let rest = letters.as_str().trim_end_matches('.');
        lines.push(format!("{first}{rest}. {}", error.hint()));
    }
    html::prose(&lines.join("\n"))
}

pub fn failure(error: &Error) -> String {
    render("failure.html", context! { explanation => Value::from_safe_string(explain(error)) })
}
