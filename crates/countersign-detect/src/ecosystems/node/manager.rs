//! Which package manager a package uses, and which packages make up a workspace.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::Value;
use yaml_rust2::parser::{Event, Parser};

use crate::project::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

const SIGNS: [(&str, Manager); 7] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("pnpm-workspace.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    (".yarnrc.yml", Manager::Yarn),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("package-lock.json", Manager::Npm),
];

impl Manager {
    /// The one that the nearest `packageManager` or lock file names. In a monorepo that lies above the package.
    pub fn of(project: &Project, folder: &str) -> Self {
        for up in project.ways_up(folder) {
            let manifest: Value =
                serde_json::from_str(&project.text(folder, &format!("{up}package.json")))
                    .unwrap_or_default();
            let named = manifest["packageManager"]
                .as_str()
                .or(manifest["devEngines"]["packageManager"]["name"].as_str());
            let named = named.unwrap_or_default().split('@').next();
            let by_name = SIGNS.into_iter().find(|(_, manager)| named == Some(manager.program()));
            let by_file =
                || SIGNS.into_iter().find(|(file, _)| project.has(folder, &format!("{up}{file}")));
            if let Some((_, manager)) = by_name.or_else(by_file) {
                return manager;
            }
        }
        Self::Npm
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    /// The command that installs the packages as they are locked, and writes no lock file.
    pub fn install(self, project: &Project, folder: &str) -> &'static str {
        match self {
            Self::Npm if project.has(folder, "package-lock.json") => "npm ci",
            Self::Npm => "npm install --no-package-lock",
            Self::Pnpm => "pnpm install --frozen-lockfile",
            Self::Yarn if project.nearest(folder, ".yarnrc.yml").is_some() => {
                "yarn install --immutable"
            }
            Self::Yarn => "yarn install --frozen-lockfile",
            Self::Bun => "bun install --frozen-lockfile",
        }
    }

    pub fn run(self, script: &str) -> String {
        match (self, script) {
            (Self::Npm, "test") => "npm test".to_owned(),
            _ => format!("{} run {script}", self.program()),
        }
    }

    /// Runs a script in each member that has it, and goes on after a failure. Yarn 1 and Bun cannot.
    pub fn run_in_members(self, script: &str) -> Option<String> {
        match self {
            Self::Npm => Some(format!("npm run {script} --workspaces --if-present")),
            Self::Pnpm => Some(format!("pnpm --recursive --no-bail run {script}")),
            Self::Yarn | Self::Bun => None,
        }
    }

    /// Runs an installed package's program, and never downloads one.
    pub fn exec(self, command: &str) -> String {
        match self {
            Self::Npm => format!("npx --no -- {command}"),
            Self::Pnpm => format!("pnpm exec {command}"),
            Self::Yarn | Self::Bun => self.run(command),
        }
    }
}

/// The patterns for a workspace's members.
pub struct Members {
    included: GlobSet,
    excluded: GlobSet,
}

impl Members {
    /// Those of the workspace whose root is `folder`, if it is one.
    pub fn of(project: &Project, folder: &str) -> Option<Self> {
        let mut patterns = pnpm_packages(&project.text(folder, "pnpm-workspace.yaml"));
        if patterns.is_empty() {
            let manifest: Value =
                serde_json::from_str(&project.text(folder, "package.json")).ok()?;
            let listed = manifest["workspaces"]
                .as_array()
                .or(manifest["workspaces"]["packages"].as_array())?;
            patterns = listed.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        }
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        // Groups are matched by recursion, so a pattern with absurdly many is passed over.
        for pattern in patterns.iter().filter(|pattern| pattern.matches('{').count() < 16) {
            let set = if pattern.starts_with('!') { &mut excluded } else { &mut included };
            let plain =
                pattern.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
            if let Ok(glob) = GlobBuilder::new(plain).literal_separator(true).build() {
                set.add(glob);
            }
        }
        Some(Self { included: included.build().ok()?, excluded: excluded.build().ok()? })
    }

    /// Whether the folder at `path`, from the workspace's root, is a member.
    pub fn include(&self, path: &str) -> bool {
        self.included.is_match(path) && !self.excluded.is_match(path)
    }
}

/// The list `packages`. It reads events, since building the document would expand aliases without limit.
fn pnpm_packages(yaml: &str) -> Vec<String> {
    let mut parser = Parser::new_from_str(yaml);
    let mut patterns = Vec::new();
    let (mut depth, mut is_in_list) = (0, false);
    while let Ok((event, _)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::SequenceEnd if is_in_list => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(text, ..) if depth == 1 => is_in_list = text == "packages",
            Event::Scalar(text, ..) if is_in_list => patterns.push(text),
            _ => {}
        }
    }
    patterns
}
