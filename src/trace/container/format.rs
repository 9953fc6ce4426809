//! The list of formats.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::call_keys::Keys;
use super::descriptor::{Companions, Descriptor, Harness};
use super::{
    bedrock, calls, claude_code, flat, jaeger, langfuse, langsmith, litellm, mastra, mlflow,
    openai_agents, otlp, phoenix,
};
use crate::trace::source::value::node::Node;

/// Makes the enum, its list and its look-up from one list, so that they cannot disagree.
macro_rules! formats {
    ($($name:ident => $descriptor:path,)*) => {
        /// A format that traces are exported in.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Format {
            $($name,)*
        }

        impl Format {
            const ALL: &[Format] = &[$(Format::$name,)*];

            pub(super) fn descriptor(self) -> &'static Descriptor {
                match self {
                    $(Format::$name => &$descriptor,)*
                }
            }
        }
    };
}

// A record is in the first format that recognises it, so the most general come last.
formats! {
    Otlp => otlp::FORMAT,
    Jaeger => jaeger::FORMAT,
    Mlflow => mlflow::FORMAT,
    Mastra => mastra::FORMAT,
    Litellm => litellm::FORMAT,
    Langfuse => langfuse::FORMAT,
    Langsmith => langsmith::FORMAT,
    OpenaiAgents => openai_agents::FORMAT,
    ClaudeCode => claude_code::FORMAT,
    Bedrock => bedrock::FORMAT,
    Phoenix => phoenix::FORMAT,
    FlatSpans => flat::FORMAT,
    Calls => calls::FORMAT,
}

impl Format {
    /// The format of a record, or of a table with this header.
    pub(super) fn of(row: Node, keys: &Keys) -> Option<Format> {
        let mut formats = Self::ALL.iter().copied();
        formats.find(|format| format.recognises(row, keys))
    }

    pub(super) fn recognises(self, row: Node, keys: &Keys) -> bool {
        (self.descriptor().recognises)(row, keys)
    }

    /// The name that reports use.
    pub fn title(self) -> &'static str {
        self.descriptor().title
    }

    /// Whether records are messages, whose parts are merged into spans by id.
    pub fn is_message_log(self) -> bool {
        self.descriptor().is_message_log
    }

    /// How to export again with prompts, arguments and results.
    pub fn to_get_content(self) -> &'static str {
        self.descriptor().advice.content
    }

    /// How to export again with conversation ids.
    pub fn to_get_conversations(self) -> &'static str {
        self.descriptor().advice.conversations
    }

    /// How to export again with every span of each trace.
    pub fn to_get_everything(self) -> &'static str {
        self.descriptor().advice.everything
    }

    /// Whether an export with this many rows probably stopped at a limit.
    pub(in crate::trace) fn stops_at(self, rows: u64) -> bool {
        self.descriptor().row_limits.contains(&rows)
    }

    /// The agents that the traced program ships, if it is a harness that runs the user's agents.
    pub(in crate::trace) fn built_in_agents(self) -> Option<&'static [&'static str]> {
        Some(self.harness()?.built_in_agents)
    }

    /// The program that wrote these traces, if it runs agents that the user defines in files.
    pub(in crate::trace) fn harness(self) -> Option<&'static Harness> {
        self.descriptor().harness.as_ref()
    }

    /// The folders in which any format would keep the rest of this file's spans.
    pub(in crate::trace) fn companion_folders(file: &Path) -> Vec<PathBuf> {
        Self::companions()
            .map(|companions| (companions.folder)(file))
            .collect()
    }

    /// Whether any format keeps a file of this name beside its trace files.
    pub(in crate::trace) fn is_sidecar(file: &Path) -> bool {
        Self::companions().any(|companions| (companions.is_sidecar)(file))
    }

    fn companions() -> impl Iterator<Item = &'static Companions> {
        Self::ALL
            .iter()
            .filter_map(|format| format.descriptor().companions.as_ref())
    }
}
