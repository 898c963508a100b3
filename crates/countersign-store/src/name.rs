//! The rules for names, which are the same on every backend so that a run can move between them.

use crate::StoreError;
use crate::blob::sha256_hex;

/// The longest run id, in bytes of UTF-8: what file systems allow for one name.
pub const MAX_RUN_ID_BYTES: usize = 255;

/// Refuses a run id that is not safe as a folder name on every common system.
pub fn check_run_id(run: &str) -> Result<(), StoreError> {
    let reason = if run.is_empty() {
        "a run id cannot be empty"
    } else if run.len() > MAX_RUN_ID_BYTES {
        "a run id can have at most 255 bytes"
    } else if run.starts_with(['.', ' ']) || run.ends_with(['.', ' ']) {
        "a run id cannot start or end with a dot or a space"
    } else if run.chars().any(is_forbidden) {
        r#"a run id cannot hold a control character or any of / \ : * ? " < > |"#
    } else if is_windows_device(run) {
        "Windows keeps this name for a device"
    } else {
        return Ok(());
    };
    Err(StoreError::invalid_name(run, reason))
}

/// Refuses what cannot be the id of a [`Blob`](crate::Blob).
pub fn check_blob_id(id: &str) -> Result<(), StoreError> {
    if id.len() == 64 && id.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
        Ok(())
    } else {
        Err(StoreError::invalid_name(id, "a blob id is 64 lowercase hex digits"))
    }
}

/// What a backend stores in place of an idempotency key, which may be any text of any length.
pub fn key_digest(key: &str) -> String {
    sha256_hex(key.as_bytes())
}

fn is_forbidden(c: char) -> bool {
    c.is_control() || matches!(c, '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|')
}

fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().as_bytes();
    let is_any = |stem: &[u8], devices: &[&[u8]]| {
        devices.iter().any(|device| stem.eq_ignore_ascii_case(device))
    };
    match stem {
        [port @ .., b'0'..=b'9'] => is_any(port, &[b"com", b"lpt"]),
        _ => is_any(stem, &[b"con", b"prn", b"aux", b"nul"]),
    }
}
