//! Operations on plain vectors.

/// The largest magnitude.
pub(super) fn max_abs(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| {
        if value.abs() > largest {
            value.abs()
        } else {
            largest
        }
    })
}

pub(super) fn add(sum: &mut [f64], terms: &[f64]) {
    sum.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += term);
}
