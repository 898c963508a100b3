//! The gate's report as Markdown, for a job's summary or a pull request.

use countersign_text::markdown::Markdown;

use super::GateReport;

/// The longest list. With it, a summary stays below the 1 MiB that GitHub takes.
const MOST_ITEMS: usize = 200;

impl GateReport {
    /// The report as Markdown. It opens with the [headline](Self::headline).
    pub fn markdown(&self) -> String {
        let mut page = Markdown::of_no_run(&format!("Countersign: {}", self.headline()));
        for one in self.headline_disclosures().iter().take(MOST_ITEMS) {
            page.lead(format_args!("{}.", one.kind.title()), &one.detail);
        }
        for failure in &self.failures {
            page.paragraph(&failure.detail);
            write_list(&mut page, failure.items.iter().cloned());
        }
        for run in &self.runs {
            page.heading(2, run.goal.as_deref().unwrap_or("No goal yet"));
            let facts = run.facts().into_iter().map(|(label, fact)| format!("{label}: {fact}"));
            let run = [format!("Run: `{}`", run.run)];
            write_list(&mut page, run.into_iter().chain(facts));
        }
        if self.checkup.is_some() {
            page.heading(2, "Checks that the gate ran");
            write_list(&mut page, self.checks_in_words());
        }
        if !self.changed_files.is_empty() {
            page.heading(2, "Files changed");
            write_list(&mut page, self.changed_files.iter().map(|file| file.line()));
        }
        if !self.not_judged.is_empty() {
            page.heading(2, "Changed, and outside this gate");
            write_list(&mut page, self.not_judged.iter().map(|path| format!("`{path}`")));
        }
        page.finish()
    }
}

fn write_list(page: &mut Markdown, items: impl IntoIterator<Item = String>) {
    let mut items = items.into_iter().peekable();
    if items.peek().is_some() {
        page.start_list();
    }
    for item in items.by_ref().take(MOST_ITEMS) {
        page.item(0, &item);
    }
    match items.count() {
        0 => {}
        more => page.item(0, &format!("and {more} more")),
    }
}
