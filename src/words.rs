//! Numbers and lists as they stand in sentences.

/// The warning on any result that a stand-in model produced.
pub const STAND_IN: &str =
    "These runs used a stand-in model. A stand-in's scores say nothing about real models.";

/// The model name that the bundled stand-in reports.
pub const STAND_IN_MODEL: &str = "stand-in";

/// Whether a script, and no model, goes by this name. The kit calls its own `fake`.
pub fn is_stand_in(model: &str) -> bool {
    [STAND_IN_MODEL, "fake", "scripted"].contains(&model)
}

/// A number with its noun: "1 call", "12,000 calls".
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", thousands(number))
}

/// A number with commas between its thousands.
pub fn thousands(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

/// A share as a whole percentage. It never rounds to 0% or 100% what is not.
pub fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".into(),
        100.0 if share < 1.0 => ">99%".into(),
        // Adding zero turns -0 into 0.
        rounded => format!("{}%", rounded + 0.0),
    }
}

/// A number rounded to two significant figures, which is all that an estimate claims.
pub fn two_figures(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// An estimate as text: "0.35", "12", "46,000".
pub fn about(number: f64) -> String {
    let rounded = two_figures(number);
    if rounded >= 100.0 {
        thousands(rounded as u64)
    } else {
        rounded.to_string()
    }
}

/// An estimate in dollars, to two significant figures and at least to the cent: "$0.0042", "$1.20", "$46,000".
pub fn dollars(amount: f64) -> String {
    let rounded = two_figures(amount);
    if rounded == 0.0 {
        return "$0".into();
    }
    if rounded >= 10.0 {
        return format!("${}", thousands(rounded as u64));
    }
    let decimals = (1.0 - rounded.log10().floor()).max(2.0) as usize;
    format!("${rounded:.decimals$}")
}

/// Items in a sentence: "a, b and c", or "a, b and 7 more" past `most`.
pub fn list(items: &[impl AsRef<str>], most: usize) -> String {
    let mut shown: Vec<String> = items
        .iter()
        .take(most)
        .map(|item| item.as_ref().to_owned())
        .collect();
    if items.len() > most {
        shown.push(format!("{} more", items.len() - most));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// A chain of agents: "a -> b & c", where b and c ran at the same time.
pub fn chain(stages: &[Vec<String>]) -> String {
    if stages.is_empty() {
        return "(no specialist)".into();
    }
    stages
        .iter()
        .map(|stage| stage.join(" & "))
        .collect::<Vec<_>>()
        .join(" -> ")
}

/// A sentence that suggests the nearest of `known`, or lists them all.
pub fn did_you_mean(word: &str, known: &[&str]) -> String {
    match similar::get_close_matches(word, known, 1, 0.6).first() {
        Some(near) => format!("Did you mean `{near}`?"),
        None => format!("The choices are {}.", list(known, 20)),
    }
}

/// Lower-case letters and digits with single hyphens, fit for a file's or a skill's name.
pub fn slug(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    // Other names would lose what tells them apart.
    if slug.is_empty() || slug.len() > 60 || !name.is_ascii() {
        slug.truncate(50);
        let fingerprint = crate::files::fingerprint(name);
        slug = format!("{}-{}", slug.trim_end_matches('-'), &fingerprint[..8]);
    }
    slug.trim_start_matches('-').into()
}

/// The text with single spaces for all its white space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text in at most `most` characters, ending in "..." if it was cut.
pub fn shortened(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 3).chain("...".chars()).collect(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_in_prose() {
        assert_eq!(
            [count(1, "call"), count(1_234_567, "call")],
            ["1 call", "1,234,567 calls"]
        );
        assert_eq!(
            [0.0, 0.001, 0.456, 0.999, 1.0].map(percent),
            ["0%", "<1%", "46%", ">99%", "100%"]
        );
        assert_eq!(
            [0.349, 12.5001, 45_678.0].map(about),
            ["0.35", "13", "46,000"]
        );
        assert_eq!(
            [0.0, 0.000_004_2, 0.004_23, 0.04, 0.5, 1.23, 9.99, 45_678.0]
                .map(dollars)
                .join(" "),
            "$0 $0.0000042 $0.0042 $0.040 $0.50 $1.20 $10 $46,000"
        );
        assert_eq!(
            [list(&["a", "b", "c"], 3), list(&["a", "b", "c"], 1)],
            ["a, b and c", "a and 2 more"]
        );
    }
}
