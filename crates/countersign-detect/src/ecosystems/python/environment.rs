//! Where a Python project's packages are installed, and so how its tools are started.

use super::settings::{Declared, Settings};
use crate::findings::Draft;
use crate::project::{join, quoted};

pub enum Environment {
    /// The folder is that of the workspace around the project, if there is one.
    Uv { workspace: Option<String> },
    /// Poetry, PDM or Pipenv, by its program.
    Managed(&'static str),
    /// A virtual environment, by the way to it.
    Virtual(String),
    /// Whatever `python3` is.
    System,
}

impl Environment {
    pub fn of(settings: &Settings) -> Self {
        let Settings { project, folder, .. } = *settings;
        let mut folders_above = project.ways_up(folder).skip(1).map(|up| join(folder, &up));
        let workspace =
            folders_above.find(|above| Settings::read(project, above).has_key("tool.uv.workspace"));
        let managed = if settings.has_file(&["uv.lock"]) {
            Some(Self::Uv { workspace: None })
        } else if settings.has_file(&["poetry.lock"]) {
            Some(Self::Managed("poetry"))
        } else if settings.has_file(&["pdm.lock"]) {
            Some(Self::Managed("pdm"))
        } else if settings.has_file(&["Pipfile"]) {
            Some(Self::Managed("pipenv"))
        } else if workspace.is_some() || settings.has_key("tool.uv") {
            Some(Self::Uv { workspace })
        } else if settings.has_key("tool.poetry") {
            Some(Self::Managed("poetry"))
        } else if settings.has_key("tool.pdm.dev-dependencies") {
            Some(Self::Managed("pdm"))
        } else {
            None
        };
        let mut places =
            project.ways_up(folder).flat_map(|up| [format!("{up}.venv"), format!("{up}venv")]);
        let virtual_one = places.find(|place| {
            project.surroundings.exists(&join(folder, &format!("{place}/bin/python")))
        });
        match (managed, virtual_one) {
            (Some(managed), Some(place)) if !project.surroundings.has_program(managed.name()) => {
                Self::Virtual(place)
            }
            (Some(managed), _) => managed,
            (None, Some(place)) => Self::Virtual(place),
            (None, None) => Self::System,
        }
    }

    /// The command that gives the project in `folder` of a new worktree this environment, if it needs one.
    pub fn install(&self, folder: &str) -> Option<String> {
        match self {
            Self::Uv { .. } | Self::System => None,
            Self::Managed("pipenv") => Some("pipenv sync --dev".to_owned()),
            Self::Managed(program) => Some(format!("{program} install")),
            // Nothing says what was installed by hand, so it is copied.
            Self::Virtual(place) => {
                let (from, to) = (quoted(&join(folder, place)), quoted(place));
                Some(format!("(test -e {to} || cp -RP \"$COUNTERSIGN_ORIGIN\"/{from} {to})"))
            }
        }
    }

    /// Its program, or the way to it.
    pub fn name(&self) -> &str {
        match self {
            Self::Uv { .. } => "uv",
            Self::Managed(program) => program,
            Self::Virtual(place) => place,
            Self::System => "python3",
        }
    }

    /// The command that starts Python with the package `tool` at hand.
    pub fn python(&self, settings: &Settings, tool: Option<&str>) -> String {
        match self {
            Self::Uv { .. } | Self::Managed(_) => self.program(settings, tool, "python"),
            Self::Virtual(place) => format!("{place}/bin/python"),
            // Uninstalled, a `src` layout cannot be imported, and an installed copy is not this code.
            Self::System if has_source_folder(settings) => "PYTHONPATH=src python3".to_owned(),
            Self::System => "python3".to_owned(),
        }
    }

    /// The command that starts `program`, which the package `tool` brings.
    pub fn program(&self, settings: &Settings, tool: Option<&str>, program: &str) -> String {
        match self {
            Self::Uv { workspace } => {
                format!("uv run{} {program}", uv_options(settings, workspace.as_deref(), tool))
            }
            Self::Managed(manager) => format!("{manager} run {program}"),
            Self::Virtual(place) if is_in_virtual(settings, place, program) => {
                format!("{place}/bin/{program}")
            }
            Self::Virtual(_) | Self::System => program.to_owned(),
        }
    }

    /// Tells `draft` what must be there for Python to start, and to have the package `tool`.
    pub fn with_needs(&self, settings: &Settings, tool: Option<&str>, draft: Draft) -> Draft {
        match (self, tool) {
            (Self::Managed(manager), Some(tool)) if !settings.mentions(tool) => draft
                .needs(manager)
                .lacks(format!("{tool} is not among the project's dependencies")),
            (Self::Virtual(place), Some(tool)) if !is_in_virtual(settings, place, tool) => {
                draft.lacks(format!("{tool} is not installed in {place}"))
            }
            (Self::Virtual(_), _) => draft,
            (Self::System, Some(tool)) => draft.needs(tool),
            _ => draft.needs(self.name()),
        }
    }
}

pub fn has_source_folder(settings: &Settings) -> bool {
    let is_package = |path: &str| path.starts_with("src/") && path.ends_with(".py");
    !settings.has_file(&["src/__init__.py"])
        && settings.project.below(settings.folder).any(is_package)
}

fn is_in_virtual(settings: &Settings, place: &str, program: &str) -> bool {
    settings.project.surroundings.exists(&join(settings.folder, &format!("{place}/bin/{program}")))
}

/// `uv run` installs one project with its default groups. Anything more must be asked for.
fn uv_options(settings: &Settings, workspace: Option<&str>, tool: Option<&str>) -> String {
    let everything = " --all-packages";
    let mut options = if settings.has_key("tool.uv.workspace") { everything } else { "" };
    let Some(tool) = tool else { return options.to_owned() };
    let mut declared = settings.declared(tool);
    if let (None, Some(workspace)) = (&declared, workspace) {
        declared = Settings::read(settings.project, workspace).declared(tool);
        options = everything;
    }
    match declared {
        Some(Declared::Always) => options.to_owned(),
        Some(Declared::Group(group)) => format!("{options} --group {}", quoted(&group)),
        Some(Declared::Extra(extra)) => format!("{options} --extra {}", quoted(&extra)),
        None => format!("{options} --with {tool}"),
    }
}
