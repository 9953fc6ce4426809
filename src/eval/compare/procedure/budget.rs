//! How much may be run again, and what a budget that runs short is spent on.

/// Enough conversations to settle two tasks, however small the suite.
const LEAST_ALLOWANCE: usize = 40;

/// The most conversations to spend on reruns by default: twice the planned ones, of which a pair has two.
pub fn default_allowance(planned_pairs: usize) -> usize {
    (4 * planned_pairs).max(LEAST_ALLOWANCE)
}

/// The longest head of `round` that takes no more than `left` conversations. A round has its most useful runs first.
pub fn affordable<T>(round: &[T], left: usize, conversations: impl Fn(&[T]) -> usize) -> &[T] {
    let lengths: Vec<_> = (1..=round.len()).collect();
    &round[..lengths.partition_point(|length| conversations(&round[..*length]) <= left)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_that_does_not_fit_is_cut_where_the_budget_ends() {
        let head = |left| affordable(&[2, 6, 2], left, |head| head.iter().sum()).len();
        assert_eq!([1, 2, 7, 8, 9, 10, 99].map(head), [0, 1, 1, 2, 2, 3, 3]);
    }
}
