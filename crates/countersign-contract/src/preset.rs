//! The agent programs that can be configured by name.

use crate::words;

words! {
    /// An agent program whose flags, output and failures are known. Its word is also its command.
    #[non_exhaustive]
    pub enum Preset {
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
        /// Gemini CLI.
        Gemini = "gemini",
        /// opencode.
        Opencode = "opencode",
    }
}

impl Preset {
    /// The name that its makers give it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
        }
    }
}
