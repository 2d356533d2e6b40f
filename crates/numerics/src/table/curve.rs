//! A one-dimensional table with its slope and its integral.

use super::axis::Axis;

/// A piecewise-linear function, extrapolated beyond its first and last points.
#[derive(Clone, Debug)]
pub struct Curve {
    axis: Axis,
    values: Vec<f64>,
    /// The integral from the first point to each point.
    areas: Vec<f64>,
    max_slope: f64,
}

impl Curve {
    /// The curve through `[x, y]` points. There must be two or more, and x must rise.
    pub fn new(points: Vec<[f64; 2]>) -> Option<Self> {
        let (mut areas, mut max_slope) = (vec![0.0], f64::NEG_INFINITY);
        for (index, &[[x0, y0], [x1, y1]]) in points.array_windows().enumerate() {
            max_slope = max_slope.max((y1 - y0) / (x1 - x0));
            areas.push(areas[index] + (x1 - x0) * (y0 + y1) / 2.0);
        }
        let (breakpoints, values) = points.iter().map(|&[x, y]| (x, y)).unzip();
        (points.len() >= 2).then_some(Self {
            axis: Axis::new(breakpoints).ok()?,
            values,
            areas,
            max_slope,
        })
    }

    #[inline]
    fn point(&self, index: usize) -> [f64; 2] {
        [self.axis.points()[index], self.values[index]]
    }

    /// The value and the slope at `x`.
    #[inline]
    pub fn at(&self, x: f64) -> (f64, f64) {
        let interval = self.axis.interval(x);
        let ([x0, y0], [x1, y1]) = (self.point(interval), self.point(interval + 1));
        let slope = (y1 - y0) / (x1 - x0);
        (y0 + slope * (x - x0), slope)
    }

    /// The ends of the linear segment that holds `x`. The outer segments reach to infinity.
    #[inline]
    pub fn segment(&self, x: f64) -> [f64; 2] {
        let (interval, corners) = (self.axis.interval(x), self.axis.interior());
        let before = interval.checked_sub(1).map(|index| corners[index]);
        [
            before.unwrap_or(f64::NEG_INFINITY),
            corners.get(interval).copied().unwrap_or(f64::INFINITY),
        ]
    }

    /// The largest slope of any segment.
    #[inline]
    pub fn max_slope(&self) -> f64 {
        self.max_slope
    }

    /// The value at `x` that makes the trapezoidal rule from `from` to `x` exact, and its slope.
    /// A spring that uses it conserves energy across the curve's corners.
    #[inline]
    pub fn conserving_at(&self, from: f64, x: f64) -> (f64, f64) {
        let ((value, slope), travel) = (self.at(x), x - from);
        if self.axis.interval(from) == self.axis.interval(x) {
            return (value, slope);
        }
        // Summed piece by piece, as the difference of two integrals would lose a short travel.
        let (low, high) = (from.min(x), from.max(x));
        let corners = self.axis.interval(low) + 1..=self.axis.interval(high);
        let corners = corners.map(|index| self.point(index));
        let (mut last, mut area) = ([low, self.at(low).0], 0.0);
        for point in corners.chain([[high, self.at(high).0]]) {
            area += (point[0] - last[0]) * (point[1] + last[1]) / 2.0;
            last = point;
        }
        let mean = area / travel.abs();
        (2.0 * mean - self.at(from).0, 2.0 * (value - mean) / travel)
    }

    /// The integral from zero to `x`.
    #[inline]
    pub fn integral(&self, x: f64) -> f64 {
        let from_first = |x: f64| {
            let interval = self.axis.interval(x);
            let [x0, y0] = self.point(interval);
            self.areas[interval] + (x - x0) * (y0 + self.at(x).0) / 2.0
        };
        from_first(x) - from_first(0.0)
    }
}
