//! Every test that runs the real binary. They link as one, which keeps builds short.

mod audit;
mod bad_traces;
mod compare;
mod coverage;
mod invariants;
mod kit;
mod support;
mod traps;
