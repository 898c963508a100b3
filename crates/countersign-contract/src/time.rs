use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::{ErrorCode, Refusal, as_text};

/// A moment, to the millisecond. It is written in RFC 3339, in UTC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(jiff::Timestamp);
as_text!(Timestamp, "timestamp");

impl Timestamp {
    /// The moment that many milliseconds after the Unix epoch, limited to the years that can be written.
    pub fn from_unix_millis(millis: i64) -> Self {
        let millis = millis.clamp(0, jiff::Timestamp::MAX.as_millisecond() - 1000);
        Self(jiff::Timestamp::from_millisecond(millis).unwrap_or_default())
    }

    /// Milliseconds since the Unix epoch.
    pub fn unix_millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// The moment `period` later.
    pub fn after(self, period: impl Into<Period>) -> Self {
        let millis = i64::try_from(period.into().0.as_millis()).unwrap_or(i64::MAX);
        Self::from_unix_millis(self.unix_millis().saturating_add(millis))
    }

    /// The time since `earlier`, or none if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(
            u64::try_from(self.unix_millis() - earlier.unix_millis()).unwrap_or(0),
        )
    }

    /// The date and minute for a reader: "31 Dec 2026, 11:47 UTC".
    pub fn in_words(self) -> String {
        self.0.strftime("%-d %b %Y, %H:%M UTC").to_string()
    }

    /// The date and minute as a run's id shows them: `20261231-1147`.
    #[doc(hidden)]
    pub fn to_minute_stamp(self) -> String {
        self.0.strftime("%Y%m%d-%H%M").to_string()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::default().after(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl FromStr for Timestamp {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let exact = text.parse::<jiff::Timestamp>();
        exact.map(|exact| Self::from_unix_millis(exact.as_millisecond())).map_err(|error| {
            Refusal::new(
                ErrorCode::InvalidInput,
                format!("not a time: {error}"),
                "Write it like 2026-12-31T11:47:00Z.",
            )
        })
    }
}

/// A length of time as people write it: `"90s"`, `"10m"`, `"1h 30m"`, `"2d"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(pub Duration);
as_text!(Period, "period");

impl Period {
    /// That many seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<Duration> for Period {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Limited to what `from_str` reads back, about 100 years.
        let longest = jiff::SignedDuration::from_hours(876_000);
        write!(
            f,
            "{:#}",
            jiff::SignedDuration::try_from(self.0).map_or(longest, |signed| signed.min(longest))
        )
    }
}

impl FromStr for Period {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let span = text.trim().parse::<jiff::Span>().ok();
        let signed =
            span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
        signed.and_then(|signed| Duration::try_from(signed).ok()).map(Self).ok_or_else(|| {
            Refusal::new(
                ErrorCode::InvalidInput,
                format!("`{text}` is not a length of time"),
                "Write a number with its unit, in quotes: \"90s\", \"10m\", \"1h 30m\".",
            )
        })
    }
}
