//! The finding that a prompt sends work to an agent or a tool that does not exist.

use super::kind::Kind;
use crate::audit::audience::Audience;
use crate::audit::profile::Profiles;
use crate::audit::report::Finding;

/// A finding for each such name in each prompt. One from a traced prompt is spelt out only on the terminal.
pub fn missing_targets(profiles: &Profiles, audience: Audience) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (agent, profile) in profiles {
        let may_quote = profile.named_prompt.is_some() || audience == Audience::Terminal;
        for target in &profile.traced.reveal().missing_targets {
            let what = match (may_quote, target.is_agent) {
                (true, true) => format!("{}, but no agent has that name", target.name),
                (true, false) => format!("{}, but no tool has that name", target.name),
                (false, true) => "an agent that does not exist".into(),
                (false, false) => "a tool that does not exist".into(),
            };
            let message = format!(
                "The prompt of {agent} sends work to {what}. Correct the name, or take the instruction out."
            );
            let source = profile.prompt().place(target.line);
            findings.push(Kind::MissingTarget.finding(&[agent], message, source));
        }
    }
    findings
}
