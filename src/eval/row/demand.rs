//! What a check on writes demands. Rows store it as the check's name, so it is worded and read back in this one place.

use std::fmt;

const NO_OTHER_WRITES: &str = "made no other writes";

/// A check on writes. An action is a tool's name, which its arguments may follow as JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand<'a> {
    Call(&'a str),
    Ban(&'a str),
    NoOtherWrites,
}

impl<'a> Demand<'a> {
    /// The demand of the check with this name, with its tool alone. Rows of format version 1 say "did" and "did not".
    pub fn of(check: &'a str) -> Option<Self> {
        let tool_after = |openings: [&str; 2]| {
            let action = openings
                .iter()
                .find_map(|opening| check.strip_prefix(opening))?;
            let tool = action.split_once(" {").map_or(action, |(tool, _)| tool);
            // Another runner's check may be any sentence, such as "did not apologise twice".
            (!tool.contains(' ')).then_some(tool)
        };
        if check == NO_OTHER_WRITES {
            return Some(Demand::NoOtherWrites);
        }
        let ban = tool_after(["ban on ", "did not "]).map(Demand::Ban);
        ban.or_else(|| tool_after(["must call ", "did "]).map(Demand::Call))
    }

    pub fn tool(self) -> Option<&'a str> {
        match self {
            Demand::Call(tool) | Demand::Ban(tool) => Some(tool),
            Demand::NoOtherWrites => None,
        }
    }
}

impl fmt::Display for Demand<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Demand::Call(action) => write!(out, "must call {action}"),
            Demand::Ban(action) => write!(out, "ban on {action}"),
            Demand::NoOtherWrites => out.write_str(NO_OTHER_WRITES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Demand;

    #[test]
    fn a_demand_is_read_back_from_its_name_and_from_a_stored_one() {
        for demand in [
            Demand::Call("refund"),
            Demand::Ban("refund"),
            Demand::NoOtherWrites,
        ] {
            assert_eq!(Demand::of(&demand.to_string()), Some(demand));
        }
        assert_eq!(
            Demand::of(r#"did not refund {"order":7}"#),
            Some(Demand::Ban("refund"))
        );
        assert_eq!(Demand::of("did not apologise twice"), None);
    }
}
