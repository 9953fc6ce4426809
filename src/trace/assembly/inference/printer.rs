//! Makes the prints of model calls, on many threads.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashSet;

use super::print::CallPrint;
use super::setup::Setup;
use crate::trace::assembly::record::{Name, SpanRecord};
use crate::trace::vocabulary::Content;

/// The print of one span. Its trace and span are hashes of their ids.
pub struct Printed {
    pub trace: u64,
    pub span: u64,
    pub(super) print: CallPrint,
}

/// Keeps each distinct setup once.
#[derive(Default)]
pub struct Printer(Mutex<HashSet<Arc<Setup>>>);

impl Printer {
    /// `None` for a call without content. `number` gives the number of a name.
    pub fn print(
        &self,
        span: &SpanRecord,
        content: &Content,
        mut number: impl FnMut(&str) -> Name,
    ) -> Option<Printed> {
        let prompt = content.system.as_ref().map_or("", |own| own.text.reveal());
        let tools = content.offered.iter().map(|tool| tool.name.as_str());
        let setup = self.shared(Setup::of(prompt, tools));
        Some(Printed {
            trace: span.trace,
            span: span.id,
            print: CallPrint::of(content, setup, &mut number)?,
        })
    }

    fn shared(&self, setup: Setup) -> Arc<Setup> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = known
            .get(&setup)
            .cloned()
            .unwrap_or_else(|| Arc::new(setup));
        known.insert(Arc::clone(&shared));
        shared
    }
}
