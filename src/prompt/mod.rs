//! Every edit that a change makes to a prompt. Each cut and each doubt is listed in a [`Note`].
//! A sentence stays unless `bare` accounts for every word of it.
//!
//! An argument called `all` names the system's agents, as a word can mean only one of those.

mod bare;
mod caller;
mod edit;
mod inline;
mod scope;
mod specialist;
#[cfg(test)]
mod tests;

pub use caller::{after_fold, after_merge, lines_about, notes_on_merge, without_agents};
pub use edit::{Edited, Note};
pub use inline::{inlined, varying_lines};
pub use specialist::{bans_on, is_procedure, joined, merged, procedure, purpose, without_persona};
