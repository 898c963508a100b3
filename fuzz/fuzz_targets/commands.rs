//! Any moves by anyone, on every built-in flow, while files change and checks fail.

#![no_main]

use countersign_engine::StartOptions;
use countersign_fuzz::choices::Choices;
use countersign_fuzz::invariants::assert_explained;
use countersign_fuzz::play::Play;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut choices = Choices(input);
    let mut play = Play::chosen(&mut choices);
    let continues = choices.one_in(4);
    for _ in 0..60 {
        if choices.is_spent() {
            break;
        }
        play.make_move(&mut choices);
        let view = play.view();
        if continues && view.result.is_some() && !view.is_complete() {
            let options = StartOptions::new().controller("coder").continuing(&view.run);
            match play.engine.start(view.flow().clone(), Default::default(), options) {
                Ok(run) => play.run = run,
                Err(error) => assert_explained(&error),
            }
        }
    }
    if input.len().is_multiple_of(2) {
        play.assert_never_stuck();
    }
    play.assert_sound();
});
