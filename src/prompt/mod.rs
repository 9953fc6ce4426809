//! Every edit that a change makes to a prompt. Each cut and each doubt is listed in a [`Note`].
//! A sentence stays unless `bare` accounts for every word of it.
//!
//! An argument called `all` names the system's agents, as a word can mean only one of those.

mod bare;
mod caller;
mod edit;
mod hand_back;
mod inline;
mod numbers;
mod scope;
mod shared;
mod specialist;
#[cfg(test)]
mod tests;

pub use caller::{
    after_fold, after_merge, lines_about, notes_on_merge, saying_nobody_is_left, saying_who_works,
    without_agents,
};
pub use edit::{Edited, Note};
pub use inline::{has_part_for, inlined};
pub use shared::without_shared;
pub use specialist::{
    bans_on, is_procedure, lines_with_ids, merged, procedure, purpose, without_persona,
};
