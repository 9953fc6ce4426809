//! Times as exports write them, read into nanoseconds since 1970.

use std::cell::Cell;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// Stands for a missing time in fixed-size records.
pub const UNKNOWN: i64 = i64::MIN;
pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000_000_000;

/// Reads ISO 8601 (UTC when it names no zone) or an epoch number.
#[inline]
pub fn parse(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    if text.as_bytes().get(4) != Some(&b'-') {
        return parse_epoch(text);
    }
    in_last_minute(text).or_else(|| parse_iso(text))
}

/// A minute as it was written, such as `2026-09-01T09:03:`, and the time at which it starts.
#[derive(Clone, Copy)]
struct Minute {
    text: [u8; 17],
    start: i64,
}

/// Reads a UTC time quickly. A log's times come in order, so most share their minute with the one
/// before, and only their seconds are new.
#[inline]
fn in_last_minute(text: &str) -> Option<i64> {
    thread_local! {
        static LAST: Cell<Minute> = const { Cell::new(Minute { text: [0; 17], start: 0 }) };
    }
    let mut in_utc = ["Z", "+00", "+00:00"]
        .iter()
        .filter_map(|zone| text.strip_suffix(zone));
    let (minute, seconds) = in_utc.next().unwrap_or(text).split_at_checked(17)?;
    let into_minute = parse_seconds(seconds)?;
    let minute = *minute.as_bytes().first_chunk()?;
    let mut last = LAST.get();
    if last.text != minute {
        if !minute.ends_with(b":") {
            return None;
        }
        last = Minute {
            text: minute,
            start: parse_iso(text)? - into_minute,
        };
        LAST.set(last);
    }
    last.start.checked_add(into_minute)
}

/// Reads seconds such as `04` or `04.250`, as nanoseconds.
#[inline]
fn parse_seconds(text: &str) -> Option<i64> {
    let (whole, rest) = text.split_at_checked(2)?;
    let fraction = match rest.strip_prefix('.') {
        Some(fraction) if fraction.len() <= 9 => fraction,
        None if rest.is_empty() => "0",
        _ => return None,
    };
    let whole = parse_digits(whole).filter(|whole| *whole < 60)?;
    Some(whole * SECOND + parse_digits(fraction)? * 10i64.pow(9 - fraction.len() as u32))
}

#[inline]
fn parse_digits(text: &str) -> Option<i64> {
    if text.starts_with('+') {
        return None;
    }
    text.parse::<u32>().ok().map(i64::from)
}

fn parse_iso(text: &str) -> Option<i64> {
    let pieces = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let moment = pieces
        .to_numeric_offset()
        .unwrap_or(Offset::UTC)
        .to_timestamp(civil)
        .ok()?;
    moment
        .as_second()
        .checked_mul(SECOND)?
        .checked_add(moment.subsec_nanosecond().into())
        .filter(|time| *time >= 0)
}

fn parse_epoch(text: &str) -> Option<i64> {
    if let Ok(whole) = text.parse() {
        return from_epoch(whole);
    }
    let number: f64 = text
        .parse()
        .ok()
        .filter(|number| (0.0..9e18).contains(number))?;
    let unit = unit_of(number as i64);
    // A float of this size is exact to about a microsecond; digits beyond that are noise.
    let fraction = (number.fract() * unit as f64 / 1e3).round() as i64 * 1_000;
    (number as i64).checked_mul(unit)?.checked_add(fraction)
}

/// Reads a Unix time in seconds, milliseconds, microseconds or nanoseconds.
pub fn from_epoch(number: i64) -> Option<i64> {
    number
        .checked_mul(unit_of(number))
        .filter(|time| *time >= 0)
}

/// The nanoseconds in a Unix time's unit. Any date from 1974 to 2262 has a different number of
/// digits in each.
fn unit_of(number: i64) -> i64 {
    match number {
        ..100_000_000_000 => SECOND,
        100_000_000_000..100_000_000_000_000 => MILLISECOND,
        100_000_000_000_000..100_000_000_000_000_000 => 1_000,
        _ => 1,
    }
}

/// Writes a known time in RFC 3339.
pub fn format(nanoseconds: i64) -> Option<String> {
    if nanoseconds == UNKNOWN {
        return None;
    }
    let time = Timestamp::from_nanosecond(nanoseconds.into()).ok()?;
    Some(time.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_one_moment_is_equal() {
        let spellings = [
            "2026-09-01T09:03:04.250Z",
            "2026-09-01 09:03:04.250000",
            "2026-09-01 11:03:04.25+02:00",
            "2026-09-01 09:03:04.25 UTC",
            "1788253384.25",
            "1788253384250",
            "1788253384250.0",
            "1788253384250000",
            "1788253384250000000",
        ];
        for text in spellings {
            assert_eq!(
                super::parse(text),
                Some(1_788_253_384_250_000_000),
                "{text}"
            );
        }
    }

    #[test]
    fn a_remembered_minute_gives_the_same_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let seconds: String = (0..random.usize(..7))
                .filter_map(|_| random.choice(*b"0123456..+-").map(char::from))
                .collect();
            let zone = ["Z", "", "+00", "+00:00", "-03:00"][random.usize(..5)];
            let text = format!("2026-09-01T09:0{}:{seconds}{zone}", random.u8(..2));
            assert_eq!(super::parse(&text), super::parse_iso(&text), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_impossible_times_are_refused() {
        for text in [
            "01/09/2026 09:03",
            "",
            "NaN",
            "-5",
            "9999-01-01T00:00:00Z",
            "1e300",
        ] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
