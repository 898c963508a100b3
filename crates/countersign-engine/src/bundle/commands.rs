//! A check's command in a bundle. Readers get it with this machine's values masked, which could hide
//! a weaker command, so the digest of the real one follows as a comment.

use countersign_contract::Digest;
use countersign_machine::{CommandLine, RecordFormat};

use super::{Bundle, Redactor};
use crate::host::Host;

const BEFORE_DIGEST: &str = " # ";

/// What a bundle holds in place of `command`.
pub(super) fn with_digest(masked: &str, command: &CommandLine) -> CommandLine {
    CommandLine::Shell(format!("{masked}{BEFORE_DIGEST}{}", digest_of(command)))
}

/// It leaves secrets out, as the run did when it pinned the command, so none can be guessed from it.
fn digest_of(command: &CommandLine) -> String {
    format!("{:.32}", Digest::of(crate::mask_command(command).to_string()))
}

impl Bundle {
    /// A command of this bundle's as it is shown, and the digest of the real one. Format 1 has none.
    fn split_command(&self, bundled: &CommandLine) -> (String, Option<String>) {
        let text = bundled.to_string();
        match text.rsplit_once(BEFORE_DIGEST) {
            Some((shown, digest)) if self.format > RecordFormat::FIRST.number() => {
                (shown.to_owned(), Some(digest.to_owned()))
            }
            _ => (text, None),
        }
    }

    /// A command of this bundle's, for a reader.
    pub(crate) fn shown_command(&self, bundled: &CommandLine) -> String {
        self.split_command(bundled).0
    }

    /// Whether a command of this bundle's was `required`.
    pub(crate) fn ran(&self, bundled: &CommandLine, required: &CommandLine, host: &Host) -> bool {
        match self.split_command(bundled) {
            (_, Some(digest)) => digest == digest_of(required),
            (shown, None) => shown == Redactor::new(host, None, false).mask_command(required),
        }
    }
}
