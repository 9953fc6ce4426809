//! Works out a model's price from the costs that traces record for its calls.
//!
//! Tools split a cost in different ways, but all give its total. A price counts only if it is the one price that
//! gives every total, so a change of price, a tier or a fee leaves the model without one.

use std::collections::{BTreeMap, BTreeSet};

use super::Billed;
use crate::config::Price;
use crate::recording::{ModelStep, Tokens};

/// Fresh input, output, cache reads and cache writes.
const KINDS: usize = 4;
/// A call's tokens of each kind, and then its cost in millionths of a dollar.
type Equation = [f64; KINDS + 1];

/// A smaller count of tokens, or price for a million, is what rounding leaves of zero.
const NOTHING: f64 = 1e-6;
/// By how much of itself a recorded cost may differ from the price's.
const ROUNDING: f64 = 1e-5;

/// A call whose tokens and cost are both known.
struct Charge {
    tokens: Tokens,
    dollars: f64,
}

/// The price of each model whose recorded costs settle it.
pub fn prices<'a>(calls: impl Iterator<Item = &'a ModelStep>) -> BTreeMap<String, Price> {
    let mut charges = BTreeMap::<&String, Vec<Charge>>::new();
    for call in calls {
        let tokens = call.tokens;
        if let (Some(model), Some(dollars)) = (&call.model, call.recorded_dollars)
            && tokens.input() > Some(0)
            && tokens.output.is_some()
        {
            charges
                .entry(model)
                .or_default()
                .push(Charge { tokens, dollars });
        }
    }
    let priced =
        |(model, charges): (&String, Vec<Charge>)| Some((model.clone(), price_of(&charges)?));
    charges.into_iter().filter_map(priced).collect()
}

fn price_of(charges: &[Charge]) -> Option<Price> {
    let equations = Vec::from_iter(charges.iter().map(equation));
    let distinct = BTreeSet::from_iter(equations.iter().map(|own| own.map(|part| part as u64)));
    let rates = solve(equations)?;
    // With no call to spare, any costs would fit.
    if distinct.len() <= rates.iter().flatten().count() {
        return None;
    }
    let [input, output, cached, cache_write] = rates;
    let price = Price {
        input: input?,
        output: output?,
        cached,
        cache_write,
    };
    let fits = |charge: &Charge| {
        (Billed::of(&charge.tokens).cost(price) - charge.dollars).abs() <= charge.dollars * ROUNDING
    };
    // Tokens that cost nothing are those that the tracing tool has no price for.
    let is_whole = rates.iter().flatten().all(|rate| *rate > NOTHING);
    (is_whole && charges.iter().all(fits)).then_some(price)
}

fn equation(charge: &Charge) -> Equation {
    let billed = Billed::of(&charge.tokens);
    let fresh = billed.input - billed.read - billed.written;
    [
        fresh,
        billed.output,
        billed.read,
        billed.written,
        charge.dollars * 1e6,
    ]
}

/// The rate of each kind of token that the calls used, by Gauss-Jordan elimination. `None` if they leave one open.
fn solve(mut equations: Vec<Equation>) -> Option<[Option<f64>; KINDS]> {
    let is_used = |kind: &usize| equations.iter().any(|own| own[*kind] > 0.0);
    let used = Vec::from_iter((0..KINDS).filter(is_used));
    for (row, &kind) in used.iter().enumerate() {
        let size = |at: &usize| equations[*at][kind].abs();
        let largest = (row..equations.len()).max_by(|a, b| size(a).total_cmp(&size(b)))?;
        if size(&largest) < NOTHING {
            return None;
        }
        equations.swap(row, largest);
        let pivot = equations[row].map(|part| part / equations[row][kind]);
        for equation in &mut equations {
            let factor = equation[kind];
            for (part, pivot_part) in equation.iter_mut().zip(pivot) {
                *part -= factor * pivot_part;
            }
        }
        equations[row] = pivot;
    }
    let mut rates = [None; KINDS];
    for (equation, kind) in equations.iter().zip(used) {
        rates[kind] = Some((equation[KINDS] * 1e6).round() / 1e6);
    }
    Some(rates)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICE: Price = Price {
        input: 3.0,
        output: 15.0,
        cached: Some(0.3),
        cache_write: Some(3.75),
    };

    fn charge([fresh, output, read, written]: [u64; KINDS], price: Price) -> Charge {
        let input = Some(fresh + read + written);
        let tokens = Tokens::of_total_input(input, Some(read), Some(written), Some(output));
        let dollars = Billed::of(&tokens).cost(price);
        Charge { tokens, dollars }
    }

    #[test]
    fn the_price_that_made_the_costs_is_found_and_no_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut rate = || f64::from(random.u32(1..80_000)) / 1e3;
            let price = Price {
                input: rate(),
                output: rate(),
                cached: Some(rate()),
                cache_write: Some(rate()),
            };
            let mut call = |price| charge([(); KINDS].map(|()| random.u64(1..200_000)), price);
            let mut charges = Vec::from_iter((0..8).map(|_| call(price)));
            assert_eq!(price_of(&charges), Some(price));
            charges.push(call(Price {
                input: price.input + 1.0,
                ..price
            }));
            assert_eq!(price_of(&charges), None);
        }
    }

    #[test]
    fn calls_that_leave_a_rate_open_give_no_price() {
        let found = |calls: &[[u64; KINDS]], price| {
            price_of(&Vec::from_iter(
                calls.iter().map(|call| charge(*call, price)),
            ))
        };
        let uncached = [[100, 10, 0, 0], [200, 30, 0, 0], [300, 5, 0, 0]];
        let without_cache = Price {
            cached: None,
            cache_write: None,
            ..PRICE
        };
        assert_eq!(found(&uncached, PRICE), Some(without_cache));
        assert_eq!(found(&[uncached[0], uncached[1], uncached[1]], PRICE), None);
        assert_eq!(
            found(&[[100, 10, 0, 0], [200, 20, 0, 0], [300, 30, 0, 0]], PRICE),
            None
        );
        assert_eq!(
            found(
                &uncached,
                Price {
                    output: 0.0,
                    ..PRICE
                }
            ),
            None
        );
    }
}
