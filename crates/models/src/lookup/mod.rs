//! A user's look-up table of one to three axes: multilinear, and held beyond its ends.

mod csv;
mod inline;

use hardloop_core::{
    expr::Instruction,
    input::{Fields, Loader, Result, Scope},
};
use hardloop_numerics::table::Bracket;

const MAX_AXES: usize = 3;

/// A function of one to three numbers, given by its values on a grid.
#[derive(Clone, Debug)]
pub struct LookupTable {
    axes: Vec<Breakpoints>,
    /// The last axis runs fastest.
    values: Vec<f64>,
    unit: String,
}

impl hardloop_core::expr::Table for LookupTable {
    fn axes(&self) -> usize {
        self.axes()
    }

    fn at(&self, point: [f64; 3], slopes: u8) -> f64 {
        self.at(point, slopes)
    }

    fn at_each(&self, batch: &[Instruction], registers: &mut [f64], slopes: u8) {
        // The cells of a pack are alike, so each mostly lies in the intervals of the one before.
        #[inline(always)]
        fn each(
            table: &LookupTable,
            axes: usize,
            slopes: u8,
            batch: &[Instruction],
            registers: &mut [f64],
        ) {
            let mut hints = [0; MAX_AXES];
            for &(target, operands) in batch {
                let point = |axis: usize| registers[operands[axis] as usize];
                registers[target as usize] = table.interpolate(axes, point, slopes, &mut hints);
            }
        }
        match (self.axes(), slopes) {
            (1, 0) => each(self, 1, 0, batch, registers),
            (2, 0) => each(self, 2, 0, batch, registers),
            (axes, _) => each(self, axes, slopes, batch, registers),
        }
    }
}

impl LookupTable {
    /// Reads the keys of [`TABLE_DATA`](crate::keys::TABLE_DATA), and `unit` if `fields` has it,
    /// for the table called `name`.
    pub fn read(
        name: &str,
        fields: Fields<'_>,
        scope: &Scope,
        loader: &mut Loader,
    ) -> Result<Self> {
        let unit = fields.optional("unit", |node| node.text(scope))?;
        let unit = unit.unwrap_or_default();
        let refuse = |keys: &[&str], cause: &str| {
            let mut given = keys.iter().filter_map(|key| Some((key, fields.get(key)?)));
            (given.next()).map_or(Ok(()), |(key, node)| {
                Err(node.error(format!("`{key}` {cause}")))
            })
        };
        let mut table = if fields.get("file").is_some() {
            let cause = "cannot stand beside `file`, which has the whole table";
            refuse(&inline::AXIS_KEYS, cause)?;
            refuse(&["values"], cause)?;
            csv::read(name, fields, unit, scope, loader)?
        } else {
            refuse(&["columns", "encoding"], "needs a `file`")?;
            inline::read(fields, unit, scope)?
        };
        if table.axes() == 1 {
            // Recordings hold 0 where a curve has -0.
            table.values.iter_mut().for_each(|value| *value += 0.0);
        }
        Ok(table)
    }

    /// How many inputs it has, from 1 to 3.
    pub fn axes(&self) -> usize {
        self.axes.len()
    }

    /// The unit of its values: the key `unit`, or else that of the file's column, or nothing.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// The unit that the file gives an axis, or nothing. An input must be converted to it.
    pub fn axis_unit(&self, axis: usize) -> &str {
        self.axes.get(axis).map_or("", |axis| &axis.unit)
    }

    /// The value at `point`, differentiated along each axis whose bit is set in `slopes`.
    ///
    /// A slope is zero beyond an end. At a breakpoint it is that of the interval above, and at
    /// the last that of the interval below. Coordinates beyond the table's axes are ignored.
    #[inline]
    pub fn at(&self, point: [f64; 3], slopes: u8) -> f64 {
        self.interpolate(self.axes(), |axis| point[axis], slopes, &mut [0; MAX_AXES])
    }

    /// `hints` are the intervals to try first, and become those that were found.
    #[inline(always)]
    fn interpolate(
        &self,
        axes: usize,
        point: impl Fn(usize) -> f64,
        slopes: u8,
        hints: &mut [usize; MAX_AXES],
    ) -> f64 {
        let first = self.axes[0].locate(point(0), slopes & 1 != 0, &mut hints[0]);
        if axes == 1 {
            return first.along(&self.values, 0);
        }
        let second = self.axes[1].locate(point(1), slopes & 2 != 0, &mut hints[1]);
        let columns = self.axes[1].points.len();
        let (low, high) = (first.low * columns, first.high * columns);
        if axes == 2 {
            return first.combine(
                second.along(&self.values, low),
                second.along(&self.values, high),
            );
        }
        let third = self.axes[2].locate(point(2), slopes & 4 != 0, &mut hints[2]);
        let line = |node: usize| third.along(&self.values, node * self.axes[2].points.len());
        let plane = |row: usize| second.combine(line(row + second.low), line(row + second.high));
        first.combine(plane(low), plane(high))
    }
}

/// One axis.
#[derive(Clone, Debug)]
struct Breakpoints {
    /// One or more, rising.
    points: Vec<f64>,
    unit: String,
}

impl Breakpoints {
    fn new(points: Vec<f64>, unit: &str) -> Self {
        Self {
            points,
            unit: unit.to_owned(),
        }
    }

    #[inline(always)]
    fn locate(&self, value: f64, is_slope: bool, hint: &mut usize) -> Stencil {
        let points = &self.points[..];
        let bracket = Bracket::find_near(points, value, *hint);
        *hint = bracket.low;
        let (mut low, high, mut factor) = (bracket.low, bracket.high, bracket.weight());
        if low == high {
            if value.is_nan() {
                factor = value;
            } else if is_slope && low > 0 && value == points[low] {
                low -= 1;
            }
        }
        if is_slope && low != high {
            factor = 1.0 / (points[high] - points[low]);
        }
        Stencil {
            low,
            high,
            factor,
            is_slope,
        }
    }
}

/// Two breakpoints of an axis, and how the data at them make a value or a slope.
#[derive(Clone, Copy)]
struct Stencil {
    low: usize,
    high: usize,
    /// What the difference of the two is multiplied by.
    factor: f64,
    is_slope: bool,
}

impl Stencil {
    #[inline(always)]
    fn combine(self, low: f64, high: f64) -> f64 {
        let change = self.factor * (high - low);
        if self.is_slope { change } else { low + change }
    }

    /// Combines along the last axis, whose data begin at `start`.
    #[inline(always)]
    fn along(self, values: &[f64], start: usize) -> f64 {
        self.combine(values[start + self.low], values[start + self.high])
    }
}

#[cfg(test)]
mod tests;
