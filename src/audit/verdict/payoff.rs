//! What the forecast of an agent's fold does to its judgement.

use super::judgement::{Basis, Doubt, Evidence, Judgement, Unknown};
use crate::forecast::{Shift, method_error};

impl Judgement<'_> {
    pub fn is_overruled(&self) -> bool {
        matches!(self.basis, Basis::Overruled { .. })
    }

    pub fn is_external(&self) -> bool {
        matches!(self.basis, Basis::DeclaredExternal { .. })
    }

    /// Keeps an agent whose fold would cost more than it saves.
    pub fn keep_for_loss(&mut self, shift: Shift) {
        self.keep(Basis::FoldLoses(shift), shift);
    }

    /// The same, for a fold that loses only on top of other changes.
    pub fn keep_for_later_loss(&mut self, shift: Shift) {
        self.keep(Basis::FoldLosesAfterOthers(shift), shift);
    }

    fn keep(&mut self, basis: Basis, shift: Shift) {
        self.basis = basis;
        // Of the open questions, only this one is about what makes the fold dear.
        self.doubts.retain(
            |doubt| !matches!(doubt, Doubt::Open(unknown) if *unknown != Unknown::StartIsFetched),
        );
        if shift
            .bill_share
            .is_some_and(|rise| rise < method_error(rise))
        {
            self.doubts.push(Doubt::LossWithinError);
        }
    }

    /// Adds what folding it would do to the evidence of an agent that is kept for another reason.
    pub fn show_fold(&mut self, shift: Shift) {
        self.evidence.insert(0, Evidence::FoldWould(shift));
    }
}
