//! The time at which an agent says that a limit ends.

use std::time::Duration;

use countersign_contract::{Period, Timestamp};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, ToSpan};

const BEFORE_A_LENGTH: [&str; 7] = [
    "again in ",
    "again after ",
    "retry in ",
    "retry after ",
    "retry-after: ",
    "reset after ",
    "resets in ",
];
const BEFORE_A_TIME_OF_DAY: [&str; 4] = ["again at ", "reset at ", "resets at ", "resets "];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// A time of day is given to the minute, and the limit may end late in that minute.
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// A time of day that passed this recently is today's, and not tomorrow's.
const JUST_PASSED: SignedDuration = SignedDuration::from_mins(15);

/// When a limit ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// After this long.
    For(Duration),
    /// At this moment.
    Until(Timestamp),
    /// When the clock of the agent's machine next shows this.
    UntilLocal {
        /// The month and the day, if they were named.
        day: Option<(i8, i8)>,
        /// The hour, from 0 to 23.
        hour: i8,
        /// The minute.
        minute: i8,
    },
}

impl Wait {
    /// The wait that a message in lower case names.
    pub(crate) fn named_in(message: &str) -> Option<Self> {
        let after = |lead: &str| message.split_once(lead).map(|(_, rest)| rest);
        if let Some(length) =
            BEFORE_A_LENGTH.into_iter().filter_map(after).find_map(length_at_start)
        {
            return Some(Self::For(length));
        }
        BEFORE_A_TIME_OF_DAY.into_iter().filter_map(after).find_map(local_time_at_start)
    }

    pub(crate) fn until_unix_second(second: i64) -> Self {
        Self::Until(Timestamp::from_unix_millis(second.saturating_mul(1000)))
    }

    /// How long is left at `now`. `utc_offset` gives how many seconds the local clock is ahead of UTC,
    /// and is called only for a local time.
    pub fn left(
        self,
        now: Timestamp,
        utc_offset: impl FnOnce() -> Option<i32>,
    ) -> Option<Duration> {
        match self {
            Self::For(length) => Some(length),
            Self::Until(moment) => Some(moment.since(now)),
            Self::UntilLocal { day, hour, minute } => {
                let offset = Offset::from_seconds(utc_offset()?).ok()?;
                let now =
                    offset.to_datetime(jiff::Timestamp::from_millisecond(now.unix_millis()).ok()?);
                let then = next_occurrence(now, day, Time::new(hour, minute, 0, 0).ok()?)?;
                Some(Duration::try_from(then.duration_since(now) + MINUTE).unwrap_or_default())
            }
        }
    }
}

fn next_occurrence(now: DateTime, day: Option<(i8, i8)>, time: Time) -> Option<DateTime> {
    let (date, cycle) = match day {
        Some((month, day)) => (Date::new(now.year(), month, day).ok()?, 1.year()),
        None => (now.date(), 1.day()),
    };
    let then = date.to_datetime(time);
    if now.duration_since(then) > JUST_PASSED { then.checked_add(cycle).ok() } else { Some(then) }
}

/// The first words of `text`, without the punctuation around them.
fn first_words(text: &str) -> Vec<&str> {
    let words = text.split_whitespace().take(8);
    words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).collect()
}

/// Reads `20s`, `1.5 seconds`, `5h3m2s` or `2 hours 5 minutes`. A bare number is seconds, as in HTTP.
fn length_at_start(text: &str) -> Option<Duration> {
    let words = first_words(text);
    for count in (1..=words.len()).rev() {
        if let Ok(Period(length)) = words[..count].join(" ").parse() {
            return Some(length);
        }
    }
    words.first()?.parse().ok().map(Duration::from_secs)
}

/// Reads `3pm`, `3:45 pm`, `jan 2, 3pm` or `jan 2nd, 2027 3:45 pm`.
fn local_time_at_start(text: &str) -> Option<Wait> {
    let words = first_words(text);
    let mut words = &words[..];
    let mut day = None;
    if let [month, number, rest @ ..] = words
        && let Some(month) = MONTHS.iter().position(|name| month.starts_with(name))
    {
        day = Some((month as i8 + 1, number.trim_end_matches(char::is_alphabetic).parse().ok()?));
        words = rest;
    }
    // The year says nothing, since no limit lasts that long.
    while let [first, rest @ ..] = words
        && (*first == "at" || first.parse::<u16>().is_ok_and(|year| year > 2000))
    {
        words = rest;
    }
    let clock = words.first()?.trim_end_matches(char::is_alphabetic);
    let half =
        if clock.len() < words[0].len() { &words[0][clock.len()..] } else { words.get(1)? };
    let (hour, minute) = clock.split_once(':').unwrap_or((clock, "0"));
    let hour = hour.parse::<i8>().ok()? % 12;
    let hour = match half {
        "am" => hour,
        "pm" => hour + 12,
        _ => return None,
    };
    Some(Wait::UntilLocal { day, hour, minute: minute.parse().ok()? })
}
