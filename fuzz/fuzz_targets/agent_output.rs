//! Whatever an agent prints around its reply, as plain text or as the events of each preset.

#![no_main]

use std::sync::LazyLock;

use countersign_contract::Preset;
use countersign_fuzz::invariants::{assert_explained, assert_plain};
use countersign_fuzz::samples::awaiting;
use countersign_machine::{Reply, ReplyForm};
use countersign_presets::Transcript;
use countersign_text::{Directive, plain};

static REVIEW: LazyLock<Directive> = LazyLock::new(|| awaiting(ReplyForm::Review).1);

/// What a transcript says does not depend on the pieces in which the output arrives.
fn read_as_events(input: &[u8]) {
    for &preset in Preset::ALL {
        let read = |piece_bytes| {
            let mut transcript = Transcript::of_preset(preset, true);
            for piece in input.chunks(piece_bytes) {
                transcript.read_output(piece);
                transcript.read_errors(piece);
            }
            transcript.close();
            let failure = transcript.failure().map(|failure| failure.words.clone());
            (transcript.answer(), transcript.usage(), transcript.doing().to_owned(), failure)
        };
        assert_eq!(read(7), read(usize::MAX));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    read_as_events(input);

    let output = String::from_utf8_lossy(input);
    let shown = plain(&output);
    assert_plain(&shown);
    assert_eq!(plain(&shown), shown);

    match REVIEW.extract_reply(&output) {
        Ok(found) => {
            assert!(found.is_object());
            assert_eq!(REVIEW.extract_reply(&format!("{found:#}")), Ok(found));
        }
        Err(refusal) => assert_explained(&refusal.into()),
    }

    // Nothing that came before can hide the last word, or stand in for it.
    let last_word = Reply::repair("c1", format!("It printed {shown:.40}"));
    let json = last_word.to_json().to_string();
    if !output.contains("The shape of a reply") {
        let fenced = REVIEW.parse_reply(&format!("{output}\n```json\n{json}\n```\n"));
        assert_eq!(fenced.as_ref(), Ok(&last_word));
    }
    if let Ok(bare) = REVIEW.parse_reply(&format!("{output}\n{json}\n")) {
        assert_eq!(bare, last_word);
    }
    let cut = &json[..json.floor_char_boundary(1 + input.len() % (json.len() - 1))];
    let found = REVIEW.parse_reply(&format!("{output}\n```json\n{cut}"));
    assert!(found.is_err(), "a reply that was cut off gave way to {found:?}");
});
