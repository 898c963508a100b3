//! Telling a secret from a plain setting, by its name and by its value.

/// A name with a word that ends in one of these names a secret, as `PGPASSWORD` does.
const SECRET_ENDINGS: &str =
    "apikey credential credentials passphrase passwd password secret secrets token webhook";
/// These name a secret only as a name's last word.
const SECRET_LAST_WORDS: &str = "authorization pass pw pwd signature";
/// The kinds of key that are secret. A cache key or a sort key is not.
const SECRET_KEYS: &str =
    "access account admin api app auth deploy encryption license master private service signing";
/// A name with one of these words may name a secret.
const DOUBTFUL_WORDS: &str = "auth cookie dsn key keys pat salt sig";
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIBING_WORDS: &str = "algorithm backend command dir endpoint env field file header helper \
    id length method mode name path prefix provider sock source stdin store timeout ttl type uri url";
/// Defaults and placeholders. They protect nothing, and stand in ordinary output.
const COMMON_VALUES: &str = "admin changeme default development disabled dummy enabled example \
    fake false guest local localhost mysql none null optional pass password postgres production \
    redis required root secret test testing token true undefined user";

/// What a variable's, option's or parameter's name says of its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Named {
    Plain,
    /// It is a secret if it looks like one.
    Doubtful,
    Secret,
}

impl Named {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let (before, last) = match words.as_slice() {
            [] => return Self::Plain,
            [last] => ("", last.as_str()),
            [.., before, last] => (before.as_str(), last.as_str()),
        };
        let has_secret_ending =
            |word: &String| SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending));
        if is_among(DESCRIBING_WORDS, last) {
            // Whoever knows a webhook's address can use it.
            if before == "webhook" { Self::Doubtful } else { Self::Plain }
        } else if name == "PWD" {
            Self::Plain
        } else if words.iter().any(has_secret_ending)
            || is_among(SECRET_LAST_WORDS, last)
            || (last == "key" && is_among(SECRET_KEYS, before))
        {
            Self::Secret
        } else if words.iter().any(|word| is_among(DOUBTFUL_WORDS, word)) {
            Self::Doubtful
        } else {
            Self::Plain
        }
    }

    /// Whether `value`, under such a name, is to be masked.
    pub fn holds_secret(self, value: &str) -> bool {
        match self {
            Self::Plain => false,
            Self::Doubtful => looks_generated(value) && !is_path(value),
            Self::Secret => !is_plain_value(value) && !is_path(value),
        }
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.contains(word) && list.split_whitespace().any(|listed| listed == word)
}

/// The words of `DB_PASSWORD_2`, `--api-key` or `authToken`, in lower case and without numbers.
fn words_of(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for letter in name.chars() {
        if !letter.is_alphabetic() || (letter.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut()
            && letter.is_alphabetic()
        {
            word.push(letter.to_ascii_lowercase());
        }
        previous = letter;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether `value` is so short or common that masking it would garble text, and hide nothing.
pub(super) fn is_plain_value(value: &str) -> bool {
    let is_small_number = value.len() < 6 && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() < 4 || is_small_number || is_among(COMMON_VALUES, &value.to_ascii_lowercase())
}

fn is_path(value: &str) -> bool {
    // Base64 may start with a slash too, but soon has a capital.
    let first_folder = value.strip_prefix('/').and_then(|rest| Some(rest.split_once('/')?.0));
    let is_folder = |name: &str| {
        name == "Users" || (name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_lowercase()))
    };
    first_folder.is_some_and(is_folder)
        || ["./", "../", "~/"].iter().any(|it| value.starts_with(it))
}

/// Whether some part of `value` is neither a word nor a number, unlike those of `us-east-1`,
/// `postgres15` and `https://api.example.com/v2`.
pub(super) fn looks_generated(value: &str) -> bool {
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|part| {
        let word = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let has_inner_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        let has_long_number = !word.is_empty() && part.len() - word.len() > 2;
        let is_rise = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
        let changes_of_case = part.as_bytes().windows(2).filter(is_rise).count();
        part.len() >= 8 && (has_inner_digit || has_long_number || changes_of_case >= 4)
    })
}
