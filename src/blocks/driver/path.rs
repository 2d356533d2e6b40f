//! The line that a driver follows.

use hardloop_core::input::{Columns, Error, Loader, Node, Place, Result, Scope, Value};

/// The most segments by which the nearest one can change in a step.
const MAX_SEARCH_SEGMENTS: usize = 64;

/// Straight segments. An open path goes straight on beyond its ends.
pub(super) struct Path {
    segments: Vec<Segment>,
    length: f64,
    is_closed: bool,
}

struct Segment {
    from: [f64; 2],
    direction: [f64; 2],
    /// The distance along the path to `from`.
    start: f64,
    length: f64,
}

impl Segment {
    /// How far `point` is along the segment and to its left.
    fn locate(&self, point: [f64; 2]) -> [f64; 2] {
        let ([x, y], [cos, sin]) = ([0, 1].map(|k| point[k] - self.from[k]), self.direction);
        [x * cos + y * sin, y * cos - x * sin]
    }

    fn distance_to(&self, point: [f64; 2]) -> f64 {
        let [along, left] = self.locate(point);
        (along - along.clamp(0.0, self.length)).hypot(left)
    }
}

impl Path {
    /// Reads a list of `[x, y]`, or a CSV file's name. With neither, the path is the x axis.
    pub(crate) fn read(
        node: Option<&Node>,
        encoding: Option<&Node>,
        scope: &Scope,
        loader: &mut Loader,
        section: &Place,
    ) -> Result<Self> {
        let mut points = match node {
            None => vec![[0.0, 0.0], [1.0, 0.0]],
            Some(node) if matches!(node.value, Value::Text(_)) => {
                let table = Columns::read(node, encoding, scope, loader)?;
                let names = if table.has_header() {
                    ["x", "y"]
                } else {
                    ["1", "2"]
                };
                let [x, y] = names.map(|name| table.numbers(table.require(name)?, "m"));
                x?.into_iter().zip(y?).map(<[f64; 2]>::from).collect()
            }
            Some(node) => {
                let point = |node: &Node| {
                    <[f64; 2]>::try_from(node.numbers(scope)?)
                        .map_err(|_| node.error("expected [x, y]"))
                };
                node.list()?.iter().map(point).collect::<Result<_>>()?
            }
        };
        // A recorded path repeats its point wherever the car stood.
        points.dedup();
        if points.len() < 2 {
            let place = node.map_or(section, |node| &node.place);
            return Err(Error::at(
                place,
                "a path needs two or more different points",
            ));
        }
        Ok(Self::through(&points))
    }

    fn through(points: &[[f64; 2]]) -> Self {
        let (mut segments, mut start) = (Vec::new(), 0.0);
        for &[from, to] in points.array_windows() {
            let length = (to[0] - from[0]).hypot(to[1] - from[1]);
            let direction = [0, 1].map(|k| (to[k] - from[k]) / length);
            segments.push(Segment {
                from,
                direction,
                start,
                length,
            });
            start += length;
        }
        // A circle that was computed ends a rounding error from its start.
        let (first, last) = (points[0], points[points.len() - 1]);
        let is_closed = (last[0] - first[0]).hypot(last[1] - first[1]) < 1e-6 * start;
        Self {
            segments,
            length: start,
            is_closed,
        }
    }

    /// The nearest segment of all, and of equals the first.
    pub(crate) fn nearest(&self, point: [f64; 2]) -> usize {
        let distance_to = |index: &usize| self.segments[*index].distance_to(point);
        (0..self.segments.len())
            .min_by(|a, b| distance_to(a).total_cmp(&distance_to(b)))
            .unwrap_or(0)
    }

    /// The nearest segment in the neighbourhood of `index`, so that a path can cross itself.
    pub(crate) fn nearest_from(&self, index: usize, point: [f64; 2]) -> usize {
        let count = self.segments.len();
        let mut index = index.min(count - 1);
        for _ in 0..MAX_SEARCH_SEGMENTS {
            let neighbours = if self.is_closed {
                [(index + 1) % count, (index + count - 1) % count]
            } else {
                [(index + 1).min(count - 1), index.saturating_sub(1)]
            };
            let distance_to = self.segments[index].distance_to(point);
            match neighbours
                .into_iter()
                .find(|&other| self.segments[other].distance_to(point) < distance_to)
            {
                Some(nearer) => index = nearer,
                None => break,
            }
        }
        index
    }

    /// How far `point` is along the path and to its left, by the segment of this index.
    pub(crate) fn locate(&self, index: usize, point: [f64; 2]) -> [f64; 2] {
        let [along, left] = self.segments[index].locate(point);
        [self.segments[index].start + along, left]
    }

    /// The point at a distance along the path.
    pub(crate) fn point(&self, distance: f64) -> [f64; 2] {
        let distance = if self.is_closed {
            distance.rem_euclid(self.length)
        } else {
            distance
        };
        let index = self.segments[1..].partition_point(|segment| segment.start <= distance);
        let Segment {
            from,
            direction,
            start,
            ..
        } = self.segments[index];
        [0, 1].map(|k| from[k] + direction[k] * (distance - start))
    }
}
