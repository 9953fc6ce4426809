//! The worklist, with each change in words.

use serde::Serialize;

use crate::audit::{Audit, WorkItem};
use crate::change::{Change, How};
use crate::plan::{Decision, Plan};
use crate::words::list;

const MOST_NAMED: usize = 4;

#[derive(Serialize)]
pub struct Item<'a> {
    title: String,
    pub change: &'a Change,
    /// The audit's own item, which has the forecast.
    planned: Option<&'a WorkItem>,
    /// Why it is here, where the audit did not put it.
    origin: Option<&'a str>,
    /// The variant that settled it, and how.
    pub settled: Option<&'a (String, Decision)>,
    /// That variant made another kind of change, which did away with this one.
    is_superseded: bool,
}

pub fn of_audit(audit: &Audit) -> Vec<Item<'_>> {
    let items = audit.worklist.iter().map(|planned| Item {
        title: title(&planned.change, planned.how),
        change: &planned.change,
        planned: Some(planned),
        origin: None,
        settled: None,
        is_superseded: false,
    });
    items.collect()
}

pub fn of_plan(plan: &Plan) -> Vec<Item<'_>> {
    let priced = plan.audit.iter().flat_map(|audit| &audit.worklist);
    let mut items = Vec::new();
    for item in &plan.worklist {
        // The plan's audit has today's prices, which the item's own forecast may lack.
        let planned = priced.clone().find(|own| own.change == item.change);
        items.push(Item {
            title: title(&item.change, planned.and_then(|planned| planned.how)),
            change: &item.change,
            planned,
            origin: item.origin.as_deref(),
            settled: item.settled.as_ref(),
            is_superseded: item.is_superseded,
        });
    }
    items
}

fn title(change: &Change, how: Option<How>) -> String {
    let agents = list(change.agents(), MOST_NAMED);
    match (change, how) {
        (Change::Fold(_), Some(How::Inline)) => format!("Fold {agents} inline"),
        (Change::Fold(names), Some(How::Skill)) if names.len() > 1 => {
            format!("Fold {agents} as skills")
        }
        (Change::Fold(_), Some(How::Skill)) => format!("Fold {agents} as a skill"),
        (Change::Fold(_), None) => format!("Fold {agents}"),
        (Change::Merge(_), _) => format!("Merge {agents}"),
        (Change::AsTool(agent), _) => format!("Turn {agent} into a tool"),
        (Change::Other(name), _) => name.clone(),
    }
}
