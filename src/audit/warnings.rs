//! What the audit could not see or judge, and what the user can do about it.

use super::advice::MOST_ADVISED;
use super::audience::Audience;
use super::report::{AgentReport, Inferred, Unowned};
use super::sampled::Sampled;
use super::tally::Tally;
use crate::config::{Config, Thresholds};
use crate::trace::{self, Format, Traffic};
use crate::words::{STAND_IN, STAND_IN_MODEL, count, list, percent};

const UNNAMED: &str = "unnamed agent";

/// What the limits of an audit are read from.
pub struct Limits<'a> {
    pub traffic: &'a Traffic,
    pub config: &'a Config,
    pub thresholds: &'a Thresholds,
    pub tally: &'a Tally,
    pub sampled: &'a Sampled<'a>,
    pub agents: &'a [AgentReport],
    pub never_ran: &'a [String],
    pub unowned: Unowned,
}

impl Limits<'_> {
    fn has_specialists(&self) -> bool {
        self.agents.iter().any(|agent| !agent.is_entry)
    }

    fn names_where(&self, holds: impl Fn(&AgentReport) -> bool) -> Vec<&str> {
        let agents = self.agents.iter().filter(|agent| holds(agent));
        agents.map(|agent| agent.name.as_str()).collect()
    }

    /// Why there are no specialists, when there are none.
    pub fn nothing_to_judge(&self) -> Option<String> {
        if self.has_specialists() {
            return None;
        }
        let intake = &self.traffic.intake;
        let is_filtered = intake.gaps.filtered_out > 0 || !self.traffic.agents.is_empty();
        let has_only_roots = intake.gaps.traces_with_children == 0
            && intake.has_spans()
            && self.traffic.inferred.is_empty();
        let reason = match self.agents {
            [] if intake.formats.is_empty() => "The input is empty, so there is nothing to judge. \
                 Name a file or folder that holds traces."
                .into(),
            [] if is_filtered => "No trace passes the filters, so there is nothing to judge. \
                 Widen --since, --until or --where."
                .into(),
            _ if has_only_roots => format!(
                "The export holds root spans only, so no specialist can be seen. {}",
                intake.advice(Format::to_get_everything)
            ),
            [] => "The export holds no agents, so there is nothing to judge. \
                 docs/traces.md says which spans mark one."
                .into(),
            [only] if self.unowned.is_too_much() => format!(
                "Only {} was found, so there is nothing to judge. \
                 The model calls that it does not own may be other agents'.",
                only.name
            ),
            [only] if only.name == UNNAMED && only.model_calls.is_some() => format!(
                "No span names its agent, and the model calls tell none apart, \
                 so there may be one agent or several. Name the agents in the app. {}",
                intake.advice(Format::to_get_content)
            ),
            [only] if !self.traffic.inferred.is_empty() => format!(
                "The model calls show only one agent, {}, so there is nothing to fold.",
                only.name
            ),
            [only] => format!(
                "This is a single-agent system: {} does all the work, so there is nothing to fold.",
                only.name
            ),
            _ => format!(
                "{} each work alone: no conversation holds two of them, so there is nothing to judge. \
                 If one calls the others, name it with --entry. {}",
                list(&self.names_where(|_| true), 8),
                intake.advice(Format::to_get_conversations),
            ),
        };
        Some(reason)
    }

    /// Every warning, in the order of the report.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.alerts();
        warnings.extend(match self.sampled.audience {
            Audience::Anyone => self.traffic.intake.counted_omissions(),
            Audience::Terminal => self.traffic.intake.omissions(),
        });
        let of_audit = [
            self.little_unowned(),
            self.no_router(),
            self.small_sample(),
            self.too_many_to_advise(),
            self.no_content(),
            self.cut_content(),
            self.simultaneous_calls(),
            self.stand_in(),
            self.unknown_tokens(),
            self.default_names(),
            self.described_but_unseen(),
            self.defined_but_unused(),
        ];
        warnings.extend(of_audit.into_iter().flatten());
        if self.has_specialists() {
            warnings.extend(self.traffic.intake.blind_spots());
        }
        warnings
    }

    /// The warnings that belong before the verdicts.
    pub fn alerts(&self) -> Vec<String> {
        let alerts = [self.much_unowned(), self.were_inferred()];
        alerts.into_iter().flatten().collect()
    }

    pub fn inferred(&self) -> Inferred {
        let names = self.inferred_names();
        // An alias is not looked up again, so a name that the user chose cannot be the example.
        let example = names.iter().find(|name| !self.traffic.is_alias(name));
        let config = example.map(|name| {
            let name = toml::Value::from(*name);
            format!("[agents.your_name]\naliases = [{name}]  # List several to join them.")
        });
        Inferred {
            agents: names.into_iter().map(String::from).collect(),
            config,
        }
    }

    fn too_many_to_advise(&self) -> Option<String> {
        let specialists = self.names_where(|agent| !agent.is_entry).len();
        (specialists > MOST_ADVISED).then(|| {
            format!(
                "The worklist covers the {MOST_ADVISED} busiest of {specialists} specialists. \
                 For another, run `onefold forecast --change`."
            )
        })
    }

    fn inferred_names(&self) -> Vec<&str> {
        let agents = self.traffic.inferred.iter();
        agents.map(|agent| self.traffic.name(*agent)).collect()
    }

    fn were_inferred(&self) -> Option<String> {
        let names = self.inferred_names();
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "No span names {}: onefold inferred {} from the prompts, tools and messages \
             of the model calls. Check that against your app (docs/inference.md).",
            list(&names, 8),
            if names.len() == 1 {
                "this agent"
            } else {
                "these agents"
            }
        ))
    }

    fn much_unowned(&self) -> Option<String> {
        if !self.unowned.is_too_much() {
            return None;
        }
        let share = percent(self.unowned.share);
        let calls = count(self.unowned.model_calls, "model call");
        let amount = match self.unowned.tokens {
            Some(_) => format!("{share} of the tokens, in {calls}, belong to no agent"),
            None => format!("No agent owns {calls}, which is {share} of them all"),
        };
        Some(format!(
            "{amount}, so no verdict has high confidence. They may be guardrails, or agents that \
             were missed: docs/inference.md says how to give them an owner."
        ))
    }

    fn little_unowned(&self) -> Option<String> {
        if self.unowned.model_calls == 0 || self.unowned.is_too_much() {
            return None;
        }
        Some(format!(
            "No agent owns {} (guardrails, or calls outside any agent). \
             They are in the totals only.",
            count(self.unowned.model_calls, "model call")
        ))
    }

    fn no_router(&self) -> Option<String> {
        let has_entry = self.agents.iter().any(|agent| agent.is_entry);
        let warning = if self.traffic.is_pipeline {
            "No agent routes here: code orders them, as in a pipeline. Every stage is judged. \
             If one is a router, name it with --entry."
        } else if self.has_specialists() && !has_entry {
            "The calls name no router, so every agent is judged. \
             If one is the router, name it with --entry."
        } else {
            return None;
        };
        Some(warning.into())
    }

    fn small_sample(&self) -> Option<String> {
        let enough = self.thresholds.min_conversations;
        if !self.has_specialists() || self.tally.conversations >= enough {
            return None;
        }
        Some(format!(
            "Small sample: {}. Under {enough}, no verdict has high confidence. Export a longer period.",
            count(self.tally.conversations, "conversation")
        ))
    }

    fn no_content(&self) -> Option<String> {
        if !self.has_specialists() || self.sampled.runs().any(|run| run.has_content()) {
            return None;
        }
        Some(format!(
            "No prompts or tool values were found, so onefold cannot see whether one agent needs what another looks up. {}",
            self.traffic.intake.advice(Format::to_get_content)
        ))
    }

    fn cut_content(&self) -> Option<String> {
        let warning = "Some content is partial: its JSON was cut short. \
                       Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and trace again.";
        let is_cut = self.sampled.runs().any(|run| run.is_cut());
        is_cut.then(|| warning.into())
    }

    fn simultaneous_calls(&self) -> Option<String> {
        if self.tally.simultaneous == 0 {
            return None;
        }
        Some(format!(
            "Calls with the same timestamp, in {}, have no order and form no pair. \
             Log times to the millisecond.",
            count(self.tally.simultaneous, "conversation")
        ))
    }

    fn stand_in(&self) -> Option<String> {
        let is_stand_in = |agent: &AgentReport| agent.model.as_deref() == Some(STAND_IN_MODEL);
        self.agents.iter().any(is_stand_in).then(|| STAND_IN.into())
    }

    fn unknown_tokens(&self) -> Option<String> {
        let agents = self.names_where(|agent| agent.runs_without_tokens > 0);
        if agents.is_empty() || !self.traffic.intake.has_spans() {
            return None;
        }
        Some(format!(
            "Tokens are unknown for some or all runs of {}, so the totals are lower bounds. {}",
            list(&agents, 8),
            self.traffic.intake.advice(Format::to_get_everything)
        ))
    }

    fn default_names(&self) -> Option<String> {
        let is_default = |name: &str| trace::is_generic(name) || name == UNNAMED;
        let agents = self.names_where(|agent| !agent.is_entry && is_default(&agent.name));
        if agents.is_empty() {
            return None;
        }
        Some(format!(
            "{} is a framework's default name, and may stand for several agents. \
             Name them in the app, or map it with --alias.",
            list(&agents, 8)
        ))
    }

    fn described_but_unseen(&self) -> Option<String> {
        let described = self.config.agents.keys();
        let unseen: Vec<_> = described
            .filter(|name| !self.traffic.agents.contains(name))
            .collect();
        if !self.has_specialists() || unseen.is_empty() {
            return None;
        }
        Some(format!(
            "onefold.toml describes {}, which the traces do not name. \
             Check the spelling, or add `aliases`.",
            list(&unseen, 8)
        ))
    }

    fn defined_but_unused(&self) -> Option<String> {
        if self.never_ran.is_empty() {
            return None;
        }
        Some(format!(
            "Defined, but never ran: {}. Sharpen their descriptions, or delete them.",
            list(self.never_ran, 20)
        ))
    }
}
