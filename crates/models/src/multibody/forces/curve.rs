//! A tabulated characteristic.

/// Straight lines through some points, continued beyond the first and the last.
#[derive(Clone, Debug)]
pub struct Curve {
    points: Vec<[f64; 2]>,
    /// The integral from the first point to each point.
    areas: Vec<f64>,
    max_slope: f64,
}

impl Curve {
    /// The curve through `[x, y]` points. There must be two or more, and x must rise.
    pub fn new(points: Vec<[f64; 2]>) -> Option<Self> {
        let (mut areas, mut max_slope) = (vec![0.0], f64::NEG_INFINITY);
        for (index, &[[x0, y0], [x1, y1]]) in points.array_windows().enumerate() {
            if x1 <= x0 {
                return None;
            }
            max_slope = max_slope.max((y1 - y0) / (x1 - x0));
            areas.push(areas[index] + (x1 - x0) * (y0 + y1) / 2.0);
        }
        (points.len() >= 2).then_some(Self {
            points,
            areas,
            max_slope,
        })
    }

    fn segment(&self, x: f64) -> usize {
        self.points[1..self.points.len() - 1].partition_point(|point| point[0] <= x)
    }

    /// The value and the slope at `x`.
    pub fn at(&self, x: f64) -> (f64, f64) {
        let segment = self.segment(x);
        let ([x0, y0], [x1, y1]) = (self.points[segment], self.points[segment + 1]);
        let slope = (y1 - y0) / (x1 - x0);
        (y0 + slope * (x - x0), slope)
    }

    /// The ends of the straight piece that holds `x`.
    pub fn ends(&self, x: f64) -> [f64; 2] {
        let (segment, corners) = (self.segment(x), &self.points[1..self.points.len() - 1]);
        let before = segment.checked_sub(1).map(|index| corners[index][0]);
        [
            before.unwrap_or(f64::NEG_INFINITY),
            corners.get(segment).map_or(f64::INFINITY, |point| point[0]),
        ]
    }

    pub fn max_slope(&self) -> f64 {
        self.max_slope
    }

    /// The value at `x` whose mean with that at `from` is the curve's mean between them, and its slope.
    pub fn reached_from(&self, from: f64, x: f64) -> (f64, f64) {
        let ((value, slope), travel) = (self.at(x), x - from);
        if self.segment(from) == self.segment(x) {
            return (value, slope);
        }
        // Summed piece by piece, as the difference of two integrals would lose a short travel.
        let (low, high) = (from.min(x), from.max(x));
        let corners = &self.points[self.segment(low) + 1..=self.segment(high)];
        let (mut last, mut area) = ([low, self.at(low).0], 0.0);
        for &point in corners.iter().chain([&[high, self.at(high).0]]) {
            area += (point[0] - last[0]) * (point[1] + last[1]) / 2.0;
            last = point;
        }
        let mean = area / travel.abs();
        (2.0 * mean - self.at(from).0, 2.0 * (value - mean) / travel)
    }

    /// The integral from zero to `x`.
    pub fn integral(&self, x: f64) -> f64 {
        let from_first = |x: f64| {
            let segment = self.segment(x);
            let [x0, y0] = self.points[segment];
            self.areas[segment] + (x - x0) * (y0 + self.at(x).0) / 2.0
        };
        from_first(x) - from_first(0.0)
    }
}
