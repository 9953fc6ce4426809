//! What recorded conversations show, for the rehearsal and for the tasks that are made from them.

pub mod calls;
pub mod catalogue;
pub mod facts;
#[cfg(test)]
pub mod samples;
pub mod turns;
