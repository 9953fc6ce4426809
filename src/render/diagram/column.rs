//! The layout for a narrow screen: boxes in one column, with the arrows as arcs beside it.

use std::collections::BTreeMap;

use layout::core::geometry::Point;

use super::{Diagram, GAP, MARGIN, Placed, Rectangle, Routed, bounds, with_rows};

/// How far the shortest and the longest arc swing out.
const LEAST_SWING: f64 = 56.0;
const MOST_SWING: f64 = 96.0;
/// An arc leaves a box this far below its middle and arrives as far above, so that a chain can be followed.
const PORT: f64 = 7.0;
/// Where on its arc a label sits. Halfway, two opposite arcs would share the place.
const LABEL_AT: f64 = 0.6;

/// Lays out what `lay_out` takes, hardly wider than its widest box or than `width`.
pub fn lay_out_in_column<N, E>(
    nodes: Vec<(N, [usize; 2])>,
    edges: Vec<(E, [usize; 2])>,
    width: f64,
) -> Diagram<N, E> {
    let sizes = super::sizes(&nodes);
    let ends: Vec<[usize; 2]> = edges.iter().map(|(_, ends)| *ends).collect();
    let mut order = Vec::new();
    for node in 0..nodes.len() {
        if ends.iter().any(|ends| ends.contains(&node)) {
            visit(node, &ends, &mut order);
        }
    }
    // All are as wide, so that no arc crosses a box.
    let column_width = order.iter().map(|node| sizes[*node].x).fold(0.0, f64::max);
    let mut column = BTreeMap::new();
    let mut start = Point::splat(MARGIN);
    for node in order {
        let end = start.add(Point::new(column_width, sizes[node].y));
        column.insert(node, Rectangle { start, end });
        start.y = end.y + GAP.y;
    }
    let boxes = with_rows(&column, &sizes, start, width);

    let mut end = bounds(boxes.iter().map(|area| area.end)).end;
    if !edges.is_empty() {
        end.x = end.x.max(MARGIN + column_width + MOST_SWING);
    }
    let placed = nodes.into_iter().zip(&boxes);
    let routed = edges
        .into_iter()
        .map(|(about, [tail, head])| arc(about, boxes[tail], boxes[head]));
    Diagram {
        width: end.x + MARGIN,
        height: end.y + MARGIN,
        nodes: Vec::from_iter(placed.map(|((about, _), area)| Placed::at(*area, about))),
        edges: routed.collect(),
    }
}

/// Lists a node and then its neighbours, depth first, which keeps most arcs short.
fn visit(node: usize, edges: &[[usize; 2]], order: &mut Vec<usize>) {
    if order.contains(&node) {
        return;
    }
    order.push(node);
    for &[tail, head] in edges {
        if tail == node {
            visit(head, edges, order);
        } else if head == node {
            visit(tail, edges, order);
        }
    }
}

fn arc<E>(about: E, tail: Rectangle, head: Rectangle) -> Routed<E> {
    let x = tail.end.x;
    let from = tail.middle_of_right().y + PORT;
    let to = head.middle_of_right().y - PORT;
    let swing = (LEAST_SWING + (to - from).abs() / 10.0)
        .min(MOST_SWING)
        .round();
    let outside = x + swing;
    // The point of the Bézier curve at `LABEL_AT`.
    let out = 3.0 * LABEL_AT * (1.0 - LABEL_AT);
    let along = LABEL_AT.powi(2) * (3.0 - 2.0 * LABEL_AT);
    Routed {
        path: format!("M{x} {from}C{outside} {from} {outside} {to} {x} {to}"),
        middle: [x + out * swing, from + along * (to - from)].map(f64::round),
        about,
    }
}
