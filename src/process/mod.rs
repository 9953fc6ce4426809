//! Child processes that cannot outlive us, block us or fill our memory.

mod child;
mod interrupt;
mod log;
mod pipe;
mod program;
pub mod watchdog;

pub use child::{Child, Group, Heard, LINE_BYTES, Output};
pub use interrupt::{GLANCE, catch_interrupts, is_interrupted};
pub use log::{Log, ending};
pub use program::{Finished, Program};
