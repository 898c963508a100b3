//! Where the items of a Rust file lie, and which of them are tests.
//!
//! This works on tokens and not on a syntax tree. It thus takes syntax that is newer than itself, and
//! no nesting of expressions can exhaust the stack.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Modules that lie deeper are taken as single items.
const MOST_DEPTH: usize = 16;
/// Every import in a group repeats the path before it, so that must be short.
const MOST_PATH_BYTES: usize = 200;

pub struct Source {
    pub text: String,
    pub items: Vec<Item>,
    /// Whether it begins with `#![cfg(test)]`.
    pub is_test_only: bool,
}

#[derive(Default)]
pub struct Item {
    /// Its keyword, such as `fn`. The inner attributes at the start of a block are an item with none.
    pub kind: String,
    pub name: String,
    /// Where it lies, with the blank space and the comments before it.
    pub range: Range<usize>,
    /// Where its documentation lies, line by line.
    pub docs: Vec<Range<usize>>,
    /// Whether only a test build has it.
    pub is_test: bool,
    /// Whether it is a test function.
    pub is_case: bool,
    /// For a `use`: each name that it brings in, with the path that does so.
    pub imports: Vec<(String, String)>,
    /// For a module, a trait or an `impl`: where its content begins, and the items there.
    pub body: Option<(usize, Vec<Item>)>,
}

impl Source {
    pub fn parse(text: String) -> Option<Self> {
        let parsed = text.parse::<TokenStream>().ok().map(|tokens| items(tokens, 0, 0));
        // The lexer keeps a copy of every text for its spans, until it is told that they are done with.
        proc_macro2::extra::invalidate_current_thread_spans();
        let (items, is_test_only) = parsed?;
        Some(Self { text, items, is_test_only })
    }
}

/// Every item and all that is inside it, each with the path of the block that it lies in.
pub fn walk<'a>(items: &'a [Item], scope: &str, found: &mut Vec<(String, &'a Item)>) {
    for item in items {
        found.push((scope.to_owned(), item));
        if let Some((_, inner)) = &item.body {
            walk(inner, &item.scope_within(scope), found);
        }
    }
}

impl Item {
    pub fn key(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    pub fn scope_within(&self, outer: &str) -> String {
        format!("{outer}/{}", &self.name[..self.name.floor_char_boundary(100)])
    }
}

pub fn declares_test_module(items: &[Item], name: &str) -> bool {
    items.iter().any(|item| item.is_test && item.kind == "mod" && item.name == name)
}

fn is_punct(token: Option<&TokenTree>, wanted: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == wanted)
}

fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<&Group> {
    match token {
        Some(TokenTree::Group(group)) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// The items of a block whose content begins at `start`, and whether the block is for tests only.
fn items(stream: TokenStream, start: usize, depth: usize) -> (Vec<Item>, bool) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut header = Item { range: start..start, ..Item::default() };
    let mut at = 0;
    while is_punct(tokens.get(at), '#')
        && is_punct(tokens.get(at + 1), '!')
        && let Some(attribute) = group(tokens.get(at + 2), Delimiter::Bracket)
    {
        note_attribute(&mut header, &tokens[at], attribute);
        header.range.end = attribute.span().byte_range().end;
        at += 3;
    }
    let is_test_only = std::mem::take(&mut header.is_test);
    let mut end = header.range.end;
    let mut items = vec![header];
    while at < tokens.len() {
        let mut item = Item::default();
        while is_punct(tokens.get(at), '#')
            && let Some(attribute) = group(tokens.get(at + 1), Delimiter::Bracket)
        {
            note_attribute(&mut item, &tokens[at], attribute);
            at += 2;
        }
        at += read_item(&mut item, &tokens[at..], depth);
        item.range = end..tokens[at - 1].span().byte_range().end.max(end);
        end = item.range.end;
        items.push(item);
    }
    (items, is_test_only)
}

fn note_attribute(item: &mut Item, hash: &TokenTree, attribute: &Group) {
    let tokens: Vec<TokenTree> = attribute.stream().into_iter().collect();
    let path = tokens
        .iter()
        .take_while(|it| !matches!(it, TokenTree::Group(_)) && !is_punct(Some(it), '='));
    match &*path.last().map(ToString::to_string).unwrap_or_default() {
        "doc" if is_punct(tokens.get(1), '=') => {
            item.docs.push(hash.span().byte_range().start..attribute.span().byte_range().end);
        }
        "cfg" => {
            item.is_test |=
                group(tokens.get(1), Delimiter::Parenthesis).is_some_and(|it| needs_test(it, 0));
        }
        "test" | "rstest" | "test_case" | "quickcheck" | "proptest" | "wasm_bindgen_test" => {
            (item.is_test, item.is_case) = (true, true);
        }
        _ => {}
    }
}

/// Whether a list of conditions, all of which must hold, has `test` among them.
fn needs_test(conditions: &Group, depth: usize) -> bool {
    let tokens: Vec<TokenTree> = conditions.stream().into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Ident(name) if name == "all" && depth < MOST_DEPTH => {
            group(tokens.get(at + 1), Delimiter::Parenthesis)
                .is_some_and(|it| needs_test(it, depth + 1))
        }
        TokenTree::Ident(name) => name == "test" || name == "doctest",
        _ => false,
    })
}

/// Reads the item that `tokens` begin with, after its attributes, and returns how many it takes.
fn read_item(item: &mut Item, tokens: &[TokenTree], depth: usize) -> usize {
    const QUALIFIERS: [&str; 6] = ["pub", "unsafe", "safe", "async", "default", "extern"];
    const ENDED_BY_SEMICOLON: [&str; 4] = ["const", "static", "use", "type"];
    let mut words: Vec<String> = Vec::new();
    let (mut angles, mut length) = (0_usize, 0);
    for token in tokens {
        length += 1;
        match token {
            TokenTree::Ident(word) if angles == 0 => {
                let word = word.to_string();
                if words == ["const"] && word == "fn" {
                    words.clear();
                }
                if !QUALIFIERS.contains(&&*word) || words.first().is_some_and(|it| it != "const") {
                    words.push(word);
                }
            }
            TokenTree::Punct(punct) => match punct.as_char() {
                ';' => break,
                '<' => angles += 1,
                '>' if length < 2 || !is_punct(tokens.get(length - 2), '-') => {
                    angles = angles.saturating_sub(1)
                }
                _ => {}
            },
            TokenTree::Group(block)
                if block.delimiter() == Delimiter::Brace
                    && angles == 0
                    && !words.first().is_some_and(|it| ENDED_BY_SEMICOLON.contains(&&**it)) =>
            {
                break;
            }
            _ => {}
        }
    }
    item.kind = words.first().cloned().unwrap_or_else(|| "?".into());
    item.name = match &*item.kind {
        "impl" => words[1..].split(|word| word == "where").next().unwrap_or_default().join(" "),
        "use" => words[1..].join(" "),
        _ => words.get(1).cloned().unwrap_or_default(),
    };
    // Such a macro takes the place of the standard one in every test below it.
    item.is_test |=
        item.kind == "macro_rules" && ["assert", "assert_eq", "assert_ne"].contains(&&*item.name);
    if item.kind == "use" {
        let keyword =
            tokens.iter().position(|it| matches!(it, TokenTree::Ident(word) if word == "use"));
        read_imports(
            &tokens[keyword.map_or(length, |at| at + 1)..length],
            "",
            0,
            &mut item.imports,
        );
    }
    let Some(block) = group(tokens[..length].last(), Delimiter::Brace) else { return length };
    if ["mod", "impl", "trait"].contains(&&*item.kind) && depth < MOST_DEPTH {
        let start = block.span_open().byte_range().end;
        let (inner, is_test_only) = items(block.stream(), start, depth + 1);
        item.is_test |= is_test_only;
        item.body = Some((start, inner));
    } else if length >= 2 && is_punct(tokens.get(length - 2), '!') {
        // A macro such as `proptest! { #[test] fn … }`.
        item.is_test |= block.stream().into_iter().any(|token| {
            group(Some(&token), Delimiter::Bracket)
                .and_then(|attribute| attribute.stream().into_iter().next())
                .is_some_and(|first| matches!(first, TokenTree::Ident(name) if name == "test"))
        });
    }
    length
}

/// Flattens a tree of imports such as `a::{self, b as c}`.
fn read_imports(
    tokens: &[TokenTree],
    prefix: &str,
    depth: usize,
    imports: &mut Vec<(String, String)>,
) {
    if depth == MOST_DEPTH || prefix.len() > MOST_PATH_BYTES {
        return;
    }
    for tree in tokens.split(|token| is_punct(Some(token), ',') || is_punct(Some(token), ';')) {
        let mut path = prefix.to_owned();
        for token in tree {
            match token {
                TokenTree::Group(inner) => {
                    read_imports(
                        &inner.stream().into_iter().collect::<Vec<_>>(),
                        &path,
                        depth + 1,
                        imports,
                    );
                }
                TokenTree::Ident(word) if word == "as" => path.push_str(" as "),
                other => path.push_str(&other.to_string()),
            }
        }
        if matches!(tree.last(), Some(TokenTree::Ident(_))) {
            let path = path.replace("::self", "");
            imports.push((path.rsplit([':', ' ']).next().unwrap_or_default().to_owned(), path));
        }
    }
}
