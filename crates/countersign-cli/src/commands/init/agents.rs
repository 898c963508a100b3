//! The commands that launch well-known agents, with the flags that their documentation gives.

use clap::ValueEnum;
use countersign::detect::Detection;
use serde::Serialize;

/// The prompt that Gemini CLI appends to what it reads on standard input.
const FOLLOW: &str = "Follow the directive above.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

impl Agent {
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// A launch that may edit the work folder.
    pub fn executor(self, found: &Detection) -> Vec<String> {
        match self {
            Self::Claude => {
                let mut command = words("claude -p --permission-mode acceptEdits");
                if !found.checks.is_empty() {
                    command.push("--allowedTools".to_owned());
                }
                command.extend(found.checks.iter().map(|check| format!("Bash({}:*)", check.run)));
                command
            }
            Self::Codex => words("codex exec --sandbox workspace-write --skip-git-repo-check -"),
            Self::Gemini => {
                [words("gemini --approval-mode auto_edit -p"), vec![FOLLOW.into()]].concat()
            }
        }
    }

    /// A launch that may only read.
    pub fn reviewer(self) -> Vec<String> {
        match self {
            // `--tools` does not cover MCP servers.
            Self::Claude => words("claude -p --strict-mcp-config --tools Read,Grep,Glob"),
            Self::Codex => words("codex exec --sandbox read-only --skip-git-repo-check -"),
            // With nobody to ask, `default` denies every write. `plan` would go on to carry its plan out.
            Self::Gemini => {
                [words("gemini --approval-mode default -p"), vec![FOLLOW.into()]].concat()
            }
        }
    }
}
