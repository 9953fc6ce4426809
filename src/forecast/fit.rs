//! A least-squares fit of three terms, none of which may be negative.

pub const TERMS: usize = 3;

/// One observation: the size of each term, and what they came to.
pub struct Observation {
    pub terms: [f64; TERMS],
    pub total: f64,
}

pub fn predict(weights: &[f64; TERMS], terms: [f64; TERMS]) -> f64 {
    weights
        .iter()
        .zip(terms)
        .map(|(weight, term)| weight * term)
        .sum()
}

/// The weight of each term, by coordinate descent, which also copes with terms that move together or never occur.
pub fn weights(observations: &[Observation]) -> [f64; TERMS] {
    const ROUNDS: usize = 2_000;
    let mut products = [[0.0; TERMS]; TERMS];
    let mut targets = [0.0; TERMS];
    for Observation { terms, total } in observations {
        for (row, term) in terms.iter().enumerate() {
            targets[row] += term * total;
            for (column, other) in terms.iter().enumerate() {
                products[row][column] += term * other;
            }
        }
    }
    let mut weights = [0.0; TERMS];
    for _ in 0..ROUNDS {
        for term in (0..TERMS).filter(|term| products[*term][*term] > 0.0) {
            let left = targets[term] - predict(&weights, products[term]);
            weights[term] = (weights[term] + left / products[term][term]).max(0.0);
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_weights_are_found_again() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let known = [random.f64(), random.f64() / 50.0, 0.0];
            let observe = |_| {
                let terms = [1.0, random.f64() * 200.0, random.f64() * 9_000.0];
                Observation {
                    terms,
                    total: predict(&known, terms),
                }
            };
            let found = weights(&Vec::from_iter((0..50).map(observe)));
            for (found, known) in found.into_iter().zip(known) {
                assert!((found - known).abs() < 1e-6, "{found} {known}");
            }
        }
    }
}
