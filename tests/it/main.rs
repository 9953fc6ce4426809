//! Every test that runs the real binary. They link as one, which keeps builds short.

mod agent_loop;
mod audit;
mod bad_traces;
mod compare;
mod coverage;
mod desk;
mod docs;
mod fuzz;
mod grading;
mod invariants;
mod kit;
mod models;
mod page;
mod plan;
mod privacy;
mod pydantic_ai;
mod runner;
mod scaffold;
mod show;
mod snapshots;
mod spans;
mod staleness;
mod support;
mod systems;
mod traps;
mod unseen;
