//! Times as exports write them, read into nanoseconds since 1970.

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
    let pieces = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let moment = pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()?;
    moment.as_second().checked_mul(SECOND)?.checked_add(moment.subsec_nanosecond().into()).filter(|time| *time >= 0)
}

fn parse_epoch(text: &str) -> Option<i64> {
    if let Ok(whole) = text.parse() {
        return from_epoch(whole);
    }
    let number: f64 = text.parse().ok().filter(|number| (0.0..9e18).contains(number))?;
    let unit = unit_of(number as i64);
    // A float of this size is exact to about a microsecond; digits beyond that are noise.
    let fraction = (number.fract() * unit as f64 / 1e3).round() as i64 * 1_000;
    (number as i64).checked_mul(unit)?.checked_add(fraction)
}

pub fn from_epoch(number: i64) -> Option<i64> {
    number.checked_mul(unit_of(number)).filter(|time| *time >= 0)
}

/// Any date from 1974 to 2262 has a different number of digits in each unit.
fn unit_of(number: i64) -> i64 {
    match number {
        ..100_000_000_000 => SECOND,
        100_000_000_000..100_000_000_000_000 => MILLISECOND,
        100_000_000_000_000..100_000_000_000_000_000 => 1_000,
        _ => 1,
    }
}

pub fn format(nanoseconds: i64) -> Option<String> {
    (nanoseconds != UNKNOWN).then(|| Timestamp::from_nanosecond(nanoseconds.into()).ok())?.map(|time| time.to_string())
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
            assert_eq!(super::parse(text), Some(1_788_253_384_250_000_000), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_impossible_times_are_refused() {
        for text in ["01/09/2026 09:03", "", "NaN", "-5", "9999-01-01T00:00:00Z", "1e300"] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
