//! Tickets, which name a directive, and fingerprints, which recognise a repeated reply.

use std::fmt;
use std::str::FromStr;

use countersign_contract::{
    Actor, Digest, ErrorCode, NextAction, Refusal, Revision, RunId, as_text,
};
use serde_json::Value;

/// Names one directive of one run. A reply must carry it, so that a late or repeated reply can never
/// be taken for the answer to a later directive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(crate) issued: Revision,
    pub(crate) salt: u32,
}
as_text!(Ticket, "ticket");

impl Ticket {
    /// Keeps a ticket of one run from fitting another. It is no secret.
    pub(crate) fn salt_for(run: &RunId) -> u32 {
        let [a, b, c, ..] = *Digest::of(run.as_str()).as_bytes();
        u32::from_be_bytes([0, a, b, c])
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}-{:06x}", self.issued, self.salt)
    }
}

impl FromStr for Ticket {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let parse = || {
            let (issued, salt) = text.trim().strip_prefix('t')?.split_once('-')?;
            Some(Self {
                issued: Revision(issued.parse().ok()?),
                salt: u32::from_str_radix(salt, 16).ok()?,
            })
        };
        parse().ok_or_else(|| {
            let hint = "Copy the ticket from the current directive.";
            Refusal::new(ErrorCode::TicketConflict, format!("`{text:.60}` is not a ticket"), hint)
                .with_next_action(NextAction::ReadDirective(None))
        })
    }
}

/// Tells a repeated reply from a different one: a short digest of who answered and what they said.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Fingerprint(u64);
as_text!(Fingerprint, "fingerprint");

impl Fingerprint {
    /// The fingerprint of `reply` from `actor`. The order of keys does not matter.
    pub fn of(actor: &Actor, reply: &Value) -> Self {
        let mut bytes = Vec::with_capacity(512);
        bytes.extend(actor.name().as_str().as_bytes());
        bytes.push(u8::from(actor.is_user()));
        write_canonical(reply, &mut bytes);
        Self(Digest::of(bytes).as_bytes().first_chunk().copied().map_or(0, u64::from_be_bytes))
    }
}

/// Writes `value` so that equal values give equal bytes. Journals hold digests of this form, so it never changes.
fn write_canonical(value: &Value, bytes: &mut Vec<u8>) {
    fn framed(tag: u8, length: usize, text: &str, bytes: &mut Vec<u8>) {
        bytes.push(tag);
        bytes.extend((length as u32).to_le_bytes());
        bytes.extend(text.as_bytes());
    }
    match value {
        Value::String(text) => framed(b's', text.len(), text, bytes),
        Value::Array(items) => {
            framed(b'a', items.len(), "", bytes);
            for item in items {
                write_canonical(item, bytes);
            }
        }
        Value::Object(fields) => {
            framed(b'o', fields.len(), "", bytes);
            // Another crate in the build can switch `serde_json` to keeping insertion order.
            let mut sorted: Vec<_> = fields.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            for (key, field) in sorted {
                framed(b'k', key.len(), key, bytes);
                write_canonical(field, bytes);
            }
        }
        scalar => {
            let text = scalar.to_string();
            framed(b'v', text.len(), &text, bytes);
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Fingerprint {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}
