//! A point in the history, as people and models write it.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::civil::{DateTime, Time};
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::Error;

/// A point in the history, from which changes are listed or undone.
///
/// It can be parsed from a change id, a duration such as `30m` or `2 days`, or a time. A time is
/// either in RFC 3339 form or local: `2026-03-01 14:30`, `2026-03-01`, `today` or `yesterday`. A
/// bare `14:30` means the last time that the clock showed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// After the change with this id.
    Change(u64),
    /// This long before the call runs.
    Ago(Duration),
    /// At this time.
    Time(SystemTime),
}

impl When {
    /// Returns the id after which the range starts, and its start time, which is 0 for `Change`. A
    /// time also gives an id, because a change's id is never less than its time in microseconds.
    pub(crate) fn bounds(self) -> (u64, u64) {
        let time = match self {
            Self::Change(id) => return (id.min(i64::MAX as u64), 0),
            Self::Ago(age) => crate::stamp::ago(age),
            Self::Time(time) => {
                let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                elapsed.as_micros().min(i64::MAX as u128) as u64
            }
        };
        (time.saturating_sub(1), time)
    }

    fn at(time: Timestamp) -> Option<Self> {
        time.try_into().ok().map(Self::Time)
    }

    fn parse(text: &str, now: impl FnOnce() -> ZonedDateTime) -> Option<Self> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().map(Self::Change);
        } else if let Ok(time) = text.parse::<Timestamp>() {
            return Self::at(time);
        }
        let now = now();
        let clock = |text: &str| match text.find(':')? {
            1 => format!("0{text}").parse::<Time>().ok(),
            2 => text.parse().ok(),
            _ => None,
        };
        let (day, time) = match text.rsplit_once(' ').and_then(|it| Some((it.0, clock(it.1)?))) {
            Some((day, time)) => (day, Some(time)),
            None => (text, None),
        };
        let local = match (day, clock(text)) {
            (_, Some(time)) if time <= now.time() => now.date().to_datetime(time),
            (_, Some(time)) => now.date().yesterday().ok()?.to_datetime(time),
            ("today", _) => now.date().into(),
            ("yesterday", _) => now.date().yesterday().ok()?.into(),
            _ if let Ok(local) = day.parse::<DateTime>() => local,
            _ => {
                let span = text.parse::<Span>().ok()?;
                let age = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
                return Some(Self::Ago(age.unsigned_abs()));
            }
        };
        let local = time.map_or(local, |time| local.date().to_datetime(time));
        Self::at(now.time_zone().to_timestamp(local).ok()?)
    }
}

impl FromStr for When {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text.trim(), ZonedDateTime::now).ok_or_else(|| {
            Error::invalid(
                "expected a change id, a duration such as 30m, or a time such as 14:30 or \
                 2026-03-01 14:30",
            )
        })
    }
}

impl From<u64> for When {
    fn from(change: u64) -> Self {
        Self::Change(change)
    }
}

impl From<Duration> for When {
    fn from(age: Duration) -> Self {
        Self::Ago(age)
    }
}

impl From<SystemTime> for When {
    fn from(time: SystemTime) -> Self {
        Self::Time(time)
    }
}

impl Serialize for When {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Change(id) => serializer.collect_str(&id),
            Self::Ago(age) => serializer.collect_str(&format_args!(
                "{}.{:09}s",
                age.as_secs(),
                age.subsec_nanos()
            )),
            Self::Time(time) => {
                serializer.collect_str(&Timestamp::try_from(time).map_err(ser::Error::custom)?)
            }
        }
    }
}

/// Accepts a string in any form that `parse` takes, or a number that is a change id.
impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => other.as_u64().map_or_else(|| "".parse(), |id| Ok(Self::Change(id))),
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for When {
    fn schema_name() -> Cow<'static, str> {
        "When".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    #[test]
    fn ids_durations_and_times_are_told_apart() {
        let utc = |text: &str| text.parse::<Timestamp>().unwrap();
        let now = || ZonedDateTime::new(utc("2026-03-02T10:00Z"), TimeZone::fixed(offset(2)));
        let (at, ago) = (|it| When::at(utc(it)).unwrap(), |it| When::Ago(Duration::from_secs(it)));
        for (text, meant) in [
            ("1430", When::Change(1430)),
            ("30m", ago(1800)),
            ("1h 30m", ago(5400)),
            ("2 days ago", ago(172_800)),
            ("2026-03-01T14:30:00+01:00", at("2026-03-01T13:30Z")),
            ("2026-03-01T14:30", at("2026-03-01T12:30Z")),
            ("2026-03-01 9:30", at("2026-03-01T07:30Z")),
            ("2026-03-01", at("2026-02-28T22:00Z")),
            ("9:30", at("2026-03-02T07:30Z")),
            ("14:30", at("2026-03-01T12:30Z")),
            ("today", at("2026-03-01T22:00Z")),
            ("yesterday 18:00", at("2026-03-01T16:00Z")),
        ] {
            assert_eq!(When::parse(text, now), Some(meant), "{text}");
            assert_eq!(serde_json::from_value::<When>(serde_json::json!(meant)).unwrap(), meant);
        }
        for text in ["", "soon", "-5", "25:00", "2026-02-30", "99999999999999999999"] {
            assert_eq!(When::parse(text, now), None, "{text}");
        }
    }
}
