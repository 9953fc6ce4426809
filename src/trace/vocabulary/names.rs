//! What to make of the names that frameworks give agents and handoffs.

/// Equal for `helm-agent`, `helm_agent` and `Helm Agent`.
pub fn spelling_key(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// A framework's default, which names no agent of the user's.
pub fn is_generic(name: &str) -> bool {
    let defaults = [
        "",
        "agent",
        "openai_agent",
        "agent_workflow",
        "langgraph",
        "task",
        "agentexecutor",
        "strands_agents",
        "agent_run",
        "invoke_agent",
        "codeagent",
        "toolcallingagent",
        "runnablesequence",
    ];
    defaults.contains(&&*spelling_key(name)) || is_random_id(name)
}

/// Whether a whole name is an id: a UUID, or a long run in which letters and digits keep alternating.
pub fn is_random_id(name: &str) -> bool {
    let bytes = name.as_bytes();
    let switches = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    let is_long_run = name.len() >= 16 && bytes.iter().all(u8::is_ascii_alphanumeric);
    let is_hex = bytes.iter().all(u8::is_ascii_hexdigit);
    is_uuid(name) || (is_long_run && (is_hex || switches.count() > 4))
}

/// A date such as 20250101 marks a version of an agent, and no request.
fn is_date(text: &str) -> bool {
    text.len() == 8 && text.starts_with("20") && jiff::civil::Date::strptime("%Y%m%d", text).is_ok()
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36
        && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text
            .bytes()
            .all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// Drops an id that was appended for one request: a UUID, or eight or more hex digits that are no date.
pub fn without_request_id(name: &str) -> &str {
    const SEPARATORS: [char; 5] = ['-', '_', ' ', ':', '#'];
    if name.len() < 10 {
        return name;
    }
    let before_uuid = name
        .split_at_checked(name.len().saturating_sub(36))
        .filter(|(_, end)| is_uuid(end))
        .map(|(start, _)| start);
    let is_id = |end: &str| end.len() >= 8 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    let start = before_uuid.or_else(|| {
        name.rsplit_once(SEPARATORS)
            .filter(|(_, end)| is_id(end) && !is_date(end))
            .map(|(start, _)| start)
    });
    start
        .map(|start| start.trim_end_matches(SEPARATORS))
        .filter(|start| !start.is_empty())
        .unwrap_or(name)
}

/// The agent in a span's name, and whether the name itself says that the span is an agent's run.
pub fn agent_in(span_name: &str) -> (&str, bool) {
    let bracketed = span_name
        .strip_prefix("agent_run [")
        .and_then(|rest| rest.strip_suffix(']'));
    if let Some(agent) = span_name.strip_prefix("invoke_agent ").or(bracketed) {
        return (agent, true);
    }
    let methods = [
        "._execute_core",
        ".run",
        ".arun",
        ".agent",
        ".task",
        ".workflow",
    ];
    (
        methods
            .iter()
            .find_map(|method| span_name.strip_suffix(method))
            .unwrap_or(span_name),
        false,
    )
}

pub fn tool_in(span_name: &str) -> &str {
    let unprefixed = ["execute_tool ", "running tool: "]
        .iter()
        .find_map(|prefix| span_name.strip_prefix(prefix))
        .unwrap_or(span_name);
    unprefixed.strip_suffix(".tool").unwrap_or(unprefixed)
}

/// The target in a handoff tool's name.
pub fn handoff_in(tool: &str) -> Option<&str> {
    [
        "transfer_to_",
        "transfer_back_to_",
        "handoff_to_",
        "handoff to ",
    ]
    .iter()
    .find_map(|prefix| tool.strip_prefix(prefix))
}

#[cfg(test)]
mod tests {
    use super::without_request_id;

    #[test]
    fn only_ids_are_dropped_from_names() {
        assert_eq!(without_request_id("researcher_3f9a2c1e"), "researcher");
        assert_eq!(
            without_request_id("worker-f7fa5412-5c7a-5f29-8001-f2abccfd3bdc"),
            "worker"
        );
        for name in [
            "billing_agent_01",
            "tier_2_support",
            "billing_20250101",
            "f7fa5412-5c7a-5f29-8001-f2abccfd3bdc",
            "büro_assistent",
        ] {
            assert_eq!(without_request_id(name), name);
        }
    }
}
