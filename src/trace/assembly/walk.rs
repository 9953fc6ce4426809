//! Decides which spans of a trace are agents and model calls, and whose they are.

use super::{Names, Tree};
use crate::trace::assembly::record::Name;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub is_agent: bool,
    pub name: Name,
    /// The nearest agent above.
    pub owner: Option<usize>,
    /// The nearest tool call between the owner and here.
    pub called_by: Option<usize>,
    /// The innermost of the spans that describe one model call.
    pub is_model_call: bool,
    /// No span that it wraps has token counts, so its own are used.
    pub counts_usage: bool,
    pub holds_agent: bool,
    pub is_guarded: bool,
    /// The latest end of this span and those below it.
    pub last_activity: i64,
    /// An attribute or convention says that this is an agent, under a name of the user's.
    pub is_certain: bool,
    is_candidate: bool,
    holds_steps: bool,
    own_model_calls: bool,
    own_tool_calls: bool,
    wraps_model: bool,
    wraps_usage: bool,
    holds_usage: bool,
}

pub struct Walk {
    pub places: Vec<Place>,
}

fn is_tool(role: Role) -> bool {
    matches!(role, Role::Tool | Role::Delegation | Role::Handoff)
}

impl Walk {
    pub fn of(tree: &Tree, names: &Names) -> Self {
        let mut walk = Walk {
            places: tree
                .spans
                .iter()
                .map(|span| Place {
                    name: span.name,
                    ..Place::default()
                })
                .collect(),
        };
        for (span, parent) in tree.spans.iter().zip(&tree.parents) {
            if let (Role::Step | Role::Node, Some(parent)) = (span.role, parent) {
                walk.places[*parent].holds_steps = true;
            }
        }
        for &index in &tree.top_down {
            walk.inherit(tree, index, |place| place.is_candidate);
            walk.nominate(tree, index, names);
        }
        let has_model_calls = tree.spans.iter().any(|span| span.role == Role::Model);
        tree.top_down
            .iter()
            .rev()
            .for_each(|index| walk.settle(tree, *index, has_model_calls, names));
        tree.top_down
            .iter()
            .for_each(|index| walk.inherit(tree, *index, |place| place.is_agent));
        walk
    }

    fn inherit(&mut self, tree: &Tree, index: usize, owns: impl Fn(&Place) -> bool) {
        let Some(parent) = tree.parents[index] else {
            return;
        };
        let (above, role) = (self.places[parent], tree.spans[parent].role);
        let place = &mut self.places[index];
        place.is_guarded = above.is_guarded || role == Role::Guardrail;
        (place.owner, place.called_by) = match owns(&above) {
            _ if place.is_guarded => (None, None),
            true => (Some(parent), None),
            false => (
                above.owner,
                if is_tool(role) {
                    Some(parent)
                } else {
                    above.called_by
                },
            ),
        };
    }

    /// Marks a span that may be an agent, unless it is the one above it again.
    fn nominate(&mut self, tree: &Tree, index: usize, names: &Names) {
        let (span, place) = (&tree.spans[index], self.places[index]);
        let may_be_agent = match span.role {
            Role::Agent | Role::Unnamed | Role::Node | Role::Delegation => true,
            Role::Chain => place.holds_steps,
            _ => false,
        };
        if !may_be_agent || place.is_guarded {
            return;
        }
        let is_generic = names.is_generic(span.name);
        let is_certain = span.role == Role::Agent && !is_generic;
        let directly_above = place.owner.filter(|_| {
            place.called_by.is_none() && span.role != Role::Delegation && !span.is(flag::FROM_LOG)
        });
        if let Some(above) = directly_above.map(|above| &mut self.places[above]) {
            let takes_name_from_above =
                is_generic && (span.role < Role::Unnamed || !above.is_certain);
            if takes_name_from_above || names.same(above.name, span.name) {
                above.name = if is_generic { above.name } else { span.name };
                above.is_certain |= is_certain;
                return;
            }
        }
        let tool_name = place
            .called_by
            .map(|call| tree.spans[call].name)
            .filter(|name| is_generic && !names.is_generic(*name));
        self.places[index] = Place {
            is_candidate: true,
            is_certain,
            name: tool_name.unwrap_or(span.name),
            ..place
        };
    }

    /// Decides a span once everything below it is decided, and tells its parent.
    fn settle(&mut self, tree: &Tree, index: usize, trace_has_model_calls: bool, names: &Names) {
        let (span, mut place) = (&tree.spans[index], self.places[index]);
        let is_model = span.role == Role::Model;
        place.is_model_call = is_model && !place.wraps_model;
        place.counts_usage = span.has_usage()
            && !if is_model {
                place.wraps_usage
            } else {
                place.holds_usage
            };
        place.last_activity = place.last_activity.max(span.end).max(span.start);
        place.is_agent = place.is_candidate
            && (place.is_certain
                || place.own_model_calls
                || match span.role {
                    Role::Node => names.is_agent_node(place.name) && !place.holds_agent,
                    Role::Delegation => !place.holds_agent && !span.is(flag::FAILED),
                    Role::Agent | Role::Unnamed => {
                        let is_wrapper = place.holds_agent && trace_has_model_calls;
                        place.own_tool_calls
                            || (!is_wrapper && !names.is_generic(place.name))
                            || place.counts_usage
                    }
                    _ => false,
                });
        self.places[index] = place;
        if let Some(owner) = place.owner {
            self.places[owner].own_model_calls |= is_model;
            self.places[owner].own_tool_calls |= is_tool(span.role);
        }
        if let Some(parent) = tree.parents[index].map(|parent| &mut self.places[parent]) {
            let passes_through =
                !is_tool(span.role) && !place.is_agent && span.role != Role::Guardrail;
            parent.wraps_model |= passes_through && (is_model || place.wraps_model);
            parent.wraps_usage |=
                passes_through && ((is_model && span.has_usage()) || place.wraps_usage);
            parent.holds_usage |= span.has_usage() || place.holds_usage;
            parent.holds_agent |= place.is_agent || place.holds_agent;
            parent.last_activity = parent.last_activity.max(place.last_activity);
        }
    }
}
