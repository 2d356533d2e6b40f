//! The names that a rig knows an FMU's variables by, and the sizes of its arrays.

use std::collections::HashMap;

use super::variable::{Dimension, Variable};
use hardloop_core::input::{Error, Result};

/// In all arrays together.
const MAX_ELEMENTS: u64 = 1 << 20;

/// A name that an expression can hold: `der(wheel[2].phi)` becomes `der.wheel.2.phi`.
fn plain(name: &str) -> String {
    let parts = name.split(['.', ',', '[', ']', '(', ')']).map(|part| {
        let words = part.split(|c: char| !(c.is_alphabetic() || c.is_ascii_digit() || c == '_'));
        words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("_")
    });
    let parts: Vec<String> = parts.filter(|part| !part.is_empty()).collect();
    if parts.is_empty() {
        "_".to_owned()
    } else {
        parts.join(".")
    }
}

#[derive(Debug)]
pub(super) struct Names {
    /// Each variable's plain name.
    pub(super) plain: Vec<String>,
    /// Those names, and those of aliases.
    known: HashMap<String, usize>,
    /// The names as the FMU writes them.
    written: HashMap<String, usize>,
}

impl Names {
    pub(super) fn new(variables: &[Variable]) -> Self {
        let own = variables.iter().map(|variable| &variable.name).zip(0..);
        let aliases = variables
            .iter()
            .zip(0..)
            .flat_map(|(variable, index)| variable.aliases.iter().map(move |alias| (alias, index)));
        let mut all: Vec<_> = own
            .chain(aliases)
            .map(|(name, index)| (name, plain(name), index))
            .collect();
        // If two names collide, one that needed no change keeps it.
        all.sort_by_key(|(name, plain, _)| *name != plain);
        let mut names = Self {
            plain: vec![String::new(); variables.len()],
            known: HashMap::new(),
            written: HashMap::new(),
        };
        for (name, mut plain, index) in all {
            while names.known.contains_key(&plain) {
                plain = format!("{plain}_{}", index + 1);
            }
            if variables[index].name == *name {
                names.plain[index].clone_from(&plain);
            }
            names.known.insert(plain, index);
            names.written.insert(name.clone(), index);
        }
        names
    }

    /// The variable that a signal's name means, and the indices that follow its name.
    pub(super) fn find(&self, name: &str) -> Option<(usize, Vec<usize>)> {
        let (mut stem, mut indices) = (name, Vec::new());
        loop {
            if let Some(&variable) = self.known.get(stem) {
                return Some((variable, indices));
            }
            let (before, index) = stem.rsplit_once('.')?;
            indices.insert(0, index.parse().ok()?);
            stem = before;
        }
    }

    /// As [`find`](Self::find), for a key, which can also be spelt as the FMU spells it.
    pub(super) fn find_key(&self, key: &str) -> Option<(usize, Vec<usize>)> {
        let whole = self
            .written
            .get(key)
            .map(|&variable| (variable, Vec::new()));
        whole.or_else(|| self.find(&plain(key)))
    }
}

/// The dimensions of a variable. A scalar has none.
#[derive(Clone, Debug, Default)]
pub(super) struct ArrayShape(pub(super) Vec<usize>);

impl ArrayShape {
    /// The shape of each variable, where `size_in` gives the value of one that sets a size.
    pub(super) fn of_all(
        variables: &[Variable],
        size_in: impl Fn(usize) -> u64,
    ) -> Result<Vec<Self>> {
        let mut total = 0_u64;
        let shapes = variables.iter().map(|variable| {
            let sizes = variable
                .dimensions
                .iter()
                .map(|dimension| match *dimension {
                    Dimension::Fixed(size) => size,
                    Dimension::Of(other) => size_in(other),
                });
            if !variable.dimensions.is_empty() {
                total = total.saturating_add(
                    sizes
                        .clone()
                        .fold(1, |all, size| size.max(1).saturating_mul(all)),
                );
            }
            if total > MAX_ELEMENTS {
                let name = &variable.name;
                return Err(Error::new(format!(
                    "with `{name}`, the FMU's arrays have over {MAX_ELEMENTS} elements"
                )));
            }
            Ok(Self(sizes.map(|size| size as usize).collect()))
        });
        shapes.collect()
    }

    pub(super) fn elements(&self) -> usize {
        self.0.iter().product()
    }

    /// The element at these indices, which count from 1. The last one runs fastest.
    pub(super) fn element(&self, indices: &[usize]) -> Option<usize> {
        let mut pairs = indices.iter().zip(&self.0);
        let element = pairs.try_fold(0, |element, (index, size)| {
            (1..=*size)
                .contains(index)
                .then(|| element * size + index - 1)
        });
        element.filter(|_| indices.len() == self.0.len())
    }

    /// The name of an element of the variable `name`.
    pub(super) fn name_of(&self, name: &str, mut element: usize) -> String {
        let mut suffix = String::new();
        for size in self.0.iter().rev() {
            suffix = format!(".{}{suffix}", element % size + 1);
            element /= size;
        }
        format!("{name}{suffix}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hardloop_core::expr::Expression;

    proptest::proptest! {
        #[test]
        fn any_name_becomes_one_that_an_expression_takes(name: String) {
            let signal = format!("model.{}", plain(&name));
            assert_eq!(Expression::compile(&signal).unwrap().variables(), [signal]);
        }
    }
}
