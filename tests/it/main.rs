//! Every test that runs the real binary. They link as one, which keeps builds short.

mod audit;
mod bad_traces;
mod invariants;
mod support;
mod traps;
