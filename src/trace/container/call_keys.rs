//! The names of the columns of a calls file.

use crate::trace::options::ReadOptions;
use crate::trace::source::value::node::Node;

/// Every column that is read, under its default name. The required ones come first.
pub const COLUMNS: [&str; 10] = [
    "trace_id",
    "agent",
    "ts",
    "caller",
    "duration_ms",
    "input_tokens",
    "output_tokens",
    "conversation_id",
    "session_id",
    "thread_id",
];
/// The flags that rename the required columns.
const FLAGS: [&str; 3] = ["--trace-key", "--agent-key", "--ts-key"];

/// The names that the user's files give to the required columns.
pub struct Keys<'a> {
    /// The names of the trace, agent and time columns.
    pub required: [&'a str; FLAGS.len()],
    are_default: bool,
}

impl<'a> Keys<'a> {
    pub fn of(options: &'a ReadOptions) -> Self {
        let given = [&options.trace_key, &options.agent_key, &options.ts_key];
        let name = |column: usize| given[column].as_deref().unwrap_or(COLUMNS[column]);
        Keys {
            required: std::array::from_fn(name),
            are_default: given.iter().all(|key| key.is_none()),
        }
    }

    /// The index in `COLUMNS` of the column with this name.
    #[inline(always)]
    pub fn column_of(&self, name: &str) -> Option<usize> {
        // Comparing with constants is faster, and most files use them.
        let exact = COLUMNS.iter().position(|column| *column == name);
        if exact.is_some() && self.are_default {
            return exact;
        }
        self.in_any_case(name)
    }

    fn in_any_case(&self, name: &str) -> Option<usize> {
        self.required
            .iter()
            .chain(&COLUMNS[FLAGS.len()..])
            .position(|column| column.eq_ignore_ascii_case(name))
    }

    /// Says how a record that is in no format could be read as a call.
    pub fn explain_missing(&self, row: Node) -> String {
        let mut present = Vec::new();
        for (key, _) in row.fields().iter().take(20) {
            present.push(key.chars().take(40).collect::<String>());
        }
        let mut missing = Vec::new();
        for (key, flag) in self.required.into_iter().zip(FLAGS) {
            if !row.has(key) {
                missing.push(format!("`{key}` ({flag})"));
            }
        }
        format!(
            "it is in no trace format that onefold reads. Its keys are: {}. \
             If it is one call of an agent, name the key that stands for {}",
            present.join(", "),
            missing.join(" and ")
        )
    }
}
