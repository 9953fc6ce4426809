//! What `init` sets a project up with: what the traces show of the app, and the adapter that fits it.

mod adapter;
mod traced_app;

pub use adapter::{Adapter, EntryAgent, Recipe};
pub use traced_app::TracedApp;
