//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::io;
use std::path::Path;

/// The password on the first line that matches `wanted`: a host, a port, a database and a user.
/// The error says why a file that is there is not used.
pub(crate) fn look_up(path: &Path, wanted: [&str; 4]) -> io::Result<Option<String>> {
    let found = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if !found.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&found) & 0o077 != 0 {
        return Err(io::Error::other("others have access to it; run `chmod 600` on it"));
    }
    Ok(find(&String::from_utf8_lossy(&std::fs::read(path)?), wanted))
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    for line in text.trim_start_matches('\u{feff}').lines() {
        let fields = fields_of(line);
        let matches = |(field, wanted): (&&str, &str)| *field == "*" || unescape(field) == wanted;
        if !line.starts_with('#') && fields.len() > 4 && fields.iter().zip(wanted).all(matches) {
            return Some(unescape(fields[4]));
        }
    }
    None
}

/// The fields of a line, still with their escapes, since `\*` is no wildcard.
fn fields_of(line: &str) -> Vec<&str> {
    let mut is_escaped = false;
    let separates = |letter: char| {
        let separates = letter == ':' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        separates
    };
    line.split(separates).collect()
}

fn unescape(field: &str) -> String {
    let mut plain = String::new();
    let mut letters = field.chars();
    while let Some(letter) = letters.next() {
        plain.push(if letter == '\\' { letters.next().unwrap_or(letter) } else { letter });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = "\u{feff}db:5432:work:app:first\r\n#*:*:*:*:comment\n\ndb:5432\n\
                    \\:\\:1:*:*:app:a\\:b\\\\c:ignored\n\\*:*:*:star:literal\n*:*:work:*: any \n";
        for (wanted, password) in [
            (["db", "5432", "work", "app"], Some("first")),
            (["db", "5433", "work", "app"], Some(" any ")),
            (["::1", "1", "x", "app"], Some("a:b\\c")),
            (["*", "1", "x", "star"], Some("literal")),
            (["db", "1", "x", "star"], None),
        ] {
            assert_eq!(find(file, wanted).as_deref(), password, "{wanted:?}");
        }
    }
}
