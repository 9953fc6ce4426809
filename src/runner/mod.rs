//! Runs tasks against variants. Every row is durable, and the same call resumes.
//!
//! A [`Suite`] is the tasks, and a [`Side`] is one variant's results, opened to add to them. A side starts its app from
//! an `AppSource`. Each repeat that a side lacks is a `Job`, and the conversation held for it is an `Attempt`.

mod app;
mod chat;
mod code;
mod command;
mod declared;
mod event;
mod identity;
mod inbox;
mod jobs;
mod line;
mod lock;
mod node_modules;
mod observer;
mod old_snapshots;
mod outputs;
mod protocol;
mod quote;
mod reach;
mod receiver;
mod reconcile;
mod regrade;
mod reports;
mod run;
mod run_file;
mod runs_folder;
mod sameness;
mod schedule;
mod score;
mod scored;
mod service;
mod side;
mod source;
mod staleness;
mod suite;
mod summary;
mod tool_names;
mod tracing_env;
mod ungraded;
mod watch;
mod workdir;

pub use app::Person;
pub use chat::chat;
pub use observer::{Observer, Progress, Stop};
pub use old_snapshots::adopt_snapshots;
pub use outputs::remember_outputs;
pub use quote::Quote;
pub use regrade::regrade;
pub use run::RunReport;
pub use scored::{edits_since_scored, scored_commit_has_moved, were_scored_alike};
pub use side::Side;
pub use suite::{Options, Suite, Wanted};
pub use summary::Summary;
