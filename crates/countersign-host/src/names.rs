//! File names as text, with nothing lost.
//!
//! A byte that is not UTF-8 is written as U+FFFD and two hexadecimal digits. So are the bytes of a
//! real U+FFFD, so that no two names are written alike. Every other name stays as it is.

use std::ffi::{OsStr, OsString};
use std::path::Path;

const MARK: char = char::REPLACEMENT_CHARACTER;

/// The written path of `name` in the folder whose written path is `folder`.
pub(crate) fn join(folder: &str, name: &OsStr) -> String {
    let mut path = String::with_capacity(folder.len() + 1 + name.len());
    if !folder.is_empty() {
        path.extend([folder, "/"]);
    }
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        if chunk.valid().contains(MARK) {
            path.push_str(&chunk.valid().replace(MARK, "\u{fffd}EF\u{fffd}BF\u{fffd}BD"));
        } else {
            path.push_str(chunk.valid());
        }
        path.extend(chunk.invalid().iter().map(|byte| format!("{MARK}{byte:02X}")));
    }
    path
}

/// The written form of a relative path.
pub(crate) fn written(path: &Path) -> String {
    path.iter().fold(String::new(), |folder, name| join(&folder, name))
}

/// The path that `written` stands for.
pub(crate) fn original(written: &str) -> OsString {
    let mut parts = written.split(MARK);
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let escaped = part.split_at_checked(2).and_then(|(digits, rest)| {
            Some((u8::from_str_radix(digits, 16).ok().filter(|byte| !byte.is_ascii())?, rest))
        });
        match escaped {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend(format!("{MARK}{part}").bytes()),
        }
    }
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes);
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}
