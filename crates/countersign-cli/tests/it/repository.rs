//! What the tests on real git share.

use serde_json::{Value, json};

use crate::project::Project;

/// Declares `Repository`: a [`Project`] to which one folder of tests adds its own set-up and moves.
macro_rules! repository {
    ($(#[$doc:meta])* $visibility:vis struct Repository) => {
        $(#[$doc])*
        $visibility struct Repository(pub crate::project::Project);

        impl std::ops::Deref for Repository {
            type Target = crate::project::Project;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}
pub(crate) use repository;

/// The start of a scripted agent, which sets `$activity` to what the directive asks for.
const READ_ACTIVITY: &str = r#"activity=$(sed -n 's/^ *"activity": "\(.*\)",*$/\1/p' "$COUNTERSIGN_DIRECTIVE" | head -n 1)"#;

impl Project {
    /// The folder for the scripts and what they note, by a path that also holds in a worktree.
    pub fn notes(&self) -> String {
        self.path("..").canonicalize().unwrap().display().to_string()
    }

    /// Writes a configuration that starts with `settings`, has the script `agent` in both roles, and
    /// ends in the table of the worktrees, which go in `../trees`. The script knows `$NOTES` and `$activity`.
    pub fn configure_worktrees(&self, settings: &str, agent: &str, worktree_settings: &str) {
        let notes = self.notes();
        let run = format!("run = \"sh {notes}/agent.sh\"");
        let config = format!(
            "{settings}\n[agents.executor]\n{run}\n[agents.reviewer]\n{run}\n\
             [worktree]\nfolder = \"../trees\"\n{worktree_settings}"
        );
        self.write("countersign.toml", config);
        self.write("../agent.sh", format!("NOTES={notes}\n{READ_ACTIVITY}{agent}"));
    }

    pub fn status(&self, run: &str) -> Value {
        self.json(&format!("status {run}"))
    }

    /// The run's record keeps every promise, and its pages are in order.
    #[track_caller]
    pub fn is_sound(&self, run: &str) {
        let found = self.run(&format!("--json verify {run}")).json();
        assert_eq!((&found["breaches"], &found["pages"]), (&json!([]), &json!([])), "{found:#}");
    }
}
