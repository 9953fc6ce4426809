//! Claude Code: its transcripts and stream-json, the files beside them, and its subagents.

mod line;
mod subagents;
mod transcript;

use super::descriptor::{Advice, Companions, Descriptor, Harness};

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Keep each session's subagents folder beside its file.",
        everything: "Audit the whole project folder.",
        ..Advice::OPENTELEMETRY
    },
    row_limits: &[],
    is_message_log: true,
    // Each release adds kinds of line.
    ignores: |line| line.has("type"),
    companions: Some(Companions {
        folder: subagents::transcript_folder,
        is_sidecar: subagents::is_sidecar,
    }),
    harness: Some(Harness {
        built_in_agents: &subagents::BUILT_IN,
        definition_folders: subagents::definition_folders,
        definitions_in: subagents::definitions_in,
    }),
    ..Descriptor::new("Claude Code", transcript::recognises, transcript::read)
};
