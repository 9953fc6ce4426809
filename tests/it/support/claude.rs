//! Lines of a Claude Code transcript.

use serde_json::{Value, json};

use super::containers::iso;

/// Writes one file's lines. `agent` is empty for the main thread.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    pub session: &'a str,
    pub agent: &'a str,
}

impl Thread<'_> {
    fn line(self, kind: &str, second: u64, message: Value) -> Value {
        let mut line = json!({
            "type": kind, "sessionId": self.session,
            "uuid": format!("{}-{}-{second}", self.session, self.agent),
            "parentUuid": null, "isSidechain": !self.agent.is_empty(),
            "timestamp": iso(second * 1_000), "message": message,
        });
        if !self.agent.is_empty() {
            line["agentId"] = self.agent.into();
        }
        line
    }

    pub fn user(self, second: u64, text: &str) -> Value {
        self.line("user", second, json!({"role": "user", "content": text}))
    }

    pub fn reply(self, second: u64, id: &str, [input, output]: [u64; 2], block: Value) -> Value {
        let usage = json!({"input_tokens": input, "output_tokens": output});
        let message = json!({
            "id": id, "role": "assistant", "model": "model-a", "content": [block],
            "usage": usage, "stop_reason": "end_turn",
        });
        self.line("assistant", second, message)
    }

    pub fn result(self, second: u64, call: &str, text: &str, summary: Value) -> Value {
        let block = json!({
            "type": "tool_result", "tool_use_id": call, "content": text,
            "is_error": summary.is_string(),
        });
        let mut line = self.line("user", second, json!({"role": "user", "content": [block]}));
        line["toolUseResult"] = summary;
        line
    }
}

pub fn says(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn spawns(tool: &str, call: &str, agent: &str) -> Value {
    let input = json!({"subagent_type": agent, "prompt": format!("brief {call}")});
    json!({"type": "tool_use", "id": call, "name": tool, "input": input})
}
