//! Small recordings for tests, and the system that is rebuilt from them.

use super::rebuild::Rebuilt;
use crate::agent::system::Api;
use crate::config::Config;
pub use crate::observed::samples::{MAIN, call, conversation, turn};
use crate::recording::Recording;

/// Its model is on a loopback address, and is never called.
pub fn rebuilt(all: &[Recording]) -> Rebuilt {
    let mut rebuilt = Rebuilt::of(
        &Vec::from_iter(all),
        MAIN,
        Api::Openai,
        None,
        &Config::default(),
    )
    .unwrap();
    let mut model = rebuilt.system.declaration().model.clone();
    model.base_url = Some("http://127.0.0.1/v1".into());
    rebuilt.system = rebuilt.system.on_model(&model);
    rebuilt
}
