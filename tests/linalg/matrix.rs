use hardloop_numerics::linalg::{Pattern, SymmetricMatrix};

use crate::systems::{SIZE_MIXES, System, random_pattern, random_vector, seeded};

#[test]
fn products_match_the_dense_matrix() {
    let rng = &mut seeded(1);
    for sizes in SIZE_MIXES {
        let system = System::positive_definite(&random_pattern(12, 20, sizes, rng), rng);
        let x = random_vector(system.sparse.dimension(), rng);
        let mut product = x.clone();
        system.sparse.multiply(x.as_slice(), product.as_mut_slice());
        assert!((product - &system.dense * x).amax() < 1e-12);
    }
}

#[test]
fn a_slot_above_the_diagonal_is_the_transpose_of_the_one_below() {
    let mut pattern = Pattern::new();
    let [plane, space, angle] = [2, 3, 1].map(|size| pattern.add_block(size));
    pattern.connect(plane, space);
    let mut matrix = SymmetricMatrix::new(&pattern);
    let (above, below) = (
        matrix.slot(plane, space).unwrap(),
        matrix.slot(space, plane).unwrap(),
    );
    matrix.add(above, [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    matrix.add(below, [[10.0, 40.0], [20.0, 50.0], [30.0, 60.0]]);
    assert_eq!(
        matrix.values()[below.offset()..],
        [11.0, 44.0, 22.0, 55.0, 33.0, 66.0]
    );
    assert_eq!(matrix.slot(plane, angle), None);
    assert_eq!(matrix.slot(plane, 3), None);
}
