//! The arithmetic on single tiles that the factorisation is built from.

/// Arithmetic on `B` by `B` tiles, in whatever layout suits an instruction set.
///
/// The factorisation is `A = L D Lᵀ`, where the tiles on the diagonal of `L` are identities.
pub(super) trait Kernel<const B: usize>: 'static {
    /// A tile: nothing but `f64`s.
    type Tile: Copy + Send;
    /// A diagonal tile in factored form.
    type Pivot: Copy;
    /// `B` entries of a vector, laid out to multiply a tile's columns or to sum such products.
    type Vector: Copy + Send;
    /// A sum of products with transposed tiles, not yet added across its lanes.
    type Sum: Copy;

    /// The most columns whose updates are applied together, as the registers allow. At most 4.
    const PANEL_WIDTH: usize;

    /// Whether [`Self::update_pair`] is faster than two updates.
    const HAS_PAIRED_UPDATE: bool = false;

    /// Runs `work` compiled for the instruction set that this kernel needs.
    fn run<T>(work: impl FnOnce() -> T) -> T;

    /// The index of an entry among the `f64`s of a tile.
    fn entry_index(row: usize, column: usize) -> usize;
    fn from_rows(rows: &[[f64; B]; B]) -> Self::Tile;
    fn from_columns(columns: &[[f64; B]; B]) -> Self::Tile;

    fn pivot(diagonal: &Self::Tile) -> Self::Pivot;
    /// A pivot stored as a tile, for [`Self::start_sum`].
    fn pack(pivot: &Self::Pivot) -> Self::Tile;
    /// Whether each scalar pivot has the sign of its threshold and is larger in size. False for
    /// NaN.
    fn exceeds_thresholds(pivot: &Self::Pivot, thresholds: &[f64; B]) -> bool;
    /// `tile D⁻¹`, by substitution. Multiplying by the inverse instead would square the condition
    /// number in the updates, and a penalty matrix cannot afford that.
    fn divide(tile: &Self::Tile, pivot: &Self::Pivot) -> Self::Tile;
    /// `target -= Σ left[w] right[w]ᵀ`.
    fn update<const W: usize>(
        target: &mut Self::Tile,
        left: [&Self::Tile; W],
        right: &[Self::Tile; W],
    );

    /// Two updates with the same `left`.
    #[inline(always)]
    fn update_pair<const W: usize>(
        targets: [&mut Self::Tile; 2],
        left: [&Self::Tile; W],
        right: &[[Self::Tile; W]; 2],
    ) {
        let [first, second] = targets;
        Self::update(first, left, &right[0]);
        Self::update(second, left, &right[1]);
    }

    fn zero_vector() -> Self::Vector;
    /// `b` plus what [`Self::subtract_product`] has gathered in `pending`.
    fn add_pending(b: &[f64; B], pending: &Self::Vector) -> Self::Vector;
    /// `pending -= tile y`, for a `y` from [`Self::add_pending`].
    fn subtract_product(pending: &mut Self::Vector, tile: &Self::Tile, y: &Self::Vector);

    /// `D⁻¹ y` by substitution, for a `y` from [`Self::add_pending`].
    fn start_sum(packed: &Self::Tile, y: &Self::Vector) -> Self::Sum;
    /// `sum - tileᵀ x`, for an `x` from [`Self::finish_sum`].
    fn subtract_transposed(sum: Self::Sum, tile: &Self::Tile, x: &Self::Vector) -> Self::Sum;
    /// Writes the sum's value to `x`, and returns it too.
    fn finish_sum(sum: Self::Sum, x: &mut [f64; B]) -> Self::Vector;
    /// Adds `0 x` to `finite_check`, which so stays zero for as long as every `x` is finite.
    fn accumulate_finite_check(finite_check: Self::Vector, x: &Self::Vector) -> Self::Vector;
    fn is_finite(finite_check: &Self::Vector) -> bool;
}
