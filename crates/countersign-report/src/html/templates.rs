//! The templates, and the ways in which a text or a time becomes HTML.

use std::fmt::Write;
use std::sync::LazyLock;

use countersign_contract::Timestamp;
use countersign_text::safe::plain;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, HtmlEscape, UndefinedBehavior, Value};

/// The style sheet of the report and its parts. It follows the reader's light or dark setting.
pub const STYLE: &str = include_str!("../../templates/report.css");

/// A name's extension is what turns HTML escaping on.
const SOURCES: [(&str, &str); 9] = [
    ("report.css", STYLE),
    ("report.html", include_str!("../../templates/report.html")),
    ("outcome.html", include_str!("../../templates/outcome.html")),
    ("headline.html", include_str!("../../templates/headline.html")),
    ("stages.html", include_str!("../../templates/stages.html")),
    ("criteria.html", include_str!("../../templates/criteria.html")),
    ("checks.html", include_str!("../../templates/checks.html")),
    ("diff.html", include_str!("../../templates/diff.html")),
    ("history.html", include_str!("../../templates/history.html")),
];

static TEMPLATES: LazyLock<Result<Environment<'static>, Error>> = LazyLock::new(|| {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    let mut environment = Environment::new();
    environment.set_syntax(syntax.build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("prose", |text: &str| Value::from_safe_string(prose(text)));
    for (name, source) in SOURCES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
});

/// No data can make a template fail, so a failure is our fault and says so.
pub(super) fn render(name: &str, context: Value) -> String {
    let html = match &*TEMPLATES {
        Ok(templates) => {
            let rendered = templates.get_template(name).and_then(|found| found.render(context));
            rendered.map_err(|error| format!("{error:#}"))
        }
        Err(error) => Err(format!("{error:#}")),
    };
    debug_assert!(html.is_ok(), "{}", html.unwrap_err());
    html.unwrap_or_else(|error| {
        format!("Countersign could not write this page, which is a bug: {}", HtmlEscape(&error))
    })
}

/// Anyone's text as HTML. All of it is escaped, and what stands between backticks is set as code.
pub fn prose(text: &str) -> String {
    let text = plain(text);
    let (mut html, mut rest) = (String::new(), &*text);
    while let Some((before, after)) = rest.split_once('`') {
        _ = write!(html, "{}", HtmlEscape(before));
        match after.split_once('`') {
            Some((code, behind)) if !code.is_empty() && !code.contains('\n') => {
                _ = write!(html, "<code>{}</code>", HtmlEscape(code));
                rest = behind;
            }
            _ => {
                html.push('`');
                rest = after;
            }
        }
    }
    _ = write!(html, "{}", HtmlEscape(rest));
    html
}

/// A `<time>` element that reads "31 Dec 2026, 11:47 UTC".
pub fn time(at: Timestamp) -> String {
    format!("<time datetime=\"{at}\">{}</time>", at.in_words())
}
