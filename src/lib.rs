//! Reads the traces of a router and its specialist agents, says what to do with each specialist,
//! and checks each change against an eval. `docs/architecture.md` is the map of these modules.

pub mod agent;
pub mod audit;
pub mod change;
pub mod cli;
pub mod config;
pub mod demo;
pub mod escape;
pub mod eval;
pub mod files;
pub mod forecast;
mod frontmatter;
mod git;
mod jsonl;
mod observed;
pub mod page;
mod pattern;
pub mod plan;
pub mod prices;
pub mod process;
pub mod prompt;
pub mod recording;
pub mod rehearsal;
pub mod render;
pub mod runner;
pub mod scaffold;
mod setup;
pub mod stats;
pub mod tasks;
mod time;
pub mod trace;
pub mod trial;
pub mod words;
mod yaml;
