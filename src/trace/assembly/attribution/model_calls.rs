//! Rule: a model call counts once, and so do its tokens, however many spans describe it.

use crate::trace::assembly::tree::Tree;
use crate::trace::vocabulary::Role;

/// What a span adds to the totals.
#[derive(Clone, Copy, Default)]
pub struct Counting {
    /// It is the innermost of the spans that describe one model call.
    pub is_model_call: bool,
    /// It has token counts, and no span that it wraps has.
    pub counts_usage: bool,
}

/// The most that the model spans directly inside a span record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wraps {
    Nothing,
    CallRow,
    CallWithUsage,
}

/// For each span, whether any span below it has token counts.
pub fn usage_below(tree: &Tree) -> Vec<bool> {
    let mut holds_usage = vec![false; tree.spans.len()];
    for index in tree.bottom_up() {
        if let Some(parent) = tree.parents[index] {
            holds_usage[parent] |= holds_usage[index] || tree.spans[index].has_usage();
        }
    }
    holds_usage
}

pub fn count_once<T>(tree: &Tree, agents: &[Option<T>], holds_usage: &[bool]) -> Vec<Counting> {
    let mut counting = vec![Counting::default(); tree.spans.len()];
    let mut wraps = vec![Wraps::Nothing; tree.spans.len()];
    for index in tree.bottom_up() {
        let span = &tree.spans[index];
        let mut seen = wraps[index];
        if span.role == Role::Model {
            counting[index] = Counting {
                is_model_call: seen == Wraps::Nothing,
                counts_usage: span.has_usage() && seen != Wraps::CallWithUsage,
            };
            seen = seen.max(if span.has_usage() {
                Wraps::CallWithUsage
            } else {
                Wraps::CallRow
            });
        } else {
            counting[index].counts_usage = span.has_usage() && !holds_usage[index];
        }
        // A call inside one of these is another call, even where a model's span stays open around it.
        let starts_other_work =
            span.role.is_tool_call() || span.role == Role::Guardrail || agents[index].is_some();
        if let Some(parent) = tree.parents[index].filter(|_| !starts_other_work) {
            wraps[parent] = wraps[parent].max(seen);
        }
    }
    counting
}

#[cfg(test)]
mod tests {
    use super::super::sketch::Sketch;

    /// The spans that are calls, and those whose tokens count.
    fn counted(outline: &str) -> (Vec<usize>, Vec<usize>) {
        let counting = Sketch::of(outline).attribution().counting;
        let indexes = 0..counting.len();
        let calls = indexes.clone().filter(|at| counting[*at].is_model_call);
        let usage = indexes.filter(|at| counting[*at].counts_usage);
        (calls.collect(), usage.collect())
    }

    #[test]
    fn of_nested_spans_the_innermost_is_the_call_and_the_innermost_count_is_used() {
        let outline = "agent desk +usage
                         model +usage
                           model";
        assert_eq!(counted(outline), (vec![2], vec![1]));
    }

    #[test]
    fn a_call_inside_a_tool_is_another_call() {
        let outline = "model +usage
                         tool search
                           model +usage";
        assert_eq!(counted(outline), (vec![0, 2], vec![0, 2]));
    }
}
