//! The diff crate, through its public API.

mod listing;
mod merge;
mod pages;
#[cfg(unix)]
mod patch;
mod readable;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Tries the same cases every time.
fn runner(cases: u32) -> TestRunner {
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Pieces of text, among them all that a patch could mistake for its own syntax.
fn piece() -> impl Strategy<Value = &'static [u8]> {
    let plain: Vec<&[u8]> =
        vec![b"one\n", b"two\n", b"three\n", b"fn f() {\n", b"    x\n", b"}\n", b"\n"];
    let odd: Vec<&[u8]> = vec![
        b"dos\r\n",
        b"\r\n",
        b"\r",
        b"no end",
        b"caf\xe9\n",
        b"\xef\xbb\xbf",
        b"\x1b[2J",
        b" \t\n",
        b"-- a/x\n",
        b"++ b/x\n",
        b"@@ -1 +1 @@\n",
        b"diff --git a/x b/x\n",
        b"\\ No newline at end of file\n",
        b"=== x (added)\n",
        "\u{202e}日本\n".as_bytes(),
    ];
    prop_oneof![4 => select(plain), 1 => select(odd)]
}

/// Two texts that share most of their lines.
fn related_texts() -> impl Strategy<Value = (Vec<u8>, Vec<u8>)> {
    vec((piece(), 0..12), 0..60).prop_map(|pieces| {
        let without = |left_out| {
            let kept = pieces.iter().filter(|(_, lot)| *lot != left_out);
            kept.flat_map(|(piece, _)| piece.iter().copied()).collect()
        };
        (without(0), without(1))
    })
}

/// The lines `PREFIX 0`, `PREFIX 1` and so on.
fn numbered(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!("{prefix} {number}\n")).collect()
}
