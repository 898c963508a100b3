//! Following a check's command through package scripts, makefiles and shell scripts.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use countersign_contract::{extension, file_name, parent, resolve_path};
use serde_json::Value;

use crate::Files;
use crate::ecosystems::make::Makefile;
use crate::files::{has_word, is_listed, read_text, speaks_of_tests};
use crate::shell::{self, Command};

/// No real check runs more. The limit ends scripts that expand without end.
const MOST_COMMANDS: usize = 20_000;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "source", "."];
const INTERPRETERS: [&str; 7] = ["python", "node", "tsx", "ts-node", "ruby", "perl", "tclsh"];
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// What a command runs, as far as can be seen without running it.
#[derive(Debug, Default)]
pub(crate) struct Trail {
    pub commands: Vec<Command>,
    /// Files that are part of the check as a whole. Some may not exist, and would take over if they did.
    pub scripts: BTreeSet<String>,
    /// The scripts that are run from each `package.json`.
    pub package_scripts: BTreeMap<String, BTreeSet<String>>,
    /// The goals that are asked of each makefile.
    pub make_goals: BTreeMap<String, BTreeSet<String>>,
    /// Whether it runs a file of the project whose commands are not among `commands`.
    pub has_unread_script: bool,
}

impl Trail {
    pub fn follow(argvs: &[&[String]], files: &dyn Files, paths: &[String]) -> Self {
        let mut follower = Follower {
            files,
            paths: paths.iter().map(String::as_str).collect(),
            queue: VecDeque::new(),
            seen: HashSet::new(),
            trail: Self::default(),
        };
        for argv in argvs {
            let command = Command { words: argv.to_vec(), is_captured: false };
            follower.queue.push_back((Place::default(), vec![command]));
        }
        while let Some((mut place, commands)) = follower.queue.pop_front() {
            for command in commands {
                if follower.trail.commands.len() == MOST_COMMANDS {
                    return follower.trail;
                }
                follower.follow(&command, &mut place);
                follower.trail.commands.push(command);
            }
        }
        follower.trail
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().flat_map(|command| &command.words).map(String::as_str)
    }

    /// Whether any word names one of `programs`, in whatever folder.
    pub fn names(&self, programs: &[&str]) -> bool {
        self.words().any(|word| programs.contains(&file_name(word)))
    }

    /// Whether `folder` is the top, is named by a command, or has a package whose scripts are run.
    pub fn may_run_in(&self, folder: &str) -> bool {
        let names_it = |word: &str| word.trim_start_matches("./").trim_end_matches('/') == folder;
        folder.is_empty()
            || self.package_scripts.keys().any(|manifest| parent(manifest) == folder)
            || self.words().any(names_it)
    }

    pub fn sets_variable(&self, name: &str) -> bool {
        self.words().any(|word| word.split_once('=').is_some_and(|(left, _)| left == name))
    }
}

/// Each command that the shell's `line` would run, as far as package scripts, makefiles and shell scripts
/// show it. A command is its program and arguments, without assignments and wrappers such as `npx`.
pub fn commands_behind(line: &str, files: &dyn Files) -> Vec<Vec<String>> {
    let argv = ["sh", "-c", line].map(str::to_owned);
    let trail = Trail::follow(&[&argv], files, &files.paths());
    let programs = trail.commands.iter().skip(1).map(Command::program);
    programs.filter(|words| !words.is_empty()).map(<[String]>::to_vec).collect()
}

/// Whether a command starts a runner that finds its tests by convention.
pub(crate) fn starts_runner(command: &Command) -> bool {
    const RUNNERS: &str =
        "pytest py.test unittest jest vitest mocha --test nextest ctest mvn mvnw gradle gradlew";
    let names = || command.words.iter().map(|word| file_name(word));
    names().any(|name| is_listed(RUNNERS, name))
        || (names().any(|name| name == "go" || name == "cargo")
            && names().any(|name| name == "test"))
}

/// The line that the program `name` is given to run, if it is a shell with `-c`.
pub(crate) fn line_for_shell<'a>(name: &str, arguments: &'a [String]) -> Option<&'a str> {
    if !SHELLS.contains(&name) {
        return None;
    }
    let has_line =
        |flag: &String| flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c');
    let flag = arguments.iter().position(has_line)?;
    Some(arguments.get(flag + 1).map_or("", String::as_str))
}

/// A program's name without a version at its end, as in `python3.11`.
pub(crate) fn without_version(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

#[derive(Clone, Default)]
struct Place {
    folder: String,
    /// The shell script that the command stands in.
    script: Option<String>,
}

struct Follower<'a> {
    files: &'a dyn Files,
    paths: BTreeSet<&'a str>,
    queue: VecDeque<(Place, Vec<Command>)>,
    /// Each file, with the script or the goal in it, that has been followed.
    seen: HashSet<(String, String)>,
    trail: Trail,
}

impl Follower<'_> {
    fn follow(&mut self, command: &Command, place: &mut Place) {
        let Some((program, arguments)) = command.program().split_first() else { return };
        let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
        let name = file_name(program);
        if starts_runner(command) {
            self.follow_preloads(arguments, place);
        }
        match name {
            "cd" | "pushd" => {
                if let Some(folder) = operands.next().filter(|folder| !folder.contains('$')) {
                    place.folder = resolve_path(&place.folder, folder).unwrap_or_default();
                }
            }
            "make" | "gmake" => self.follow_make(arguments, place),
            "npm" | "pnpm" | "yarn" | "bun" | "turbo" | "lerna" | "run-s" | "run-p"
            | "npm-run-all" | "concurrently" => self.follow_package(name, arguments, place),
            "node" if arguments.iter().any(|word| word == "--run") => {
                self.follow_package(name, arguments, place);
            }
            "just" | "task" => {
                for file in ["justfile", "Justfile", ".justfile", "Taskfile.yml", "Taskfile.yaml"] {
                    self.trail.scripts.extend(self.find(file, place));
                }
            }
            "diff" | "cmp" => {
                for operand in operands.filter(|it| has_word(it, &["expected", "golden", "want"])) {
                    self.trail.scripts.extend(self.find(operand, place));
                }
            }
            _ if SHELLS.contains(&name) => {
                if let Some(line) = line_for_shell(name, arguments) {
                    self.queue.push_back((place.clone(), shell::commands(line)));
                } else if let Some(script) = operands.find(|word| *word != "pipefail") {
                    self.follow_script(script, true, command, place);
                }
            }
            _ if INTERPRETERS.contains(&without_version(name)) => {
                if !arguments.iter().any(|word| word == "-m")
                    && let Some(script) = operands.find(|word| self.find(word, place).is_some())
                {
                    self.follow_script(script, false, command, place);
                }
            }
            _ if program.contains(['/', '.']) => self.follow_script(program, false, command, place),
            _ => {}
        }
    }

    /// Finds the modules that a runner is told to load before the tests.
    fn follow_preloads(&mut self, arguments: &[String], place: &Place) {
        let words: Vec<&str> = arguments.iter().flat_map(|word| word.splitn(2, '=')).collect();
        for pair in words.windows(2) {
            if ["--require", "-r", "--import", "--loader", "--config"].contains(&pair[0]) {
                let names = ["", ".js", ".cjs"].map(|extension| format!("{}{extension}", pair[1]));
                self.trail.scripts.extend(names.iter().find_map(|name| self.find(name, place)));
            }
        }
    }

    /// The file that a word names. What a variable or a substitution stands for is guessed.
    fn find(&self, word: &str, place: &Place) -> Option<String> {
        let relative = match word.rfind(['$', ')', '}']) {
            Some(at) => word[at..].split_once('/')?.1,
            None => word,
        };
        let folders = [&*place.folder, place.script.as_deref().map_or("", parent), ""];
        let mut candidates =
            folders.into_iter().filter_map(|folder| resolve_path(folder, relative));
        candidates.find(|path| self.paths.contains(&**path))
    }

    /// A check also runs the program under test, which may well be a script, and which must never be
    /// put back. So a script counts as part of the check only on some sign that it is.
    fn follow_script(&mut self, word: &str, by_shell: bool, command: &Command, place: &Place) {
        let Some(path) = self.find(word, place) else { return };
        if self.trail.scripts.contains(&path) {
            return;
        }
        let name = file_name(&path);
        if ["gradlew", "mvnw"].contains(&name) {
            self.trail.scripts.insert(path);
            return;
        }
        let text = read_text(self.files, &path).unwrap_or_default();
        let first_line = text.lines().next().unwrap_or_default();
        let is_shell = by_shell
            || ["sh", "bash"].contains(&extension(&path))
            || (first_line.starts_with("#!") && has_word(first_line, &SHELLS));
        let commands = if is_shell { shell::commands(&text) } else { Vec::new() };
        let decides_the_exit_status = is_shell
            && place.script.is_none()
            && !command.is_captured
            && command.words.last().is_some_and(|last| last == word)
            && !has_word(name, &["build", "configure", "install", "compile", "generate"]);
        let is_part_of_check =
            speaks_of_tests(&path) || decides_the_exit_status || commands.iter().any(starts_runner);
        if !(is_shell && is_part_of_check) {
            self.trail.has_unread_script = true;
        }
        if is_part_of_check {
            let place = Place { folder: place.folder.clone(), script: Some(path.clone()) };
            self.queue.push_back((place, commands));
            self.trail.scripts.insert(path);
        }
    }

    fn follow_make(&mut self, arguments: &[String], place: &Place) {
        let (mut folder, mut named, mut goals) = (place.folder.clone(), None, Vec::new());
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let mut value = |flag| match argument.strip_prefix(flag) {
                Some("") => arguments.next(),
                attached => attached,
            };
            if let Some(inner) = value("-C").or_else(|| value("--directory=")) {
                folder = resolve_path(&folder, inner).unwrap_or_default();
            } else if let Some(file) = value("-f").or_else(|| value("--file=")) {
                named = Some(file);
            } else if !argument.contains(['=', '>'])
                && !argument.starts_with(|it: char| it == '-' || it.is_ascii_digit())
            {
                goals.push(argument.to_owned());
            }
        }
        let names = named.map_or(MAKEFILES.to_vec(), |file| vec![file]);
        let candidates: Vec<_> =
            names.iter().filter_map(|name| resolve_path(&folder, name)).collect();
        let Some(found) = candidates.iter().position(|it| self.paths.contains(&**it)) else {
            return;
        };
        // Make would read these in its place.
        self.trail.scripts.extend(candidates[..found].iter().cloned());

        let mut sources = vec![candidates[found].clone()];
        let mut text = read_text(self.files, &sources[0]).unwrap_or_default();
        for included in Makefile::parse(&text).includes() {
            let Some(path) = resolve_path(&folder, &included) else { continue };
            match read_text(self.files, &path) {
                Some(_) if sources.contains(&path) => {}
                Some(more) => {
                    text = format!("{text}\n{more}");
                    sources.push(path);
                }
                // Make would read it as soon as it is there.
                None => drop(self.trail.scripts.insert(path)),
            }
        }
        let makefile = Makefile::parse(&text);
        if goals.is_empty() {
            goals.extend(makefile.default_goal());
        }
        goals.retain(|goal| self.seen.insert((sources[0].clone(), goal.clone())));
        for recipe in makefile.recipes(&goals) {
            let place = Place { folder: folder.clone(), script: None };
            self.queue.push_back((place, shell::commands(&recipe)));
        }
        let targets = makefile.test_targets(&goals);
        // Make skips a target that is not declared phony once there is a file of its name.
        for target in
            targets.iter().filter(|target| speaks_of_tests(target) && !target.contains('.'))
        {
            self.trail
                .scripts
                .extend(resolve_path(&folder, target).filter(|it| !self.paths.contains(&**it)));
        }
        for source in sources {
            self.trail.make_goals.entry(source).or_default().extend(targets.iter().cloned());
        }
    }

    fn follow_package(&mut self, tool: &str, arguments: &[String], place: &Place) {
        const ELSEWHERE: &str = "-r --recursive -w -ws --workspace --workspaces workspace workspaces --filter -F --prefix -C --dir --cwd";
        let own = arguments.iter().take_while(|word| *word != "--");
        let mut flags = own.clone().filter_map(|word| word.split('=').next());
        let reaches_others =
            ["turbo", "lerna"].contains(&tool) || flags.any(|flag| is_listed(ELSEWHERE, flag));
        let own_manifest = resolve_path(&place.folder, "package.json").unwrap_or_default();
        let manifests: Vec<&str> = if reaches_others {
            self.paths.iter().copied().filter(|path| file_name(path) == "package.json").collect()
        } else {
            vec![&own_manifest]
        };
        for manifest in manifests {
            let Some(text) = read_text(self.files, manifest) else { continue };
            let package: Value = serde_json::from_str(&text).unwrap_or_default();
            let Some(scripts) = package["scripts"].as_object() else { continue };
            let is_asked = |name: &&String| {
                own.clone().any(|word| match word.trim_start_matches("npm:") {
                    "t" => *name == "test",
                    word => match word.split_once('*') {
                        Some((prefix, _)) => !prefix.is_empty() && name.starts_with(prefix),
                        None => *name == word,
                    },
                })
            };
            for asked in scripts.keys().filter(is_asked) {
                for name in [format!("pre{asked}"), asked.clone(), format!("post{asked}")] {
                    if let Some(line) = scripts.get(&name).and_then(Value::as_str)
                        && self.seen.insert((manifest.to_owned(), name.clone()))
                    {
                        let place = Place { folder: parent(manifest).to_owned(), script: None };
                        self.queue.push_back((place, shell::commands(line)));
                    }
                    self.trail.package_scripts.entry(manifest.into()).or_default().insert(name);
                }
            }
        }
    }
}
