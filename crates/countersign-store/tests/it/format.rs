use countersign_store::{Damage, Head, Record, StoreError};
use proptest::prelude::*;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::seeded;
use crate::next;

/// The hashes were worked out with `sha256sum`. These lines must open in every later release.
const VERSION_1: [&str; 2] = [
    r#"{"v":1,"rev":1,"labels":["live"],"body":{"note":"started"},"hash":"b62a51061fe2570317b4fef0c8026cfd8ded86352d6988bc5d1a2bb308f5be32"}"#,
    r#"{"v":1,"rev":2,"labels":[],"body":"готово","hash":"42500f298eb7794430e058d0f881f21d2f0eab73eeaa5d4fb95f16b75db17a9e"}"#,
];

const VERSION_2: [&str; 2] = [
    r#"{"v":2,"rev":1,"labels":["live"],"body":{"note":"started"},"hash":"7958c07f46da49ad1ca577c7bda5cf19f6471008ce9e0e02fd3f99730c2f1748"}"#,
    r#"{"v":2,"rev":2,"labels":[],"body":"готово","hash":"5cf32d097ee4e54c44c31708a41ef1234bfd7b7c20ee584f039cca8c92379f86"}"#,
];

#[test]
fn version_2_is_written_and_read_byte_for_byte() {
    let one = Record::seal(&Head::EMPTY, &["live"], &json!({"note": "started"})).unwrap();
    let two = Record::seal(&one.head(), &[] as &[&str], &"готово").unwrap();
    assert_eq!([one.line(), two.line()], VERSION_2);
    assert_eq!(Record::parse(VERSION_2[0], &Head::EMPTY).unwrap(), one);
    assert_eq!(Record::parse(VERSION_2[1], &one.head()).unwrap(), two);
    assert_eq!(one.body(), r#"{"note":"started"}"#);
}

#[test]
fn version_1_is_read_and_continued_in_version_2() {
    let one = Record::parse(VERSION_1[0], &Head::EMPTY).unwrap();
    let two = Record::parse(VERSION_1[1], &one.head()).unwrap();
    assert_eq!([one.line(), two.line()], VERSION_1);
    assert_eq!([one.body(), two.body()], [r#"{"note":"started"}"#, r#""готово""#]);
    assert_eq!(one.labels(), ["live"]);

    let three = next(&two.head(), "more");
    assert!(three.line().starts_with(r#"{"v":2,"rev":3,"#));
    assert_eq!(Record::parse(three.line(), &two.head()).unwrap(), three);
}

#[test]
fn damage_is_told_apart() {
    let fork = next(&Head::EMPTY, "fork").head();
    assert_eq!(Record::parse(VERSION_1[1], &fork), Err(Damage::WrongHash));
    let out_of_order = Damage::OutOfOrder { expected: 1, found: 2 };
    assert_eq!(Record::parse(VERSION_1[1], &Head::EMPTY), Err(out_of_order));
    let newer = Record::parse(r#"{"v":3,"any":"shape"}"#, &Head::EMPTY);
    assert_eq!(newer, Err(Damage::NewerFormat { version: 3 }));
    let unnumbered = VERSION_1[0].replacen("\"v\":1", "\"v\":0", 1);
    assert_eq!(Record::parse(unnumbered, &Head::EMPTY), Err(Damage::Malformed));
}

#[test]
fn no_cut_or_changed_bit_goes_unnoticed() {
    let line = VERSION_1[0].as_bytes();
    for at in 0..line.len() {
        assert!(Record::parse(&line[..at], &Head::EMPTY).is_err(), "cut at {at}");
        for bit in 0..8 {
            let mut changed = line.to_vec();
            changed[at] ^= 1 << bit;
            assert!(Record::parse(changed, &Head::EMPTY).is_err(), "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn raw_json_with_line_breaks_stays_on_one_line() {
    let body = RawValue::from_string("{\r\n\"a\":\n\"x\\ny\"}".into()).unwrap();
    let record = Record::seal(&Head::EMPTY, &["live"], &body).unwrap();
    assert_eq!(record.body(), r#"{  "a": "x\ny"}"#);
}

#[test]
fn a_body_that_json_cannot_hold_is_an_error() {
    let body = std::collections::BTreeMap::from([((1, 2), 3)]);
    let sealed = Record::seal(&Head::EMPTY, &["live"], &body);
    assert!(matches!(sealed, Err(StoreError::Unserializable { .. })));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_labels_and_body_make_one_json_object(
        labels in prop::collection::vec("(?s).{0,8}|\\],\"body\":", 0..4),
        body in "(?s).{0,40}",
    ) {
        let record = Record::seal(&Head::EMPTY, &labels, &body).unwrap();
        let hash = record.head().hash_hex();
        let expected = json!({"v": 2, "rev": 1, "labels": labels, "body": body, "hash": hash});
        prop_assert_eq!(serde_json::from_str::<Value>(record.line()).unwrap(), expected);
        prop_assert_eq!(record.labels(), labels);
        prop_assert_eq!(Record::parse(record.line(), &Head::EMPTY).unwrap(), record);
    }
}
