//! File names as text, with nothing lost.
//!
//! A byte that is not UTF-8 is written as U+FFFD and two hexadecimal digits. So are the bytes of a
//! real U+FFFD, so that no two names are written alike. Every other name stays as it is.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const ESCAPE: char = char::REPLACEMENT_CHARACTER;

/// The written path of `name` in the folder whose written path is `folder`.
pub(crate) fn join(folder: &str, name: &OsStr) -> String {
    let mut path = String::with_capacity(folder.len() + 1 + name.len());
    if !folder.is_empty() {
        path.extend([folder, "/"]);
    }
    push_written(&mut path, name.as_encoded_bytes());
    path
}

/// The written form of a path as git prints it.
pub(crate) fn written_bytes(bytes: &[u8]) -> String {
    let mut path = String::with_capacity(bytes.len());
    push_written(&mut path, bytes);
    path
}

fn push_written(path: &mut String, bytes: &[u8]) {
    if let Ok(text) = str::from_utf8(bytes)
        && text.is_ascii()
    {
        return path.push_str(text);
    }
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().contains(ESCAPE) {
            path.push_str(&chunk.valid().replace(ESCAPE, "\u{fffd}EF\u{fffd}BF\u{fffd}BD"));
        } else {
            path.push_str(chunk.valid());
        }
        path.extend(chunk.invalid().iter().map(|byte| format!("{ESCAPE}{byte:02X}")));
    }
}

/// The written form of a relative path.
pub(crate) fn written(path: &Path) -> String {
    path.iter().fold(String::new(), |folder, name| join(&folder, name))
}

/// The path that `written` stands for.
pub(crate) fn original(written: &str) -> OsString {
    let mut parts = written.split(ESCAPE);
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let escaped = part.split_at_checked(2).and_then(|(digits, rest)| {
            Some((u8::from_str_radix(digits, 16).ok().filter(|byte| !byte.is_ascii())?, rest))
        });
        match escaped {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend(format!("{ESCAPE}{part}").bytes()),
        }
    }
    from_bytes(&bytes)
}

/// Where the written `path` is below `top`, unless by its text it could lead elsewhere or into git's folder.
pub(crate) fn place_below(top: &Path, path: &str) -> Option<PathBuf> {
    // A file system that ignores case would find git's folder under any spelling.
    let is_name =
        |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
    if path.split('/').all(is_name) && !path.contains('\0') {
        Some(top.join(original(path)))
    } else {
        None
    }
}

/// The name that has these bytes.
pub(crate) fn from_bytes(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}
