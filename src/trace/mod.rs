//! From files to spans to conversations.
//!
//! A [`source`] is cut into pieces, a [`container`] turns their records into spans, a [`vocabulary`] says
//! what each span is, and the [`assembly`] makes agent runs and conversations of them.

mod assembly;
mod chain;
mod collect;
mod container;
mod definitions;
mod export;
mod json;
mod limits;
mod live;
mod node;
mod options;
mod python_repr;
mod read;
mod reading;
mod record;
mod run;
mod sample;
mod source;
mod span;
mod store;
mod time;
mod traffic;
mod vocabulary;

pub use chain::{Chain, ChainTally, Examples};
pub use container::Format;
pub use definitions::{Definition, definition_folders, definitions, is_built_in};
pub use export::export;
pub use live::{LiveReader, LiveSpan, Replay};
pub use options::{ReadOptions, alias_of, parse_moment};
pub use read::{Progress, read};
pub use reading::Reading;
pub use run::{Agent, Context, Run, Via};
pub use sample::{RunContent, Sample, ToolUse};
pub use time::{MILLISECOND, SECOND, format as format_time};
pub use traffic::Traffic;
pub use vocabulary::{Content, ToolDefinition, is_generic};
