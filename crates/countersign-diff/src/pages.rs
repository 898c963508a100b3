//! A whole change for a reader, in pages of a fixed size.

use std::collections::{BTreeMap, VecDeque};

use crate::stat::count_files;
use crate::{ChangedPath, Class, FileDiff, FileState, list_paths, order};

/// The smallest size of a page. It holds the longest heading and the longest line together.
pub const MIN_PAGE_BYTES: usize = 2048;

/// Kept free on each page for the line that says how much is to come.
const FOOTER_BYTES: usize = 100;
/// The least that the list of files may take. It is enough to count every class and status.
const MIN_OVERVIEW_BYTES: usize = 1024;
/// Enough for a heading of that list and one line that counts its files.
const MIN_SECTION_BYTES: usize = 80;
/// Generated files are rarely worth naming, so their list is short however large the page is.
const GENERATED_LIST_BYTES: usize = 400;
/// Finding out that a content is generated costs loading it. So that a page costs little more than
/// it shows, only this many such files are moved to the end, and any others stay in their place.
const MAX_MOVED_TO_END: usize = 200;

/// One page of a change. Its text is safe for a terminal, and needs a fence in Markdown.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Its number, counted from 1.
    pub number: usize,
    /// Its lines. Unless it is the last page, its last line says how many files are still to come.
    pub text: String,
    /// Whether nothing comes after it.
    pub is_last: bool,
}

/// The change to `files` in pages of at most `page_bytes`, or [`MIN_PAGE_BYTES`] if that is more.
/// There is always a first page. Use [`Iterator::nth`] for a later one.
///
/// The first page starts by naming every file, or counting it by folder. The
/// [readable diffs](FileDiff::readable) follow in the order of their [`Class`], and a diff continues
/// from one page to the next. Two rules keep bulk from pushing the real change off the first page.
/// Files in folders where very many changed come last in their class. And a diff that is larger
/// than a page shows only its start in its place, and the rest after the new tests.
///
/// `load` gives a file's old and new state. It is called only when a page gets to that file, and
/// may be called twice for one file, for which it must give the same.
pub fn pages<'a>(
    files: impl IntoIterator<Item = ChangedPath<'a>>,
    page_bytes: usize,
    load: impl FnMut(&str) -> (FileState, FileState),
) -> impl Iterator<Item = Page> {
    let mut files: Vec<_> = files.into_iter().collect();
    order::sort(&mut files);
    let page_bytes = page_bytes.max(MIN_PAGE_BYTES);
    let first_generated = files.partition_point(|file| file.class != Class::Generated);
    let overview = overview(&files, MIN_OVERVIEW_BYTES.max(page_bytes / 4));
    let generated = files.split_off(first_generated).into();
    Pages {
        load,
        room: page_bytes - FOOTER_BYTES,
        overview,
        pages_given: 0,
        current: None,
        ordinary: files.into(),
        unfinished: VecDeque::new(),
        generated,
        moved_to_end: 0,
    }
}

/// Names or counts every file, under a heading for each class and status.
fn overview(files: &[ChangedPath<'_>], max_bytes: usize) -> String {
    // With this before it, no name can pass for a heading.
    const INDENT: &str = "  ";
    let mut sections: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for file in files {
        sections.entry((file.class, file.status)).or_default().push(file.path);
    }
    let mut text = format!("{} changed.\n", count_files(files.len()));
    while let Some(((class, status), paths)) = sections.pop_first() {
        let title = match class {
            Class::ExistingTest => "Existing tests and their set-up",
            Class::Code => "Code",
            Class::NewTest => "New tests",
            Class::Generated => "Generated, vendored or binary",
        };
        // The earlier sections matter more, so each may take half of what the later ones can spare.
        let spare = max_bytes.saturating_sub(text.len() + sections.len() * MIN_SECTION_BYTES);
        let mut share = if sections.is_empty() { spare } else { MIN_SECTION_BYTES.max(spare / 2) };
        if class == Class::Generated {
            share = share.min(GENERATED_LIST_BYTES);
        }
        let heading = format!("{title}, {status}:\n");
        text.push_str(&heading);
        for line in list_paths(paths, share.saturating_sub(heading.len()), INDENT.len()) {
            text.push_str(&format!("{INDENT}{line}\n"));
        }
    }
    text.push('\n');
    text
}

struct Pages<'a, Load> {
    load: Load,
    /// The bytes of a page, without its footer.
    room: usize,
    /// What the first page starts with. It is empty after that page.
    overview: String,
    pages_given: usize,
    /// The diff that the last page did not finish.
    current: Option<Section>,
    /// The next three are shown one after the other. First, the files that are not generated.
    ordinary: VecDeque<ChangedPath<'a>>,
    /// The large files whose start has been shown, each with how many bytes of its body that was.
    unfinished: VecDeque<(&'a str, usize)>,
    generated: VecDeque<ChangedPath<'a>>,
    moved_to_end: usize,
}

/// A file's diff, or a part of it, on its way onto pages.
struct Section {
    heading: String,
    /// The heading for the pages after its first.
    continued: String,
    body: String,
    /// How many bytes of the body have been shown.
    shown: usize,
    /// Whether the body is only the start of a large diff.
    is_only_the_start: bool,
}

impl Section {
    fn of(diff: &FileDiff) -> Self {
        let readable = diff.readable();
        let continued = format!("=== {} (continued)\n", readable.path);
        Self {
            heading: readable.heading(),
            continued,
            body: readable.body(),
            shown: 0,
            is_only_the_start: false,
        }
    }

    /// Adds as much as fits in `room` to `page`, and says whether that was all.
    fn write(&mut self, page: &mut String, room: usize) -> bool {
        let heading = if self.shown == 0 { &self.heading } else { &self.continued };
        let Some(free) = room.checked_sub(page.len() + heading.len()) else { return false };
        let rest = self.body.get(self.shown..).unwrap_or_default();
        let lines = whole_lines(rest, free);
        if lines.is_empty() && !rest.is_empty() {
            return false;
        }
        page.extend([heading, lines]);
        self.shown += lines.len();
        lines.len() == rest.len()
    }
}

/// The first lines of `text` that fit in `max_bytes`.
fn whole_lines(text: &str, max_bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(max_bytes)];
    &start[..start.rfind('\n').map_or(0, |at| at + 1)]
}

impl<Load: FnMut(&str) -> (FileState, FileState)> Pages<'_, Load> {
    fn load(&mut self, path: &str) -> FileDiff {
        let (old, new) = (self.load)(path);
        FileDiff::new(path, old, new)
    }

    /// The last line of a page on which `section` did not end.
    fn footer(&self, section: &Section) -> String {
        let mut to_come = self.ordinary.len() + self.unfinished.len() + self.generated.len();
        // The start of a large diff is already counted among the unfinished ones.
        if !section.is_only_the_start {
            to_come += 1;
        }
        format!("[End of page {}. Still to come: {}.]\n", self.pages_given, count_files(to_come))
    }

    fn next_section(&mut self) -> Option<Section> {
        while let Some(file) = self.ordinary.pop_front() {
            let diff = self.load(file.path);
            let may_move =
                file.class != Class::ExistingTest && self.moved_to_end < MAX_MOVED_TO_END;
            if may_move && diff.has_generated_content() {
                self.generated.insert(self.moved_to_end, file);
                self.moved_to_end += 1;
                continue;
            }
            let mut section = Section::of(&diff);
            if section.body.len() > self.room && !self.ordinary.is_empty() {
                let start = whole_lines(&section.body, self.room / 4).len();
                section.body.truncate(start);
                section
                    .body
                    .push_str("[This diff is large. Its rest comes after the other files.]\n");
                section.is_only_the_start = true;
                self.unfinished.push_back((file.path, start));
            }
            return Some(section);
        }
        if let Some((path, shown)) = self.unfinished.pop_front() {
            return Some(Section { shown, ..Section::of(&self.load(path)) });
        }
        let file = self.generated.pop_front()?;
        Some(Section::of(&self.load(file.path)))
    }
}

impl<Load: FnMut(&str) -> (FileState, FileState)> Iterator for Pages<'_, Load> {
    type Item = Page;

    fn next(&mut self) -> Option<Page> {
        if self.pages_given > 0 && self.current.is_none() {
            return None;
        }
        self.pages_given += 1;
        let mut text = std::mem::take(&mut self.overview);
        while let Some(mut section) = self.current.take().or_else(|| self.next_section()) {
            if !section.write(&mut text, self.room) {
                text.push_str(&self.footer(&section));
                self.current = Some(section);
                break;
            }
        }
        Some(Page { number: self.pages_given, text, is_last: self.current.is_none() })
    }
}
