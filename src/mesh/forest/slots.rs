//! The 3^d slots of a cell: its vertices, edges, faces and interior.
//!
//! A slot has one ternary digit per axis: 0 at the low end, 1 spanning the axis, 2 at the high end.

/// The number of slots of a cell of `dimension`.
pub(crate) const fn count(dimension: usize) -> usize {
    3usize.pow(dimension as u32)
}

/// The digit of each axis. Axes that the cell does not have get 0.
pub(crate) const fn digits(slot: usize) -> [usize; 3] {
    [slot % 3, slot / 3 % 3, slot / 9]
}

/// The slot with these digits.
pub(crate) const fn from_digits([x, y, z]: [usize; 3]) -> usize {
    x + 3 * y + 9 * z
}

/// The dimension of the entity in `slot`.
pub(crate) const fn span(slot: usize) -> usize {
    let [x, y, z] = digits(slot);
    x % 2 + y % 2 + z % 2
}

/// The slot of side `2 * axis + end`.
pub(crate) const fn of_side(dimension: usize, side: usize) -> usize {
    let stride = count(side / 2);
    count(dimension) / 2 - stride + 2 * stride * (side % 2)
}

/// Whether `slot` lies in the closure of `outer`.
pub(crate) fn lies_in(slot: usize, outer: usize) -> bool {
    digits(slot).into_iter().zip(digits(outer)).all(|(own, outer)| outer == 1 || own == outer)
}

/// The slot of the vertex at `corner`, which has one bit per axis.
pub(crate) const fn of_corner(corner: usize) -> usize {
    from_digits([2 * (corner & 1), corner & 2, (corner & 4) / 2])
}

/// Where a point of a lattice on the entity in `slot` stands in that entity's own frame.
///
/// The lattice has `extent` points along each spanning axis, and `place` counts along the cell's
/// axes. Every cell that shares the entity gets the same answer for the same point.
pub(crate) fn index_in_entity(
    slot: usize,
    orientation: u8,
    extent: usize,
    place: [usize; 3],
) -> usize {
    let own = in_entity(slot, orientation, extent, place);
    own[0] + extent * (own[1] + extent * own[2])
}

/// [`index_in_entity`] along each of the entity's axes.
pub(super) fn in_entity(
    slot: usize,
    orientation: u8,
    extent: usize,
    place: [usize; 3],
) -> [usize; 3] {
    let mut own = [0; 3];
    for (rank, axis) in (0..3).filter(|&axis| digits(slot)[axis] == 1).enumerate() {
        let reversed = rank < 2 && orientation >> rank & 1 == 1;
        own[rank] = if reversed { extent - 1 - place[axis] } else { place[axis] };
    }
    if orientation & 4 != 0 {
        own.swap(0, 1);
    }
    own
}
