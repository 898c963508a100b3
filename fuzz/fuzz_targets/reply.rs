//! The bytes of a reply, sent to a run that awaits each form in turn.

#![no_main]

use std::cell::RefCell;

use countersign_contract::Limits;
use countersign_contract::input::{Document, decode};
use countersign_fuzz::invariants::{assert_explained, read_however_saved};
use countersign_fuzz::play::{Play, addressee};
use countersign_fuzz::samples::{FORMS, awaiting};
use countersign_text::Directive;

thread_local! {
    /// A refused reply leaves its run as it was, so each is kept until it accepts one.
    static RUNS: RefCell<[(Play, Directive); FORMS.len()]> = RefCell::new(FORMS.map(awaiting));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| RUNS.with_borrow_mut(|runs| {
    let value = read_however_saved(input, |bytes| {
        let document = Document::json(&decode(bytes, "it")?, "it", &Limits::default())?;
        Ok(document.into_value())
    });
    // Every form refuses what is not JSON in the same way, so one is enough.
    let forms = if value.is_some() { FORMS.len() } else { 1 };
    for (form, slot) in FORMS.into_iter().zip(runs).take(forms) {
        let (play, directive) = &*slot;
        let (actor, before) = (addressee(directive), play.view().revision);
        let submit = || play.run.submit_bytes(&actor, &directive.ticket, input);
        match submit() {
            Err(error) => {
                assert_explained(&error);
                assert_eq!(play.view().revision, before, "a refused reply had an effect");
            }
            Ok(view) => {
                let reply = form.parse(value.as_ref().unwrap()).expect("it has the form");
                assert_eq!(form.parse(&reply.to_json()).unwrap().to_json(), reply.to_json());
                assert!(view.revision > before, "an accepted reply had no effect");
                let again = submit().unwrap();
                assert!(again.replayed && again.revision == view.revision);
                play.try_out(input.len() % 3);
                *slot = awaiting(form);
            }
        }
    }
}));
