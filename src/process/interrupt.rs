//! Ctrl-C, as a flag that waits look at.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How often a wait looks for Ctrl-C.
pub const GLANCE: Duration = Duration::from_millis(25);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C only sets `is_interrupted`. A second one ends the program.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM] {
            _ = flag::register_conditional_shutdown(signal, 130, Arc::clone(&INTERRUPTED));
            _ = flag::register(signal, Arc::clone(&INTERRUPTED));
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}
