//! The core's three operations, on dense matrices that are stored row by row.

use super::{
    Core, RequestError,
    core::Request,
    registers::{FACTOR, INVERT, JACOBIAN, MATRIX, PRODUCT, RESULT, RHS, SOLVE, WEIGHTS, entry},
    window::Window,
};

impl Core {
    /// Adds `Jᵀ diag(weights) J` to the symmetric `matrix`. `jacobian` has a row of `size` for
    /// each weight. The core forgets its factors.
    pub fn add_product(
        &mut self,
        size: usize,
        matrix: &mut [f64],
        jacobian: &[f64],
        weights: &[f64],
    ) -> Result<(), RequestError> {
        let rows = weights.len();
        if rows > self.capacity() || size.checked_mul(rows) != Some(jacobian.len()) {
            return Err(RequestError::BadRequest);
        }
        self.write_symmetric(size, matrix)?;
        self.write_row(WEIGHTS, 0, weights);
        for (row, values) in jacobian.chunks(size).enumerate() {
            self.write_row(JACOBIAN, row, values);
        }
        let request = Request {
            rows,
            ..Request::of(PRODUCT, size)
        };
        self.run(request, |window| read_symmetric(window, size, matrix))
    }

    /// Factors a positive-definite matrix, and keeps the factors in the core.
    pub fn factor(&mut self, size: usize, matrix: &[f64]) -> Result<(), RequestError> {
        self.write_symmetric(size, matrix)?;
        self.run(Request::of(FACTOR, size), |_| {})
    }

    /// Replaces the right-hand side `x` with the solution, by the factors that the core keeps.
    pub fn solve(&mut self, x: &mut [f64]) -> Result<(), RequestError> {
        self.check_size(x.len())?;
        self.write_row(RHS, 0, x);
        self.run(Request::of(SOLVE, x.len()), |window| {
            for (index, x) in x.iter_mut().enumerate() {
                *x = window.read_number(entry(RESULT, 0, index));
            }
        })
    }

    /// Replaces a positive-definite matrix with its inverse. The core keeps the factors.
    pub fn invert(&mut self, size: usize, matrix: &mut [f64]) -> Result<(), RequestError> {
        self.write_symmetric(size, matrix)?;
        self.run(Request::of(FACTOR | INVERT, size), |window| {
            read_symmetric(window, size, matrix);
        })
    }

    fn check_size(&mut self, size: usize) -> Result<(), RequestError> {
        if !(1..=self.capacity()).contains(&size) {
            return Err(RequestError::BadRequest);
        }
        self.check_idle()
    }

    fn write_row(&mut self, base: usize, row: usize, values: &[f64]) {
        for (column, &value) in values.iter().enumerate() {
            self.window.write_number(entry(base, row, column), value);
        }
    }

    fn write_symmetric(&mut self, size: usize, matrix: &[f64]) -> Result<(), RequestError> {
        self.check_size(size)?;
        if matrix.len() != size * size {
            return Err(RequestError::BadRequest);
        }
        for (row, column) in upper_triangle(size) {
            let value = matrix[row * size + column];
            self.window.write_number(entry(MATRIX, row, column), value);
        }
        Ok(())
    }
}

/// The row and the column of each entry that the core reads.
pub(super) fn upper_triangle(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |row| (row..size).map(move |column| (row, column)))
}

fn read_symmetric(window: &Window, size: usize, matrix: &mut [f64]) {
    for (row, column) in upper_triangle(size) {
        let value = window.read_number(entry(RESULT, row, column));
        (matrix[row * size + column], matrix[column * size + row]) = (value, value);
    }
}
