//! The kinds of finding, and their names in the JSON.

use crate::audit::report::Finding;

/// The name of [`Kind::MissingTarget`].
pub const MISSING_TARGET: &str = "missing-target";

/// The rule that made a finding.
#[derive(Clone, Copy)]
pub enum Kind {
    ExampleId,
    RepeatedCall,
    EmptyReply,
    CutOff,
    OppositeOrders,
    UnenforcedRule,
    RulesAboutAgents,
    Persona,
    MissingTarget,
    SharedTool,
    TooManyTools,
}

impl Kind {
    /// A finding of this kind. `source` is a file and line, or a trace.
    pub fn finding(self, agents: &[&str], message: String, source: String) -> Finding {
        Finding {
            kind: self.name().into(),
            agents: agents.iter().map(|agent| agent.to_string()).collect(),
            message,
            source,
            keyword_based: self.is_keyword_based(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Kind::ExampleId => "example-id",
            Kind::RepeatedCall => "repeated-call",
            Kind::EmptyReply => "empty-reply",
            Kind::CutOff => "cut-off",
            Kind::OppositeOrders => "opposite-orders",
            Kind::UnenforcedRule => "unenforced-rule",
            Kind::RulesAboutAgents => "rules-about-agents",
            Kind::Persona => "persona",
            Kind::MissingTarget => MISSING_TARGET,
            Kind::SharedTool => "shared-tool",
            Kind::TooManyTools => "too-many-tools",
        }
    }

    fn is_keyword_based(self) -> bool {
        matches!(
            self,
            Kind::ExampleId
                | Kind::OppositeOrders
                | Kind::UnenforcedRule
                | Kind::RulesAboutAgents
                | Kind::Persona
                | Kind::MissingTarget
        )
    }
}
