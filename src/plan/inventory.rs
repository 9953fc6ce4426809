//! `inventory.tsv`: a row for each agent, for a spreadsheet.

use std::collections::BTreeSet;

use crate::audit::{AgentReport, Audit};
use crate::config::Config;
use crate::escape;
use crate::eval::coverage::Coverage;
use crate::words::{about, percent};

const COLUMNS: &str = "agent\towner\tprompt\ttools\tinvoked_by\treturns\ttalks_to_user\t\
    context_read\ttraffic\tchains_with\tevals\tverdict\tevidence\tconfidence\n";

pub fn inventory(audit: &Audit, coverage: Option<&Coverage>, config: &Config) -> String {
    let line = |agent| {
        cells(agent, audit, coverage, config)
            .map(|cell| escape::spreadsheet_cell(&escape::terminal(&cell).replace('"', "'")))
            .join("\t")
            + "\n"
    };
    COLUMNS.to_owned() + &audit.agents.iter().map(line).collect::<String>()
}

fn cells(
    agent: &AgentReport,
    audit: &Audit,
    coverage: Option<&Coverage>,
    config: &Config,
) -> [String; 14] {
    let declared = config.agent(&agent.name);
    let unknown = || "unknown".to_owned();
    let tokens = |tokens: Option<f64>| {
        tokens.map_or_else(unknown, |tokens| format!("{} tokens", about(tokens)))
    };
    let partners = audit
        .pairs
        .iter()
        .flat_map(|pair| [(&pair.first, &pair.then), (&pair.then, &pair.first)])
        .filter(|(own, _)| **own == agent.name);
    let chains = coverage
        .iter()
        .flat_map(|coverage| &coverage.chains)
        .filter(|chain| chain.agents.contains(&agent.name));
    let talks = declared.talks_to_user.or(talks_in_traces(agent));
    [
        agent.name.clone(),
        declared.owner.unwrap_or_else(unknown),
        declared
            .prompt
            .map_or_else(unknown, |path| config.relative(&path).display().to_string()),
        agent.tools.join(", "),
        if agent.is_entry {
            "the user".into()
        } else {
            agent.callers.join(", ")
        },
        tokens(agent.reads.and_then(|reads| reads.returns)),
        talks.map_or_else(unknown, |talks| if talks { "yes" } else { "no" }.into()),
        tokens(agent.reads.map(|reads| reads.added)),
        percent(agent.share),
        each_once(partners.map(|(_, other)| other)),
        each_once(chains.flat_map(|chain| &chain.tasks)),
        agent.verdict.to_string(),
        agent.evidence.first().cloned().unwrap_or_default(),
        format!("{:?}", agent.confidence).to_lowercase(),
    ]
}

fn each_once<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: BTreeSet<_> = names.map(String::as_str).collect();
    Vec::from_iter(names).join(", ")
}

/// Whether an agent talks to the user, as far as the traces show.
fn talks_in_traces(agent: &AgentReport) -> Option<bool> {
    if agent.is_entry || agent.handoff_runs > 0 {
        Some(true)
    } else if agent.tool_runs > 0 {
        Some(false)
    } else {
        None
    }
}
