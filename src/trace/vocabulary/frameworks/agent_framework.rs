//! Microsoft's Agent Framework records a handoff only as a call in the model's reply.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::config::Slot;
use crate::trace::vocabulary::messages::Messages;
use crate::trace::vocabulary::slots::Slots;

const PREFIX: &str = "handoff_to_";

/// The agent that a model's reply hands off to. Empty if there is none.
pub fn handoff_in_reply<'a>(slots: &Slots<'a>) -> &'a str {
    static HANDOFF: LazyLock<Finder> = LazyLock::new(|| Finder::new(PREFIX));
    let Some(reply) = slots.get(Slot::OutputMessages) else {
        return "";
    };
    // This runs for every model call, and a search costs far less than parsing.
    if let Some(text) = reply.undecoded()
        && HANDOFF.find(text.as_bytes()).is_none()
    {
        return "";
    }
    let messages = Messages::find_in(reply).list;
    let mut calls = messages.iter().flat_map(|message| &message.calls);
    let target = calls.find_map(|call| call.name.strip_prefix(PREFIX));
    target.map_or("", |target| reply.arena.alloc_str(target))
}
