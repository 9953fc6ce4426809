//! One small agent loop that serves as router, specialist and single loop alike.
//!
//! ```
//! use std::sync::Arc;
//! use std::time::Duration;
//!
//! use onefold::agent::model::{Model, ModelError, Reply, Request};
//! use onefold::agent::{Blueprint, Conversation, Stop, Tool};
//!
//! struct Polite;
//!
//! impl Model for Polite {
//!     fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
//!         Ok(Reply { text: "Hello.".into(), ..Reply::default() })
//!     }
//! }
//!
//! let mut desk = Blueprint::new("desk", "You run a help desk.", Arc::new(Polite), "polite");
//! let schema = serde_json::json!({"type": "object"});
//! desk.tools.push(Tool::writing("refund", "Refunds the order.", schema, |_| Ok("Done.".into())));
//! desk.gate = Some(Arc::new(|tool, _arguments| tool == "refund"));
//! let mut conversation = Conversation::new(desk.build()?, Duration::from_secs(60));
//! assert_eq!(conversation.send("Hi").stop, Stop::Answered("Hello.".into()));
//! # anyhow::Ok(())
//! ```

mod blueprint;
mod clock;
mod conversation;
mod dispatch;
mod limits;
pub mod model;
mod outcome;
mod recorder;
mod run;
mod schema;
mod search;
mod skills;
mod spans;
mod stop;
pub mod system;
mod tool;
mod typed;
mod verifier;

pub use blueprint::Blueprint;
pub use conversation::{Answer, Conversation};
pub use dispatch::HANDED_OVER;
pub use limits::Limits;
pub use skills::Skill;
pub use spans::otlp_line;
pub use stop::Stop;
pub use tool::{Agent, Gate, Tool};
pub use typed::typed_instructions;
