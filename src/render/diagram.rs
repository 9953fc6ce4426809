//! Places boxes and arrows. A template draws them, so that their text is escaped like any other.

mod column;

use std::collections::BTreeMap;

pub use column::lay_out_in_column;
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use serde::Serialize;

const MARGIN: f64 = 8.0;
/// The space between boxes, across and down.
const GAP: Point = Point { x: 60.0, y: 14.0 };

/// Boxes and arrows with their places, in pixels.
#[derive(Serialize)]
pub struct Diagram<N, E> {
    pub width: f64,
    pub height: f64,
    pub nodes: Vec<Placed<N>>,
    pub edges: Vec<Routed<E>>,
}

/// A box, with what the caller said about it.
#[derive(Serialize)]
pub struct Placed<N> {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    #[serde(flatten)]
    pub about: N,
}

impl<N> Placed<N> {
    fn at(area: Rectangle, about: N) -> Self {
        let size = area.end.sub(area.start);
        Placed {
            x: area.start.x.round(),
            y: area.start.y.round(),
            width: size.x.round(),
            height: size.y.round(),
            about,
        }
    }
}

/// An arrow, with what the caller said about it.
#[derive(Serialize)]
pub struct Routed<E> {
    /// An SVG path, from the tail to the head.
    pub path: String,
    pub middle: [f64; 2],
    #[serde(flatten)]
    pub about: E,
}

/// A box, by its top left and bottom right corners.
#[derive(Clone, Copy)]
struct Rectangle {
    start: Point,
    end: Point,
}

impl Rectangle {
    fn middle_of_left(self) -> Point {
        Point::new(self.start.x, (self.start.y + self.end.y) / 2.0)
    }

    fn middle_of_right(self) -> Point {
        Point::new(self.end.x, (self.start.y + self.end.y) / 2.0)
    }
}

/// The points between its two boxes that an edge must pass.
struct Waypoints {
    edge: usize,
    points: Vec<Point>,
}

/// Takes the place of the library's renderer, and keeps only the way of each arrow.
#[derive(Default)]
struct Arrows(Vec<Waypoints>);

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
        if let Some(edge) = index.and_then(|index| index.parse().ok()) {
            let between = path.iter().take(path.len() - 1).skip(1);
            let points = between.map(|(_, point)| *point).collect();
            self.0.push(Waypoints { edge, points });
        }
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

/// Lays a graph out from left to right.
///
/// A node comes with its width and height, and an edge with the indexes of its two nodes.
/// Nodes without an edge fill rows below the others, which are as wide as those or as `width`.
pub fn lay_out<N, E: Clone>(
    nodes: Vec<(N, [usize; 2])>,
    edges: Vec<(E, [usize; 2])>,
    width: f64,
) -> Diagram<N, E> {
    let sizes = sizes(&nodes);
    let ends: Vec<[usize; 2]> = edges.iter().map(|(_, ends)| *ends).collect();
    let linked = Linked::of(&sizes, &ends);
    let linked_corners = linked
        .boxes
        .values()
        .flat_map(|area| [area.start, area.end]);
    let linked_area = bounds(linked_corners);
    let width = width.max(linked_area.end.x - linked_area.start.x);
    let boxes = with_rows(&linked.boxes, &sizes, linked.below(), width);

    let corners = boxes.iter().flat_map(|area| [area.start, area.end]);
    let bounds = bounds(corners.chain(linked.waypoints()));
    let origin = bounds.start.sub(Point::splat(MARGIN));
    let pixel = |point: Point| [(point.x - origin.x).round(), (point.y - origin.y).round()];

    let mut placed = Vec::new();
    for ((about, _), area) in nodes.into_iter().zip(&boxes) {
        let start = area.start.sub(origin);
        let end = area.end.sub(origin);
        placed.push(Placed::at(Rectangle { start, end }, about));
    }
    let mut routed = Vec::new();
    for arrow in &linked.arrows {
        let (about, [tail, head]) = &edges[arrow.edge];
        let stops = linked.stops(boxes[*tail], boxes[*head], &arrow.points, pixel);
        routed.push(Routed {
            path: svg_path(&stops),
            middle: middle(&stops),
            about: about.clone(),
        });
    }
    let [width, height] = pixel(bounds.end.add(Point::splat(MARGIN)));
    Diagram {
        width,
        height,
        nodes: placed,
        edges: routed,
    }
}

fn sizes<N>(nodes: &[(N, [usize; 2])]) -> Vec<Point> {
    let size = |&(_, [width, height]): &(N, [usize; 2])| Point::new(width as f64, height as f64);
    nodes.iter().map(size).collect()
}

/// A box for every node. Those that are not placed yet fill rows from `corner` on, as one tall column would waste room.
fn with_rows(
    placed: &BTreeMap<usize, Rectangle>,
    sizes: &[Point],
    corner: Point,
    width: f64,
) -> Vec<Rectangle> {
    let mut next = corner;
    let mut bottom = corner.y;
    let mut boxes = Vec::new();
    for (node, size) in sizes.iter().enumerate() {
        if let Some(area) = placed.get(&node) {
            boxes.push(*area);
            continue;
        }
        if next.x > corner.x && next.x + size.x > corner.x + width {
            next = Point::new(corner.x, bottom + GAP.y);
        }
        let end = next.add(*size);
        boxes.push(Rectangle { start: next, end });
        next.x = end.x + GAP.y;
        bottom = bottom.max(end.y);
    }
    boxes
}

/// The library's layout of the nodes that have an edge.
struct Linked {
    boxes: BTreeMap<usize, Rectangle>,
    arrows: Vec<Waypoints>,
}

impl Linked {
    fn of(sizes: &[Point], edges: &[[usize; 2]]) -> Self {
        let mut graph = VisualGraph::new(Orientation::LeftToRight);
        let mut handles = BTreeMap::new();
        for (node, size) in sizes.iter().enumerate() {
            if edges.iter().any(|ends| ends.contains(&node)) {
                handles.insert(node, graph.add_node(element(*size)));
            }
        }
        for (index, [from, to]) in edges.iter().enumerate() {
            let arrow = Arrow::simple_with_properties("", index.to_string());
            graph.add_edge(arrow, handles[from], handles[to]);
        }
        let mut arrows = Arrows::default();
        if !handles.is_empty() {
            graph.do_it(false, false, false, &mut arrows);
        }
        let mut boxes = BTreeMap::new();
        for (node, handle) in handles {
            let (start, end) = graph.pos(handle).bbox(false);
            boxes.insert(node, Rectangle { start, end });
        }
        Linked {
            boxes,
            arrows: arrows.0,
        }
    }

    fn waypoints(&self) -> impl Iterator<Item = Point> {
        self.arrows.iter().flat_map(|arrow| &arrow.points).copied()
    }

    /// The top left corner of the free space below.
    fn below(&self) -> Point {
        let left = bounds(self.boxes.values().map(|area| area.start)).start.x;
        let below_boxes = self.boxes.values().map(|area| area.end.y + GAP.y);
        let below_arrows = self.waypoints().map(|point| point.y);
        let bottom = below_boxes.chain(below_arrows).fold(0.0, f64::max);
        Point::new(left, bottom + GAP.y)
    }

    /// The pixels that an arrow passes, from its tail to its head.
    ///
    /// The library's own curves leave a box on any side, and cross its neighbours in a tall column.
    fn stops(
        &self,
        tail: Rectangle,
        head: Rectangle,
        waypoints: &[Point],
        pixel: impl Fn(Point) -> [f64; 2],
    ) -> Vec<[f64; 2]> {
        let crossings = waypoints
            .iter()
            .flat_map(|point| self.across_column(*point));
        let mut stops: Vec<_> = crossings.map(&pixel).collect();
        if tail.start.x < head.start.x {
            stops.extend([tail.middle_of_right(), head.middle_of_left()].map(pixel));
            stops.sort_by(|a, b| a[0].total_cmp(&b[0]));
        } else {
            stops.extend([tail.middle_of_left(), head.middle_of_right()].map(pixel));
            stops.sort_by(|a, b| b[0].total_cmp(&a[0]));
        }
        stops
    }

    /// The ends of a level line through a column of boxes, in the gap that the library left at `point`.
    fn across_column(&self, point: Point) -> [Point; 2] {
        let mut left = point;
        let mut right = point;
        for area in self.boxes.values() {
            if (area.start.x..area.end.x).contains(&point.x) {
                left.x = left.x.min(area.start.x);
                right.x = right.x.max(area.end.x);
            }
        }
        [left, right]
    }
}

fn element(size: Point) -> Element {
    let shape = ShapeKind::new_box("");
    let mut element = Element::create(shape, StyleAttr::simple(), Orientation::LeftToRight, size);
    element.pos = Position::new(Point::zero(), size, Point::zero(), GAP);
    element
}

/// The smallest rectangle that holds the points.
fn bounds(mut points: impl Iterator<Item = Point>) -> Rectangle {
    let mut start = points.next().unwrap_or(Point::zero());
    let mut end = start;
    for point in points {
        start = Point::new(start.x.min(point.x), start.y.min(point.y));
        end = Point::new(end.x.max(point.x), end.y.max(point.y));
    }
    Rectangle { start, end }
}

/// Curves that are level at each stop.
fn svg_path(stops: &[[f64; 2]]) -> String {
    let [x, y] = stops[0];
    let mut path = format!("M{x} {y}");
    for [[from_x, from_y], [x, y]] in stops.array_windows() {
        let bend = (from_x + x) / 2.0;
        path += &format!("C{bend} {from_y} {bend} {y} {x} {y}");
    }
    path
}

/// The middle stop, or the point halfway between the middle two.
fn middle(stops: &[[f64; 2]]) -> [f64; 2] {
    let [left_x, left_y] = stops[(stops.len() - 1) / 2];
    let [right_x, right_y] = stops[stops.len() / 2];
    [(left_x + right_x) / 2.0, (left_y + right_y) / 2.0]
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_graph_is_laid_out_with_every_arrow_and_no_box_hidden() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..150 {
            let count = random.usize(2..14);
            let nodes: Vec<_> = (0..count)
                .map(|_| ((), [random.usize(90..200), random.usize(40..80)]))
                .collect();
            let ends =
                (0..random.usize(..25)).map(|_| [random.usize(..count), random.usize(..count)]);
            let edges: Vec<_> = ends
                .filter(|[from, to]| from != to)
                .map(|ends| ((), ends))
                .collect();
            let column = super::lay_out_in_column(nodes.clone(), edges.clone(), 300.0);
            assert!(column.width <= 316.0);
            for diagram in [super::lay_out(nodes, edges.clone(), 600.0), column] {
                assert_eq!(diagram.edges.len(), edges.len());
                for (index, a) in diagram.nodes.iter().enumerate() {
                    let overlaps = |b: &super::Placed<()>| {
                        a.x < b.x + b.width
                            && b.x < a.x + a.width
                            && a.y < b.y + b.height
                            && b.y < a.y + a.height
                    };
                    assert!(!diagram.nodes[..index].iter().any(overlaps));
                    assert!(a.x >= 0.0 && a.x + a.width <= diagram.width);
                    assert!(a.y >= 0.0 && a.y + a.height <= diagram.height);
                }
            }
        }
    }
}
