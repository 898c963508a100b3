//! Paths in the work folder. They are relative and use `/`, and the work folder itself is the empty path.

/// The normal form of a path in the work folder: relative, with `/`, and no `.` parts.
/// The error says why `written` is not such a path.
pub fn relative_path(written: &str) -> Result<String, &'static str> {
    let written = written.trim();
    let mut normal = String::with_capacity(written.len());
    let mut climbs = false;
    for part in written.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            climbs = true;
        }
        if !normal.is_empty() {
            normal.push('/');
        }
        normal.push_str(part);
    }
    // The normal form is the one to check, since that is what is stored, joined and read back.
    let has_drive = match normal.as_bytes() {
        [letter, b':'] | [letter, b':', b'/', ..] => letter.is_ascii_alphabetic(),
        _ => false,
    };
    if written.starts_with(['/', '\\']) || has_drive {
        Err("is absolute")
    } else if climbs {
        Err("leads outside the work folder with `..`")
    } else if normal.is_empty() {
        Err("names nothing inside the work folder")
    } else if written.contains('\0') {
        Err("holds a NUL character")
    } else if normal.trim() != normal {
        Err("starts or ends with a space")
    } else {
        Ok(normal)
    }
}

/// The last part of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What follows the last dot of the file's name. It is empty if the name has no dot.
pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The folder that holds `path`.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders on the way to the relative `path`, from the outermost.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The rest of `path`, if it lies below `folder`.
pub fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match (folder, path) {
        (_, "") => None,
        ("", _) => Some(path),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// Where `relative` leads from `folder`, or `None` if it leaves the work folder.
pub fn resolve_path(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
