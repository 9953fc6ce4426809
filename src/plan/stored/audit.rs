//! The audit that was agreed. The plan, the page and `scaffold` work from it when the traces are gone.

use super::business::Business;
use super::convert::stored;
use super::work_item::WorkItem;
use crate::change::{Confidence, Verdict};
use crate::{audit, config};

stored! {
    struct Audit for audit::Audit {
        traces: u64,
        conversations: u64,
        first_ts: Option<String>,
        last_ts: Option<String>,
        formats: Vec<String>,
        entry_agents: Vec<String>,
        pipeline: bool,
        input_tokens: Option<u64>,
        output_tokens: Option<u64>,
        nothing_to_judge: Option<String>,
        warnings: Vec<String>,
        #[serde(default)]
        business: Option<Business>,
        agents: Vec<AgentReport>,
        worklist: Vec<WorkItem>,
        open_questions: Vec<Question>,
        findings: Vec<Finding>,
        pairs: Vec<Pair>,
        bounces: Vec<Link>,
        chains: Vec<ChainReport>,
        #[serde(default)]
        used_tools: Vec<UsedTool>,
        never_ran: Vec<String>,
        thresholds: Thresholds,
    }
    not_stored { subagents, alerts, inferred, unowned, together, profiles, stack }
}

stored! {
    struct AgentReport for audit::AgentReport {
        name: String,
        verdict: Verdict,
        merge_with: Vec<String>,
        confidence: Confidence,
        evidence: Vec<String>,
        doubts: Vec<String>,
        would_change: String,
        invocations: u64,
        conversations: u64,
        share: f64,
        share_interval: [f64; 2],
        model_calls: Option<u64>,
        input_tokens: Option<u64>,
        output_tokens: Option<u64>,
        cached_tokens: u64,
        #[serde(default)]
        bill_share: Option<f64>,
        #[serde(default)]
        dollars: Option<f64>,
        runs_without_tokens: u64,
        model: Option<String>,
        is_entry: bool,
        built_in: bool,
        callers: Vec<String>,
        tool_runs: u64,
        handoff_runs: u64,
        reads: Option<Reads>,
        several_turns: u64,
        follow_ups: u64,
        parallel: u64,
        most_copies: u32,
        failed_runs: u64,
        tool_calls: u64,
        tool_errors: u64,
        mean_seconds: Option<f64>,
        tools: Vec<String>,
        is_typed_tool: bool,
        example_traces: Vec<String>,
    }
}

stored! {
    struct Reads for audit::Reads {
        added: f64,
        from_totals: bool,
        returns: Option<f64>,
        own_start: Option<f64>,
    }
}

stored! {
    struct Pair for audit::Pair {
        first: String,
        then: String,
        conversations: u64,
        rarer: String,
        rarer_conversations: u64,
        coupling: f64,
        coupling_interval: [f64; 2],
        share: f64,
        lift: f64,
        with_rarer: f64,
        without_rarer: Option<f64>,
        p_value: f64,
        reversed: u64,
        occurrences: u64,
        handoffs: u64,
        mean_gap_seconds: Option<f64>,
        values: Vec<Flow>,
        sampled: u64,
        merges: bool,
    }
    not_stored { read }
}

stored! {
    struct Flow for audit::Flow {
        from_tool: String,
        field: String,
        to_tool: String,
        argument: String,
        conversations: u64,
        example_trace: String,
    }
}

stored! {
    struct Link for audit::Link {
        agents: [String; 2],
        conversations: u64,
    }
}

stored! {
    struct ChainReport for audit::ChainReport {
        stages: Vec<Vec<String>>,
        conversations: u64,
        share: f64,
        example_traces: Vec<String>,
        tools: Vec<String>,
    }
}

stored! {
    struct UsedTool for audit::UsedTool {
        name: String,
        agents: Vec<String>,
        example_trace: String,
    }
}

stored! {
    struct Question for audit::Question {
        question: String,
        agents: Vec<String>,
        if_yes: String,
        becomes: Verdict,
        if_no: String,
        config: String,
    }
}

stored! {
    struct Finding for audit::Finding {
        kind: String,
        agents: Vec<String>,
        message: String,
        source: String,
        keyword_based: bool,
    }
}

stored! {
    struct Thresholds for config::Thresholds {
        min_coupling: f64,
        min_share: f64,
        min_lift: f64,
        heavy_tokens: u32,
        min_parallel: f64,
        min_conversations: u64,
    }
}
