//! The scale and the ticks of one axis.

pub(super) struct Axis {
    low: f64,
    high: f64,
    is_log: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis that ends at round numbers and holds all of `values`.
    pub(super) fn around(values: impl Iterator<Item = f64>, is_log: bool) -> Self {
        let drawable = values.filter(|value| value.is_finite() && (!is_log || *value > 0.0));
        let range = drawable
            .map(|value| (value, value))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or((1.0, 1.0));
        if is_log {
            Self::logarithmic(low, high)
        } else {
            Self::linear(low, high)
        }
    }

    fn logarithmic(low: f64, high: f64) -> Self {
        // Starting below the least value keeps a count of one visible.
        let (first, last) = (
            low.log10().ceil() as i32 - 1,
            high.log10().floor() as i32 + 1,
        );
        let stride = 1 + (last - first) as usize / 10;
        let ticks = (first..=last).step_by(stride).map(|power| {
            let value = 10_f64.powi(power);
            (value, label(value, power))
        });
        Self {
            low: first.into(),
            high: last.into(),
            is_log: true,
            ticks: ticks.collect(),
        }
    }

    fn linear(low: f64, high: f64) -> Self {
        let size = low.abs().max(high.abs());
        let margin = match high - low {
            width if width > 1e-12 * size => 0.0,
            _ if size > 0.0 => 0.1 * size,
            _ => 1.0,
        };
        let (low, high) = (low - margin, high + margin);
        let rough = high / 8.0 - low / 8.0;
        let power = rough.log10().floor() as i32;
        let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * 10_f64.powi(power));
        let step = steps
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(rough);
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let ticks = (0..=(last - first).min(20.0) as u32).map(|index| {
            let value = (first + f64::from(index)) * step + 0.0;
            (value, label(value, power + i32::from(step == steps[3])))
        });
        Self {
            low: first * step,
            high: last * step,
            is_log: false,
            ticks: ticks.collect(),
        }
    }

    /// Where `value` is along the axis, from 0 to 1.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let value = if self.is_log {
            value.max(f64::MIN_POSITIVE).log10()
        } else {
            value
        };
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

/// `value`, whose last digit that matters is at ten to this `power`.
fn label(value: f64, power: i32) -> String {
    if value == 0.0 || (-5..6).contains(&power) {
        return format!("{value:.*}", (-power).clamp(0, 5) as usize);
    }
    let digits = (value.abs().log10().floor() as i32 - power).clamp(0, 12);
    format!("{value:.*e}", digits as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], is_log: bool) -> String {
        let axis = Axis::around(values.iter().copied(), is_log);
        axis.ticks
            .into_iter()
            .map(|tick| tick.1)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn ticks_are_round_and_hold_the_values() {
        assert_eq!(
            labels(&[-0.13, 0.31, f64::NAN], false),
            "-0.2 -0.1 0.0 0.1 0.2 0.3 0.4"
        );
        assert_eq!(labels(&[0.0, 1.0, 9000.0], true), "0.1 1 10 100 1000 10000");
        assert_eq!(labels(&[0.0], false), "-1.0 -0.5 0.0 0.5 1.0");
    }
}
