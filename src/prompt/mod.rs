//! Every edit that a change makes to a prompt. Each cut and each doubt is listed in a [`Note`].
//!
//! An argument called `all` names the system's agents, as a word can mean only one of those.

mod caller;
mod edit;
mod specialist;

pub use caller::{after_fold, after_merge, lines_about, notes_on_merge, without_agents};
pub use edit::{Edited, Note};
pub use specialist::{
    bans_on, is_procedure, joined, merged, procedure, purpose, with_cases, without_persona,
};
