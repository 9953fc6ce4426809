//! Places boxes and arrows. A template draws them, so that their text is escaped like any other.

use std::collections::BTreeMap;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use serde::Serialize;

const MARGIN: f64 = 8.0;
/// Between boxes, across and down.
const GAP: Point = Point { x: 44.0, y: 14.0 };

#[derive(Serialize)]
pub struct Diagram<N, E> {
    pub width: f64,
    pub height: f64,
    pub nodes: Vec<Placed<N>>,
    pub edges: Vec<Routed<E>>,
}

#[derive(Serialize)]
pub struct Placed<N> {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    #[serde(flatten)]
    pub about: N,
}

#[derive(Serialize)]
pub struct Routed<E> {
    /// An SVG path, from the tail to the head.
    pub path: String,
    pub middle: [f64; 2],
    #[serde(flatten)]
    pub about: E,
}

/// Each arrow's index, with the points between its two boxes that it must pass, from left to right.
#[derive(Default)]
struct Arrows(Vec<(usize, Vec<Point>)>);

impl RenderBackend for Arrows {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        index: Option<String>,
        _: &str,
    ) {
        let between = path
            .iter()
            .take(path.len() - 1)
            .skip(1)
            .map(|(_, point)| *point)
            .collect();
        self.0.extend(
            index
                .and_then(|index| index.parse().ok())
                .map(|index| (index, between)),
        );
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }
    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

/// From left to right. A node comes with its width and height, and an edge with the indexes of its two nodes.
/// Nodes without an edge fill rows of `width` below the others.
pub fn lay_out<N, E: Clone>(
    nodes: Vec<(N, [usize; 2])>,
    edges: Vec<(E, [usize; 2])>,
    width: f64,
) -> Diagram<N, E> {
    let mut graph = VisualGraph::new(Orientation::LeftToRight);
    let mut add = |[width, height]: [usize; 2]| {
        let size = Point::new(width as f64, height as f64);
        let mut element = Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::LeftToRight,
            size,
        );
        element.pos = Position::new(Point::zero(), size, Point::zero(), GAP);
        graph.add_node(element)
    };
    let has_edge = |node: &usize| edges.iter().any(|(_, ends)| ends.contains(node));
    let handles: BTreeMap<_, _> = (0..nodes.len())
        .filter(has_edge)
        .map(|node| (node, add(nodes[node].1)))
        .collect();
    for (index, (_, [from, to])) in edges.iter().enumerate() {
        graph.add_edge(
            Arrow::simple_with_properties("", index.to_string()),
            handles[from],
            handles[to],
        );
    }
    let mut arrows = Arrows::default();
    if !handles.is_empty() {
        graph.do_it(false, false, false, &mut arrows);
    }
    let linked: BTreeMap<_, _> = handles
        .iter()
        .map(|(node, handle)| (*node, graph.pos(*handle).bbox(false)))
        .collect();
    let lowest_arrow = arrows
        .0
        .iter()
        .flat_map(|(_, points)| points)
        .map(|point| point.y)
        .fold(0.0, f64::max);
    let boxes = with_rows(
        &linked,
        lowest_arrow,
        nodes.iter().map(|(_, size)| *size),
        width,
    );
    let points = || {
        boxes.iter().flat_map(|(a, b)| [*a, *b]).chain(
            arrows
                .0
                .iter()
                .flat_map(|(.., points)| points.iter().copied()),
        )
    };
    let corner = |pick: fn(f64, f64) -> f64| {
        points()
            .reduce(|a, b| Point::new(pick(a.x, b.x), pick(a.y, b.y)))
            .unwrap_or(Point::zero())
    };
    let origin = corner(f64::min).sub(Point::splat(MARGIN));
    let at = |point: Point| [(point.x - origin.x).round(), (point.y - origin.y).round()];
    let place = |((about, _), (start, end)): ((N, _), &(Point, Point))| {
        let ([x, y], size) = (at(*start), end.sub(*start));
        Placed {
            x,
            y,
            width: size.x.round(),
            height: size.y.round(),
            about,
        }
    };
    // The library's own curves leave a box on any side, and cross its neighbours in a tall column.
    let route = |(index, between): &(usize, Vec<Point>)| {
        let (about, [tail, head]) = (&edges[*index].0, edges[*index].1.map(|node| boxes[node]));
        let goes_right = tail.0.x < head.0.x;
        let side = |(start, end): (Point, Point), is_right: bool| {
            Point::new(
                if is_right { end.x } else { start.x },
                (start.y + end.y) / 2.0,
            )
        };
        // It runs level through each column that it passes, in the gap that the library left for it.
        let across = |point: &Point| {
            let column = linked
                .values()
                .filter(|(start, end)| (start.x..end.x).contains(&point.x));
            let [left, right] = column.fold([point.x; 2], |[left, right], (start, end)| {
                [left.min(start.x), right.max(end.x)]
            });
            [Point::new(left, point.y), Point::new(right, point.y)]
        };
        let mut stops: Vec<_> = between
            .iter()
            .flat_map(across)
            .chain([side(tail, goes_right), side(head, !goes_right)])
            .map(at)
            .collect();
        stops.sort_by(|a, b| {
            if goes_right {
                a[0].total_cmp(&b[0])
            } else {
                b[0].total_cmp(&a[0])
            }
        });
        let curve = |two: &[[f64; 2]]| {
            format!(
                "C{x} {} {x} {y} {} {y}",
                two[0][1],
                two[1][0],
                x = (two[0][0] + two[1][0]) / 2.0,
                y = two[1][1]
            )
        };
        let middle = [0, 1]
            .map(|axis| (stops[(stops.len() - 1) / 2][axis] + stops[stops.len() / 2][axis]) / 2.0);
        Routed {
            path: format!(
                "M{} {}{}",
                stops[0][0],
                stops[0][1],
                stops.windows(2).map(curve).collect::<String>()
            ),
            middle,
            about: about.clone(),
        }
    };
    let [width, height] = at(corner(f64::max).add(Point::splat(MARGIN)));
    Diagram {
        width,
        height,
        nodes: nodes.into_iter().zip(&boxes).map(place).collect(),
        edges: arrows.0.iter().map(route).collect(),
    }
}

/// The library would put them all in one column, far taller than a screen.
fn with_rows(
    linked: &BTreeMap<usize, (Point, Point)>,
    below: f64,
    sizes: impl Iterator<Item = [usize; 2]>,
    width: f64,
) -> Vec<(Point, Point)> {
    let left = linked
        .values()
        .map(|(start, _)| start.x)
        .reduce(f64::min)
        .unwrap_or(0.0);
    let mut bottom = linked
        .values()
        .map(|(_, end)| end.y + GAP.y)
        .fold(below, f64::max);
    let mut next = Point::new(left, bottom + GAP.y);
    let mut in_row = |[own_width, height]: [usize; 2]| {
        if next.x > left && next.x + own_width as f64 > left + width {
            next = Point::new(left, bottom + GAP.y);
        }
        let (start, end) = (next, next.add(Point::new(own_width as f64, height as f64)));
        (next.x, bottom) = (end.x + GAP.y, bottom.max(end.y));
        (start, end)
    };
    sizes
        .enumerate()
        .map(|(node, size)| linked.get(&node).copied().unwrap_or_else(|| in_row(size)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_graph_is_laid_out_with_every_arrow_and_no_overlap() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..150 {
            let count = random.usize(2..14);
            let nodes = (0..count)
                .map(|_| ((), [random.usize(90..200), random.usize(40..80)]))
                .collect();
            let ends =
                (0..random.usize(..25)).map(|_| [random.usize(..count), random.usize(..count)]);
            let edges: Vec<_> = ends
                .filter(|[from, to]| from != to)
                .map(|ends| ((), ends))
                .collect();
            let diagram = super::lay_out(nodes, edges.clone(), 600.0);
            assert_eq!(diagram.edges.len(), edges.len());
            for (index, a) in diagram.nodes.iter().enumerate() {
                let overlaps = |b: &super::Placed<()>| {
                    a.x < b.x + b.width
                        && b.x < a.x + a.width
                        && a.y < b.y + b.height
                        && b.y < a.y + a.height
                };
                assert!(!diagram.nodes[..index].iter().any(overlaps));
            }
        }
    }
}
