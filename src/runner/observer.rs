//! What a run tells whoever started it.

use std::ops::AddAssign;

use anyhow::Result;

use super::quote::Quote;
use crate::eval::{ErrorRow, Row};

/// Whoever started the run.
pub trait Observer: Sync {
    fn note(&self, note: &str);
    /// Asks whether to run. An error refuses.
    fn confirm(&self, quote: &Quote) -> Result<()>;
    fn began(&self, conversations: usize);
    fn ended(&self, variant: &str, end: Result<&Row, &ErrorRow>, progress: &Progress);
    fn over(&self);
}

/// The totals of a run so far.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub tokens: u64,
}

impl AddAssign for Progress {
    fn add_assign(&mut self, more: Progress) {
        self.passed += more.passed;
        self.failed += more.failed;
        self.errors += more.errors;
        self.tokens = self.tokens.saturating_add(more.tokens);
    }
}

/// Why a run ended early.
#[derive(Clone, PartialEq)]
pub enum Stop {
    Interrupted,
    /// A limit was reached, or the disk failed.
    Halted(String),
    /// A variant cannot run.
    Broken(String),
}
