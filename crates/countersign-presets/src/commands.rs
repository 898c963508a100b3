//! The commands that an executor may run, from those of the project's checks.

use countersign_contract::file_name;

/// Words that name the job of a command. What follows one only chooses which part is done, and how.
const JOBS: &[&str] = &[
    "--test", "build", "check", "clippy", "ctest", "eslint", "jest", "lint", "mocha", "mypy",
    "nextest", "pyright", "pytest", "test", "tox", "tsc", "unittest", "verify", "vet", "vitest",
];

/// Commands that change nothing, some of which directives point to.
const FOR_READING: &[&str] = &[
    "countersign diff",
    "countersign log",
    "countersign status",
    "git diff",
    "git log",
    "git status",
];

/// The starts of the commands that run `checks`, which are shell lines, or parts of them.
///
/// `cargo test --workspace && cargo clippy` gives `cargo test` and `cargo clippy`. A command with no
/// known job is kept whole, so that `sh check.sh` does not allow every use of `sh`.
pub fn allowed_prefixes<'a>(checks: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut prefixes: Vec<String> = FOR_READING.iter().map(|&prefix| prefix.to_owned()).collect();
    for line in checks.into_iter().flat_map(str::lines) {
        for command in simple_commands(line) {
            let assignments = command.iter().take_while(|word| word.contains('=')).count();
            let (_, words) = command.split_at(assignments);
            if words.is_empty() {
                continue;
            }
            let length = match words.iter().position(|word| names_a_job(word)) {
                Some(job) => job + 1,
                None => words.len(),
            };
            prefixes.extend(as_prefix(&words[..length]));
            prefixes.extend(as_prefix(&command[..assignments + length]));
        }
    }
    prefixes.sort();
    prefixes.dedup();
    prefixes
}

fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    for word in shlex::split(line).unwrap_or_default() {
        let is_operator = matches!(word.as_str(), "&&" | "||" | "|" | ";");
        if !is_operator {
            words.push(word.trim_end_matches(';').to_owned());
        }
        if is_operator || word.ends_with(';') {
            commands.push(std::mem::take(&mut words));
        }
    }
    commands.push(words);
    commands
}

fn names_a_job(word: &str) -> bool {
    JOBS.contains(&file_name(word))
}

/// `words` as the start of a command, unless they hold something that a client's rules take for syntax.
fn as_prefix(words: &[String]) -> Option<String> {
    let mut quoted = Vec::new();
    for word in words {
        if word.contains(['(', ')', '*', '?', ',', '{', '}', '\''])
            || word.contains(char::is_control)
        {
            return None;
        }
        quoted.push(if word.contains(' ') { format!("'{word}'") } else { word.clone() });
    }
    Some(quoted.join(" "))
}
