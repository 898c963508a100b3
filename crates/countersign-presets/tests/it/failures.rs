//! Telling from an agent's words whether a failure will pass, and when.

use countersign_contract::Timestamp;
use countersign_presets::Failure;

/// The seconds to wait at noon UTC on the last day of a year, on a clock that is two hours ahead.
fn seconds_to_wait(words: &str) -> Option<f64> {
    let failure = Failure::from_words(words);
    assert!(!failure.is_lasting, "{words}");
    let now: Timestamp = "2030-12-31T12:00:00Z".parse().unwrap();
    Some(failure.wait?.left(now, || Some(7200))?.as_secs_f64())
}

#[test]
fn a_named_time_is_waited_for() {
    const HOUR: f64 = 3600.0;
    for (words, seconds) in [
        ("Rate limit reached. Please try again in 1.5s. Visit the site.", 1.5),
        ("try again in 250ms", 0.25),
        ("Try again in 2 hours 5 minutes.", 2.0 * HOUR + 300.0),
        ("Your quota will reset after 1h2m3s.", HOUR + 123.0),
        ("Retry-After: 30", 30.0),
        ("You exceeded your current quota.\nPlease retry in 12.5s.", 12.5),
        ("Usage limit. Try again at 3:45 PM.", HOUR + 46.0 * 60.0),
        ("Your limit resets 1pm (Europe/Athens)", 23.0 * HOUR + 60.0),
        ("resets 12am", 10.0 * HOUR + 60.0),
        ("Try again at Jan 1st, 2031 2:00 PM.", 24.0 * HOUR + 60.0),
        ("resets Jan 2 at 2pm", 48.0 * HOUR + 60.0),
        ("Try again at 1:58 PM.", 0.0),
    ] {
        assert_eq!(seconds_to_wait(words), Some(seconds), "{words}");
    }
}

#[test]
fn a_failure_that_names_no_time_or_is_not_known_may_still_pass() {
    for words in [
        "",
        "429 Too Many Requests",
        "Try again in a moment",
        "try again at 9:99 pm",
        "resets feb 31, 2pm",
        "resets é1é",
        "test_401 failed",
    ] {
        assert_eq!(seconds_to_wait(words), None, "{words}");
    }
}

#[test]
fn a_bad_key_an_untrusted_folder_or_no_credit_will_not_pass() {
    for words in [
        "Error: Invalid API key. Try again in 5s.",
        "This is not a trusted directory",
        "Your credit balance is too low",
        "error: unknown option '--new'",
    ] {
        assert!(Failure::from_words(words).is_lasting, "{words}");
    }
    assert!(Failure::with_status(Some(429), "insufficient_quota").is_lasting);
    assert!(!Failure::with_status(Some(429), "invalid_request_error: slow down").is_lasting);
}
