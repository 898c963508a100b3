use std::sync::{Arc, Mutex};

use countersign_machine::CommandLine;
use serde_json::json;

use super::watcher::MaskingWatcher;
use super::{Masker, SecretValues, mask_command};
use crate::host::{CUT_NOTE_START, OutputStream, OutputWatcher, Purpose};

const KEY: &str = "kq_live_9fXw27LmQp04ZtRb81VcYe55";

fn of_variables(variables: &[(&str, &str)]) -> Masker {
    let mut values = SecretValues::new();
    for (name, value) in variables {
        values.add_variable(name, value);
    }
    Masker::new(values)
}

fn of_env_file(bytes: &[u8]) -> Masker {
    let mut values = SecretValues::new();
    values.add_env_file(bytes);
    Masker::new(values)
}

#[test]
fn a_variable_is_masked_by_its_name() {
    for name in ["PGPASSWORD", "GITHUB_TOKEN", "npm_config__authToken", "API_KEY_2", "DB_PASS"] {
        let masked = of_variables(&[(name, "open sesame!")]).mask("<open sesame!>").into_owned();
        assert_eq!(masked, format!("<[masked:{name}]>"));
    }
}

#[test]
fn plain_settings_garble_nothing() {
    let settings = [
        ("DEBUG", "true"),
        ("PORT", "3000"),
        ("AWS_REGION", "us-east-1"),
        ("IMAGE", "postgres15"),
        ("MAX_TOKENS", "128000"),
        ("USE_TOKEN", "false"),
        ("DB_PASSWORD", "postgres"),
        ("TOKEN_FILE", "secrets/token.txt"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/dev/key.json"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_AUTHOR_NAME", "The Developer"),
        ("PWD", "/x"),
        ("API_URL", "https://api.example.com:8443/v2/@me?page=2"),
    ];
    let file: String = settings.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    assert_eq!(of_variables(&settings).mask(&file), file);
    assert_eq!(of_env_file(file.as_bytes()).mask(&file), file);
}

#[test]
fn a_password_that_is_a_word_leaves_names_and_paths_alone() {
    let masker = of_variables(&[("DB_PASSWORD", "shop")]);
    let masked = masker.mask("shop/cart.py shop.py test_shop workshop password='shop'");
    assert_eq!(masked, "shop/cart.py shop.py test_shop workshop password='[masked:DB_PASSWORD]'");
}

#[test]
fn env_files_are_read_as_people_write_them() {
    let file = format!(
        "FIRST_TOKEN=first-value\n# it's a comment\nexport A_SECRET = \"two words\" # why\n\
         B_SECRET='pa$$w0rd#1'\nC_SECRET=correct horse staple\nD_SECRET=ab$cd!efgh\nnot a line\n\
         PAYMENTS={KEY}\nDATABASE_URL=mysql://app:p%40ss-w0rd@db/app\nE_SECRET: yaml-style\n\
         PRIVATE_KEY=\"-----BEGIN KEY-----\nMIIEvQ7BADAN8gkqhkiG9w0B\n-----END KEY-----\"\n\
         F_SECRET=it's-unbalanced\nLAST_TOKEN=last-value"
    );
    let secrets = [
        "first-value",
        "two words",
        "pa$$w0rd#1",
        "correct horse staple",
        "ab$cd!efgh",
        KEY,
        "p@ss-w0rd",
        "yaml-style",
        "MIIEvQ7BADAN8gkqhkiG9w0B",
        "it's-unbalanced",
        "last-value",
    ];
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [file.as_bytes(), windows.as_bytes(), &wide, file.replace('\n', "\r").as_bytes()] {
        let masker = of_env_file(bytes);
        for secret in secrets {
            let masked = masker.mask(secret);
            assert!(masked.starts_with("[masked:") && masked.ends_with(']'), "{masked}");
        }
    }
}

#[test]
fn a_secret_is_masked_when_it_is_escaped_or_shortened() {
    let masker = of_variables(&[("A_TOKEN", "a \"b\"/c+d"), ("B_TOKEN", KEY)]);
    assert_eq!(masker.mask(r#"a \"b\"/c+d"#), "[masked:A_TOKEN]");
    assert_eq!(masker.mask("a%20%22b%22%2Fc%2Bd"), "[masked:A_TOKEN]");
    let shortened = format!("'{}...{}'", &KEY[..12], &KEY[19..]);
    assert_eq!(masker.mask(&shortened), "'[masked:B_TOKEN]...[masked:B_TOKEN]'");
}

#[test]
fn urls_lose_their_passwords_and_tokens() {
    for (text, expected) in [
        ("at postgres://app:s3/cr#et@db/x.", "at postgres://app:[masked]@db/x."),
        ("redis://:p@ss@cache:6379", "redis://:[masked]@cache:6379"),
        ("https://ghx_16C7e42F292c6912E77@host/r.git", "https://[masked]@host/r.git"),
        ("(https://h/a?page=2&access_token=abcdef)", "(https://h/a?page=2&access_token=[masked])"),
        ("Authorization: Bearer eyJh8GciOi.J9", "Authorization: Bearer [masked]"),
    ] {
        assert_eq!(Masker::default().mask(text), expected);
        assert_eq!(Masker::default().mask(expected), expected);
    }
    for text in ["ssh://git@host:22/r", "http://[::1]:80/@me", "f\"x://{user}:{password}@h\""] {
        assert_eq!(Masker::default().mask(text), text);
    }
}

#[test]
fn no_cut_leaves_part_of_a_secret() {
    let masker = of_variables(&[("A_TOKEN", "QQ QQé QQQ"), ("B_TOKEN", "ZZ9ZZ8ZZ7ZZ6ZZ5ZZ4")]);
    let text = "one QQ QQé QQQ two ZZ9ZZ8ZZ7ZZ6ZZ5ZZ4,x://u:WWWW@h three".as_bytes();
    for cut in 0..=text.len() {
        let (head, tail) = text.split_at(cut);
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        let kept = format!("{head}{CUT_NOTE_START} …]\n{tail}");
        let masked = masker.mask(&masker.trim_at_cuts(&kept)).into_owned();
        assert!(!masked.contains(['Q', 'Z', 'W']), "{masked}");
    }
}

#[test]
fn a_command_is_masked_by_its_own_text_alone() {
    for (command, expected) in [
        ("DB=postgres://app:hunter2@db/x pytest", "DB=postgres://app:[masked]@db/x pytest"),
        ("API_TOKEN=abcdef CI=1 make test", "API_TOKEN=[masked] CI=1 make test"),
        ("PASSWORD='ab cd' make", "PASSWORD='[masked] [masked]' make"),
        ("t --password abcdef --api-key=ghijkl", "t --password [masked] --api-key=[masked]"),
        (
            "curl -u me:abcdef -H 'X-Api-Key: ghijkl'",
            "curl -u me:[masked] -H 'X-Api-Key: [masked]'",
        ),
        ("DB=x://a:b;exit;c@h pytest", "DB=x://a:[masked];[masked];[masked]@h pytest"),
    ] {
        assert_eq!(mask_command(&command.into()), expected.into());
        assert_eq!(mask_command(&expected.into()), expected.into());
    }
    assert_eq!(
        mask_command(&["t", "--token", "abcdef", "-x"].into()),
        CommandLine::from(["t", "--token", "[masked]", "-x"])
    );
    for command in [
        "TOKEN=$CI_TOKEN SECRET=\"${X}\" PASSWORD=$(cat f) DB=x://a:$PW@h pytest -k token tests/",
        "SECRET_KEY=test docker run -u 1000:1000 --password-file pw.txt --no-token tests",
    ] {
        assert_eq!(mask_command(&command.into()), command.into());
    }
}

#[test]
fn a_reply_keeps_its_files_exact() {
    let url = "x://u:hunter2@h";
    let reply = json!({"notes": [url], "artifacts": [{"path": "a", "content": url}]});
    let masked = json!({"notes": ["x://u:[masked]@h"], "artifacts": reply["artifacts"]});
    assert_eq!(Masker::default().mask_reply(&reply), Some(masked.clone()));
    assert_eq!(Masker::default().mask_reply(&masked), None);
}

#[derive(Debug, Default)]
struct Printed(Mutex<Vec<u8>>);

impl OutputWatcher for Printed {
    fn printed(&self, _: OutputStream, bytes: &[u8]) {
        self.0.lock().unwrap().extend_from_slice(bytes);
    }
}

#[test]
fn a_watcher_gets_no_secret_however_the_reads_fall() {
    let masker = Arc::new(of_variables(&[("A_TOKEN", KEY)]));
    let text = format!("é {KEY}\nx://u:hunter2@h\n{KEY}");
    for length in 1..text.len() {
        let printed = Printed::default();
        let watcher = MaskingWatcher::new(&printed, masker.clone(), Purpose::Notification);
        for read in text.as_bytes().chunks(length) {
            watcher.printed(OutputStream::Errors, read);
        }
        watcher.finish();
        let expected = "é [masked:A_TOKEN]\nx://u:[masked]@h\n[masked:A_TOKEN]";
        assert_eq!(*printed.0.lock().unwrap(), expected.as_bytes());
    }
}
