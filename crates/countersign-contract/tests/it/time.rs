use std::time::{Duration, UNIX_EPOCH};

use countersign_contract::{Period, Timestamp};
use proptest::prelude::*;

#[test]
fn a_period_is_read_as_people_write_it_and_needs_its_unit() {
    for (text, seconds) in [
        ("90s", 90),
        (" 10m ", 600),
        ("1h 30m", 5400),
        ("2d", 172_800),
        ("1.5h", 5400),
        ("5 minutes", 300),
    ] {
        assert_eq!(text.parse(), Ok(Period::seconds(seconds)), "{text}");
    }
    for text in ["", "10", "-5m", "5m ago", "1 month", "soon", "99999999999999999999h"] {
        assert!(text.parse::<Period>().unwrap_err().hint.contains("with its unit"), "{text}");
    }
    assert_eq!(Period::seconds(5400).to_string(), "1h 30m");
    assert!(Period(Duration::MAX).to_string().parse::<Period>().is_ok());
}

#[test]
fn a_timestamp_is_in_utc_to_the_millisecond() {
    let time: Timestamp = "2026-12-31T12:47:05.1239+01:00".parse().unwrap();
    assert_eq!(
        (&*time.to_string(), &*time.to_minute_stamp()),
        ("2026-12-31T11:47:05.123Z", "20261231-1147")
    );
    assert_eq!(time.to_string().parse(), Ok(time));
    assert!("2026-12-31".parse::<Timestamp>().is_err());
    assert_eq!(Timestamp::from(UNIX_EPOCH + Duration::from_micros(2500)).unix_millis(), 2);
    assert!(time.after(Duration::MAX) > time);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn times_add_up_and_read_back(start in 0..4_000_000_000_000_i64, millis in 0..3_000_000_000_000_u64, any in any::<i64>()) {
        let (start, period) = (Timestamp::from_unix_millis(start), Period(Duration::from_millis(millis)));
        prop_assert_eq!(start.after(period).since(start), period.0);
        prop_assert_eq!(start.since(start.after(period)), Duration::ZERO);
        prop_assert_eq!(period.to_string().parse(), Ok(period));
        let clamped = Timestamp::from_unix_millis(any);
        prop_assert_eq!(clamped.to_string().parse(), Ok(clamped));
    }
}
