//! Read access to one state of the work folder, and what the names of its files say.

use std::collections::BTreeMap;

/// The files of the work folder at one moment.
pub trait Files {
    /// The path of every file, in any order.
    fn paths(&self) -> Vec<String>;

    /// The bytes of a file, or `None` if there is no such file.
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

impl<Bytes: AsRef<[u8]>> Files for BTreeMap<String, Bytes> {
    fn paths(&self) -> Vec<String> {
        self.keys().cloned().collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).map(|bytes| bytes.as_ref().to_vec())
    }
}

/// Text without a byte order mark, and with `\n` in place of CRLF. A lone CR stays, since no compiler
/// ends a line there, and a replay must not turn a comment into code.
pub(crate) fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub(crate) fn read_text(files: &dyn Files, path: &str) -> Option<String> {
    files.read(path).map(|bytes| decode(&bytes))
}

/// The rest of `path`, if it lies below `folder`.
pub(crate) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() {
        return Some(path);
    }
    path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/')
}

/// Whether `word` is one of those in `list`, which are separated by spaces.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a name has one of `words` as a word of its own.
pub(crate) fn has_word(name: &str, words: &[&str]) -> bool {
    words_of(name).iter().any(|word| words.contains(&word.as_str()))
}

/// The words of a name such as `run_tests.sh` or `unitTest`, in lower case.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for letter in name.chars() {
        if !letter.is_alphabetic() || (follows_lowercase && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.push(letter.to_ascii_lowercase());
        }
        follows_lowercase = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether the name of a script, a target or a variable says that it is for testing.
pub(crate) fn speaks_of_tests(name: &str) -> bool {
    const WORDS: &str = "test tests runtests unittest unittests pytest selftest testsuite check checks \
                         verify assert spec specs smoke lint ci";
    has_word(name, &WORDS.split(' ').collect::<Vec<_>>())
}
