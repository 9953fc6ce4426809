//! Whether a variant's runs show that its change was made.

use std::collections::BTreeSet;

use super::renaming::Renaming;
use crate::change::{Change, MergedAgent};
use crate::eval::{Results, Row};
use crate::trace::alias_of;
use crate::words::list;

/// What the runs say of a change. A sentence for the user goes with any doubt.
pub enum Made {
    /// Nothing speaks against it.
    Yes,
    No(String),
    Unknown(String),
}

/// The agents that a fold or a merge does away with, under every name that they go by.
pub struct Removal {
    change: Change,
    agents: Vec<MergedAgent>,
    /// The agents that kept changes have folded, which must not come back.
    folded_before: Vec<String>,
    renaming: Renaming,
    aliases: Vec<(String, String)>,
}

impl Removal {
    /// `kept` holds the changes that the variant must have too, and `renaming` their merges.
    pub fn of(
        change: Change,
        kept: &[&Change],
        renaming: Renaming,
        aliases: Vec<(String, String)>,
    ) -> Self {
        let mut removal = Removal {
            agents: Vec::new(),
            folded_before: Vec::new(),
            change,
            renaming,
            aliases,
        };
        if let Change::Fold(names) | Change::Merge(names) = &removal.change {
            let agents = removal.present(names.iter().map(String::as_str));
            removal.agents = Vec::from_iter(agents);
        }
        for change in kept {
            if let Change::Fold(names) = change {
                removal.folded_before.extend_from_slice(names);
            }
        }
        removal
    }

    pub fn agents(&self) -> &[MergedAgent] {
        &self.agents
    }

    /// The agents that these names stand for.
    pub fn present<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<MergedAgent> {
        names
            .into_iter()
            .filter_map(|name| self.renaming.of(alias_of(&self.aliases, name)))
            .collect()
    }

    /// The agents that worked in any of these runs.
    pub fn working_in(&self, rows: &[Row]) -> BTreeSet<MergedAgent> {
        let names: BTreeSet<_> = rows.iter().filter_map(Row::agents).flatten().collect();
        self.present(names)
    }

    pub fn judge(&self, before: &Results, after: &Results) -> Made {
        let change = &self.change;
        let variant = &after.name;
        let ran_before = self.working_in(&before.rows);
        let runs_now = self.working_in(&after.rows);

        let mut remaining = self.agents.clone();
        remaining.retain(|agent| runs_now.contains(agent));
        // A merged agent may go on under the name of one of its members.
        let is_merge = matches!(change, Change::Merge(_));
        if remaining.len() > usize::from(is_merge) {
            let names = named(&remaining);
            let apart = if is_merge { " apart" } else { "" };
            return Made::No(format!(
                "{change} was not made: {variant} still runs {names}{apart}."
            ));
        }

        let folded = self.present(self.folded_before.iter().map(String::as_str));
        let returned = Vec::from_iter(&(&folded & &runs_now) - &ran_before);
        if !returned.is_empty() {
            return Made::No(format!(
                "{change} was not made on top of {}: {variant} still runs {}, which a kept \
                 change folded.",
                before.name,
                named(&returned)
            ));
        }

        if self.agents.is_empty() {
            return Made::Yes;
        }
        if !after.rows.iter().all(|row| row.agents().is_some()) {
            return Made::Unknown(format!(
                "Whether {change} was made is unknown, as runs of {variant} name no agents."
            ));
        }
        let mut unseen = self.agents.clone();
        unseen.retain(|agent| !ran_before.contains(agent));
        if !unseen.is_empty() {
            return Made::Unknown(format!(
                "Whether {change} was made is unknown, as no run of {} names {}.",
                before.name,
                named(&unseen)
            ));
        }
        Made::Yes
    }
}

fn named(agents: &[MergedAgent]) -> String {
    let names: Vec<_> = agents.iter().map(MergedAgent::to_string).collect();
    list(&names, 8)
}
