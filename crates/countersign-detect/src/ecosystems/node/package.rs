//! One `package.json`, and the command in it that suits each purpose.

use countersign_contract::extension;
use serde_json::Value;

use super::manager::Manager;
use crate::behaviour::{Behaviour, Flaw, flaw_of_option, is_known_tool};
use crate::findings::Draft;
use crate::project::{Project, join};

const SOURCES: [&str; 9] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "coffee"];
const UNIT_SCRIPTS: [&str; 2] = ["test:unit", "test-unit"];
const END_TO_END_SCRIPTS: [&str; 3] = ["test:e2e", "test-e2e", "e2e"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Tests,
    Types,
    Lint,
}

impl Purpose {
    /// The names of scripts for it, the likeliest first.
    fn scripts(self) -> &'static [&'static str] {
        match self {
            Self::Tests => &["test", "test:run", "test:unit", "test-unit", "test:ci", "tests"],
            Self::Types => &[
                "typecheck",
                "type-check",
                "types:check",
                "check:types",
                "check-types",
                "test:types",
                "lint:types",
                "check",
            ],
            Self::Lint => &["lint:check", "lint", "lint:ci", "check:lint"],
        }
    }
}

/// A command that can be a check.
pub struct Choice {
    pub run: String,
    /// The script that it runs as it is, if it does.
    pub script: Option<&'static str>,
    /// The script or the tool by which CI would name it.
    pub name: &'static str,
    /// Whether it would watch for changes without the variable `CI`.
    pub needs_ci: bool,
    pub warnings: Vec<String>,
}

/// A script that cannot be a check, and why.
pub struct Rejection {
    pub script: &'static str,
    pub reason: &'static str,
}

pub struct Package<'a> {
    project: &'a Project<'a>,
    pub folder: &'a str,
    pub manager: Manager,
    manifest: Value,
}

impl<'a> Package<'a> {
    pub fn read(project: &'a Project<'a>, folder: &'a str) -> Result<Self, String> {
        let text = if project.has(folder, "package.json") {
            project.text(folder, "package.json")
        } else {
            "{}".to_owned()
        };
        let manifest = serde_json::from_str(&text)
            .map_err(|error| format!("it is not valid JSON: {error}"))?;
        Ok(Self { project, folder, manager: Manager::of(project, folder), manifest })
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    pub fn has_scripts(&self) -> bool {
        self.manifest.get("scripts").is_some()
    }

    pub fn end_to_end_script(&self) -> Option<&'static str> {
        END_TO_END_SCRIPTS.into_iter().find(|name| self.script(name).is_some())
    }

    /// The first script for `purpose` that can be a check. It is `None` if the package has no such script.
    pub fn choose_script(&self, purpose: Purpose) -> Option<Result<Choice, Rejection>> {
        let mut names = purpose.scripts().to_vec();
        // A lone runner finds the end-to-end tests too, where the project tells the two kinds apart.
        let is_lone_runner = self.script("test").is_some_and(|line| !line.contains(' '));
        if purpose == Purpose::Tests && is_lone_runner && self.end_to_end_script().is_some() {
            names.sort_by_key(|name| !UNIT_SCRIPTS.contains(name));
        }
        let mut first_rejection = None;
        for script in names {
            let Some(line) = self.script(script) else { continue };
            // `check` is a common name for many things.
            if script == "check"
                && (line.contains('&') || !self.behaviour(line).names("tsc vue-tsc svelte-check"))
            {
                continue;
            }
            match self.judge(purpose, script) {
                Ok(choice) => return Some(Ok(choice)),
                Err(reason) => _ = first_rejection.get_or_insert(Rejection { script, reason }),
            }
        }
        first_rejection.map(Err)
    }

    /// A tool for `purpose` that is installed and configured, though no script runs it.
    pub fn choose_tool(&self, purpose: Purpose) -> Option<Choice> {
        let has_file =
            |start: &str| self.project.below(self.folder).any(|path| path.starts_with(start));
        let (name, command) = match purpose {
            Purpose::Tests if !self.has_test_files() => return None,
            Purpose::Tests if self.depends_on("vitest") => ("vitest", "vitest run"),
            Purpose::Tests if self.depends_on("jest") => ("jest", "jest"),
            // Without `--build`, which writes files, a project of references alone checks nothing.
            Purpose::Types
                if !has_file("tsconfig.json")
                    || self
                        .project
                        .text(self.folder, "tsconfig.json")
                        .contains("\"references\"") =>
            {
                return None;
            }
            Purpose::Types if self.depends_on("vue-tsc") => ("tsc", "vue-tsc --noEmit"),
            Purpose::Types if self.depends_on("typescript") => ("tsc", "tsc --noEmit"),
            Purpose::Lint if self.depends_on("@biomejs/biome") && has_file("biome.json") => {
                ("biome", "biome lint .")
            }
            Purpose::Lint
                if self.depends_on("eslint")
                    && (has_file("eslint.config.") || has_file(".eslintrc")) =>
            {
                ("eslint", "eslint .")
            }
            _ => return None,
        };
        Some(Choice {
            run: self.manager.exec(command),
            script: None,
            name,
            needs_ci: false,
            warnings: Vec::new(),
        })
    }

    pub fn draft(&self, purpose: Purpose, choice: Choice) -> Draft {
        let program = self.manager.program();
        let run = if choice.needs_ci { format!("CI=true {}", choice.run) } else { choice.run };
        let signs = [
            format!("run {}", choice.name),
            format!("{program} {}", choice.name),
            format!("npx {}", choice.name),
        ];
        let signs = signs.each_ref().map(String::as_str);
        let mut draft = match purpose {
            Purpose::Tests => Draft::tests(program, run).outputs(["coverage", ".nyc_output"]),
            Purpose::Types => {
                Draft::linter("types", program, run, &signs).outputs(["**/*.tsbuildinfo"])
            }
            Purpose::Lint => {
                Draft::linter("lint", program, run, &signs).outputs(["**/.eslintcache"])
            }
        };
        for warning in choice.warnings {
            draft = draft.warning(warning);
        }
        draft.needs(program)
    }

    /// Whether it has dependencies, and nothing is installed in its folder or above.
    pub fn lacks_dependencies(&self) -> bool {
        let has_any = ["dependencies", "devDependencies"]
            .iter()
            .any(|key| self.manifest[key].as_object().is_some_and(|it| !it.is_empty()));
        let is_installed = |up: String| {
            ["node_modules", ".pnp.cjs"].iter().any(|name| {
                self.project.surroundings.exists(&join(self.folder, &format!("{up}{name}")))
            })
        };
        has_any && !self.project.ways_up(self.folder).any(is_installed)
    }

    pub fn has_test_files(&self) -> bool {
        self.project.below(self.folder).any(|path| {
            let path = path.to_lowercase();
            let mut words = path.split(|letter: char| !letter.is_alphabetic());
            SOURCES.contains(&extension(&path))
                && words.any(|word| ["test", "tests", "spec", "specs"].contains(&word))
        })
    }

    fn depends_on(&self, name: &str) -> bool {
        ["dependencies", "devDependencies"].iter().any(|key| self.manifest[key].get(name).is_some())
    }

    fn behaviour(&self, line: &str) -> Behaviour {
        Behaviour::of(self.project, self.folder, line)
    }

    fn judge(&self, purpose: Purpose, script: &'static str) -> Result<Choice, &'static str> {
        let mut choice = Choice {
            run: self.manager.run(script),
            script: Some(script),
            name: script,
            needs_ci: false,
            warnings: Vec::new(),
        };
        let mut steps = self.steps(script);
        if steps.is_empty() {
            return Err(Flaw::Placeholder.reason());
        }
        let flaw = self.behaviour(&choice.run).flaw();
        // A linter that fails before the tests would hide their results. It is a check of its own.
        let step_count = steps.len();
        if purpose == Purpose::Tests {
            steps.retain(|step| !self.behaviour(step).only_lints());
            if steps.is_empty() {
                return Err("it only runs a linter");
            }
        }
        if flaw.is_some() || steps.len() < step_count {
            match (self.run_directly(&steps), flaw) {
                (Some(run), _) => {
                    let reason = flaw.map_or("it also runs a linter", Flaw::reason);
                    choice
                        .warnings
                        .push(format!("it stands in for the script `{script}`, since {reason}"));
                    (choice.run, choice.script) = (run, None);
                }
                (None, Some(flaw)) => return Err(flaw.reason()),
                (None, None) => {}
            }
        }
        let behaviour = self.behaviour(&choice.run);
        choice.needs_ci = behaviour.watches_outside_ci();
        if purpose == Purpose::Tests {
            if behaviour.names("jest vitest mocha react-scripts --test") && !self.has_test_files() {
                return Err("no test file was found");
            } else if !behaviour.reports_tests() {
                choice.warnings.push(
                    "it starts no runner that is known, so only its exit status may count"
                        .to_owned(),
                );
            }
        }
        Ok(choice)
    }

    /// The commands that a script joins with `&&`, along with those of its `pre` and `post` scripts.
    fn steps(&self, script: &str) -> Vec<&str> {
        let names = [format!("pre{script}"), script.to_owned(), format!("post{script}")];
        let lines = names.iter().filter_map(|name| self.script(name));
        lines
            .flat_map(|line| line.split("&&"))
            .map(str::trim)
            .filter(|step| !step.is_empty())
            .collect()
    }

    /// A line that runs `steps` without the options that watch or rewrite, if they are plain enough for that.
    fn run_directly(&self, steps: &[&str]) -> Option<String> {
        let mut lines = Vec::new();
        for step in steps {
            if step.contains([';', '|', '&', '$', '`', '(', '<', '>', '\n']) {
                return None;
            }
            // The words keep their quotes, so joining them gives the shell what the script gave it.
            let words: Vec<String> = step.split_whitespace().map(str::to_owned).collect();
            let kept: Vec<&str> = words
                .iter()
                .map(String::as_str)
                .filter(|word| flaw_of_option(&words, word).is_none())
                .collect();
            let (variables, command) =
                kept.split_at(kept.iter().position(|word| !word.contains('='))?);
            let line = match command[0] {
                "npm" | "pnpm" | "yarn" | "bun" | "node" | "npx" => command.join(" "),
                // Prettier with no `--write` only prints, and passes whatever it finds.
                "prettier" if kept.len() < words.len() => {
                    self.manager.exec(&format!("{} --check", command.join(" ")))
                }
                _ if is_known_tool(command) => self.manager.exec(&command.join(" ")),
                _ => return None,
            };
            lines.push([variables, &[&line]].concat().join(" "));
        }
        let line = lines.join(" && ");
        if shlex::split(&line).is_some() && self.behaviour(&line).flaw().is_none() {
            Some(line)
        } else {
            None
        }
    }
}
