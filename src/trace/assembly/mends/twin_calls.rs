//! Rule: where a framework and a model's SDK each record a call, the SDK's span goes inside the framework's.

use super::family::Family;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::twins;
use crate::trace::vocabulary::Role;

/// Nested spans count as one call, and the content of either is kept.
pub fn nest_twin_calls(family: &mut Family, names: &Names) {
    let mut models = family.spans.iter().filter(|span| span.role == Role::Model);
    let first = models.next().map(|span| span.label);
    if models.all(|span| Some(span.label) == first) {
        return;
    }
    let mut calls = innermost_calls(family);
    calls.sort_unstable_by_key(|at| (family.spans[*at].start, *at));
    let records: Vec<_> = calls.iter().map(|at| &family.spans[*at]).collect();
    let pairs = twins::pair_up(&records, |a, b| {
        a.label != b.label && twins::are_one_call(a, b, names)
    });
    if pairs.is_empty() {
        return;
    }
    let depths = depths_in_framework(family);
    for (a, b) in pairs {
        let mut pair = [calls[a], calls[b]];
        pair.sort_by_key(|at| (depths[*at], family.spans[*at].end - family.spans[*at].start));
        let [copy, placed] = pair;
        if family.parent_role(copy) != Some(Role::Model) {
            family.move_under(copy, placed);
        }
    }
}

fn innermost_calls(family: &Family) -> Vec<usize> {
    let is_model = |at: &usize| family.spans[*at].role == Role::Model;
    let mut wraps_call = vec![false; family.spans.len()];
    for index in (0..family.spans.len()).filter(is_model) {
        if let Some(parent) = family.parents[index] {
            wraps_call[parent] = true;
        }
    }
    let calls = (0..family.spans.len()).filter(is_model);
    calls
        .filter(|at| !wraps_call[*at] && family.spans[*at].is_timed())
        .collect()
}

/// For each span, how many of those above it are agents or parts of a graph.
fn depths_in_framework(family: &Family) -> Vec<u32> {
    let mut depths = vec![0; family.spans.len()];
    for &index in family.top_down {
        if let Some(parent) = family.parents[index] {
            let is_framework = matches!(
                family.spans[parent].role,
                Role::Step | Role::Node | Role::Unnamed | Role::Agent | Role::Guardrail
            );
            depths[index] = depths[parent] + u32::from(is_framework);
        }
    }
    depths
}
