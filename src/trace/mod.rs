//! From files to spans to conversations.
//!
//! A [`source`] is cut into pieces, a [`container`] turns their records into spans, a [`vocabulary`] says
//! what each span is, and the [`assembly`] makes agent runs and conversations of them.

mod assembly;
mod citation;
mod container;
mod definitions;
mod export;
mod intake;
mod live;
mod lookup;
mod options;
mod read;
mod sample;
mod source;
mod stack;
mod vocabulary;

pub use assembly::run::{Agent, Context, RunRecord};
pub use assembly::traffic::Traffic;
pub use citation::{citation, citation_of};
pub use container::{Definition, Format};
pub use definitions::{definition_folders, definitions, is_from_harness};
pub use export::export;
pub use intake::Intake;
pub use live::{LiveReader, LiveSpan};
pub use lookup::conversation_called;
pub use options::{ReadOptions, alias_of, parse_moment};
pub use read::{Progress, read};
pub use sample::Sample;
pub use source::time::{MILLISECOND, SECOND, format as format_time};
pub use stack::{Framework, Language, ModelApi, Stack};
pub use vocabulary::{VOCABULARY_TEMPLATE, Vocabularies, handoff_in, is_generic};
