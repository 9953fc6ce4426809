//! Puts the business case into words that a manager understands.

use super::report::{Business, Saving, Savings, Summary};
use crate::audit::volume::Volume;
use crate::change::{Change, How};
use crate::forecast::{Passing, Planned};
use crate::words::{about, dollars, list, percent};

/// A sentence names no more agents or merges of one kind than this.
const MOST_NAMED: usize = 4;

pub fn of(business: &Business, volume: Volume) -> Summary {
    let mut summary = Summary {
        today: today(business),
        passing: passing(business.passing),
        ..Summary::default()
    };
    if !business.changes.is_empty() {
        summary.change = Some(changes(&business.changes));
    }
    if !business.changes.is_empty() && business.savings.model_calls.is_some() {
        summary.saving = Some(saving(business.savings));
        summary.bill = Some(bill(business));
    }
    if business.today.input_tokens.is_some() {
        summary.volume = Some(volume.explanation());
    }
    summary
}

fn amount(number: f64, noun: &str) -> String {
    let number = about(number);
    let plural = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

fn today(business: &Business) -> String {
    let today = business.today;
    let mut known = Vec::new();
    let mut unknown = Vec::new();
    match today.model_calls {
        Some(calls) => known.push(amount(calls, "model call")),
        None => unknown.push("its model calls"),
    }
    match today.seconds {
        Some(seconds) => known.push(amount(seconds, "second")),
        None => unknown.push("its time"),
    }
    let mut sentences = Vec::new();
    if !known.is_empty() {
        sentences.push(format!("A conversation takes {}.", list(&known, 2)));
    }
    match (today.dollars, business.monthly_conversations) {
        (Some(cost), Some(monthly)) => sentences.push(format!(
            "It costs {}, which is {} a month.",
            dollars(cost),
            dollars(cost * monthly)
        )),
        (Some(cost), None) => sentences.push(format!("It costs {}.", dollars(cost))),
        (None, _) if business.unpriced_models.is_empty() => unknown.push("its cost"),
        (None, _) => sentences.push("Its cost is unknown until prices are set.".into()),
    }
    if sentences.is_empty() {
        return "The traces do not show a conversation's model calls, time or cost.".into();
    }
    if !unknown.is_empty() {
        sentences.push(format!("The traces do not show {}.", unknown.join(" or ")));
    }
    sentences.join(" ")
}

fn passing(passing: Passing) -> Option<String> {
    let mut parts = Vec::new();
    for (share, whole) in [
        (passing.calls_share, "calls"),
        (passing.time_share, "time"),
        (passing.bill_share, "bill"),
    ] {
        if let Some(share) = share {
            parts.push(format!("{} of the {whole}", percent(share)));
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!(
        "Passing work between agents takes {}.",
        list(&parts, 3)
    ))
}

fn changes(changes: &[Planned]) -> String {
    let mut merges = Vec::new();
    let mut inline = Vec::new();
    let mut skills = Vec::new();
    let mut tools = Vec::new();
    for Planned { change, how } in changes {
        match change {
            Change::Merge(agents) => merges.push(merged(agents)),
            Change::Fold(agents) if *how == Some(How::Skill) => skills.extend(agents),
            Change::Fold(agents) => inline.extend(agents),
            Change::AsTool(agent) => tools.push(agent.to_string()),
            Change::Other(_) => {}
        }
    }
    let mut clauses = Vec::new();
    if merges.len() > MOST_NAMED {
        clauses.push(format!("merge {} groups of agents", merges.len()));
    } else {
        clauses.extend(merges.iter().map(|agents| format!("merge {agents}")));
    }
    if !inline.is_empty() {
        clauses.push(format!("fold {} inline", named(&inline)));
    }
    if !skills.is_empty() {
        let kind = if skills.len() == 1 {
            "a skill"
        } else {
            "skills"
        };
        clauses.push(format!("fold {} as {kind}", named(&skills)));
    }
    if !tools.is_empty() {
        let kind = if tools.len() == 1 { "a tool" } else { "tools" };
        clauses.push(format!("turn {} into {kind}", named(&tools)));
    }
    match clauses.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{}, and {last}", rest.join(", ")),
        _ => clauses.concat(),
    }
}

/// A few agents by name, and more by their number.
fn named(agents: &[impl AsRef<str>]) -> String {
    if agents.len() > MOST_NAMED {
        format!("{} specialists", agents.len())
    } else {
        list(agents, MOST_NAMED)
    }
}

fn merged(agents: &[String]) -> String {
    match agents.split_first() {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{first} with {}", list(rest, MOST_NAMED))
        }
        _ => agents.concat(),
    }
}

fn saving(savings: Savings) -> String {
    /// Less than this is what rounding leaves of no change.
    const NOTHING: f64 = 1e-9;
    let mut saved = Vec::new();
    let mut added = Vec::new();
    let mut add = |saving: Option<Saving>, show: fn(f64) -> String| match saving {
        Some(Saving { likely, .. }) if likely > NOTHING => saved.push(show(likely)),
        Some(Saving { likely, .. }) if likely < -NOTHING => added.push(show(-likely)),
        _ => {}
    };
    add(savings.dollars, dollars);
    add(savings.seconds, |seconds| amount(seconds, "second"));
    add(savings.model_calls, |calls| amount(calls, "model call"));
    match (list(&saved, 3).as_str(), list(&added, 3).as_str()) {
        ("", "") => "save no model calls".into(),
        (saved, "") => format!("save {saved} a conversation"),
        ("", added) => format!("add {added} to a conversation"),
        (saved, added) => format!("save {saved} a conversation, but add {added}"),
    }
}

fn bill(business: &Business) -> String {
    let Some(share) = business.savings.bill_share else {
        return "What that does to the bill is unknown, as the traces lack the token counts."
            .into();
    };
    if share.likely == 0.0 {
        return "The bill would stay as it is.".into();
    }
    let direction = if share.likely > 0.0 { "fall" } else { "rise" };
    let in_percent = with_range(share, |share| percent(share).replace('<', "under "));
    let Some((cost, monthly)) = business.savings.dollars.zip(business.monthly_conversations) else {
        return format!("The bill would {direction} by {in_percent}.");
    };
    let in_dollars = with_range(cost, |cost| dollars(cost * monthly));
    format!("The bill would {direction} by {in_percent}, which is {in_dollars} a month.")
}

/// The size of a fall or a rise, with its range. A range that spans zero says which end is which.
fn with_range(saving: Saving, show: impl Fn(f64) -> String) -> String {
    let size = saving.likely.abs();
    let likely = show(size);
    match saving.error {
        None => likely,
        Some(error) if error <= size => {
            format!(
                "{likely} ({} to {})",
                show(size - error),
                show(size + error)
            )
        }
        Some(error) => format!(
            "{likely} (from {} less to {} more)",
            show(error + saving.likely),
            show(error - saving.likely)
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by(likely: f64, error: f64) -> Saving {
        Saving {
            likely,
            error: Some(error),
        }
    }

    #[test]
    fn a_range_that_spans_zero_says_which_end_is_the_saving() {
        assert_eq!(with_range(by(0.2, 0.05), percent), "20% (15% to 25%)");
        assert_eq!(with_range(by(-0.2, 0.05), percent), "20% (15% to 25%)");
        assert_eq!(
            with_range(by(0.01, 0.03), percent),
            "1% (from 4% less to 2% more)"
        );
        assert_eq!(
            with_range(by(-0.01, 0.03), percent),
            "1% (from 2% less to 4% more)"
        );
    }

    #[test]
    fn a_rise_is_never_called_a_saving() {
        let savings = Savings {
            dollars: Some(by(-0.0042, 0.0)),
            model_calls: Some(by(1.0, 0.0)),
            ..Savings::default()
        };
        assert_eq!(
            saving(savings),
            "save 1 model call a conversation, but add $0.0042"
        );
    }
}
