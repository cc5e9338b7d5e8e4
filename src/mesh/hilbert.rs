//! Positions along a Hilbert curve, in the construction of Hamilton's "Compact Hilbert indices".

use super::{Point, Vector};

/// Levels of the curve: as many as three coordinates have room for in a key.
const BITS: u32 = 21;

/// A Hilbert curve through a cube around the mesh. The cube keeps stretches of the curve compact
/// in long thin parts too.
pub(super) struct Curve {
    dimension: usize,
    axes: [Vector; 3],
    origin: Vector,
    /// Grid steps per unit of length.
    density: f64,
    /// By state and orthant: the orthant's place along the curve, and the state within it.
    steps: [[(u8, u8); 8]; 32],
}

impl Curve {
    pub fn new(dimension: usize, axes: &[Point; 3], [low, high]: [Point; 2]) -> Self {
        let axes = axes.map(Vector::from);
        let half = (Vector::from(high) - Vector::from(low)) / 2.0;
        let reach = axes.map(|axis| axis.abs().dot(&half));
        let origin = (0..3).fold(Vector::from(low) + half, |at, a| at - axes[a] * reach[a]);
        let density = f64::from(1 << BITS) / (2.0 * Vector::from(reach).max());
        Self { dimension, axes, origin, density, steps: steps(dimension) }
    }

    pub fn key(&self, point: Vector) -> u64 {
        let grid = |axis: Vector| (axis.dot(&(point - self.origin)) * self.density) as usize;
        let [x, y, z] = self.axes.map(|axis| grid(axis).min((1 << BITS) - 1));
        let spanned = (1 << self.dimension) - 1;
        let descend = |(key, state): (u64, u8), bit: u32| {
            let orthant = (x >> bit & 1 | (y >> bit & 1) << 1 | (z >> bit & 1) << 2) & spanned;
            let (place, state) = self.steps[usize::from(state)][orthant];
            (key << 3 | u64::from(place), state)
        };
        (0..BITS).rev().fold((0, 0), descend).0
    }
}

/// A state is the corner at which the curve enters a box, plus 8 times the axis it leaves along.
fn steps(dimension: usize) -> [[(u8, u8); 8]; 32] {
    let gray = |k: usize| k ^ k >> 1;
    let rotate =
        |bits: usize, by: usize| (bits << by | bits >> (dimension - by)) % (1 << dimension);
    let mut steps = [[(0, 0); 8]; 32];
    for (axis, entry) in (0..dimension).flat_map(|a| (0..1 << dimension).map(move |e| (a, e))) {
        for place in 0..1 << dimension {
            let (inner_entry, turn) = match place {
                0 => (0, 0),
                _ => (gray((place - 1) & !1), ((place - 1) | 1).trailing_ones() as usize),
            };
            let next =
                8 * ((axis + turn + 1) % dimension) + (entry ^ rotate(inner_entry, axis + 1));
            let orthant = entry ^ rotate(gray(place), axis + 1);
            steps[8 * axis + entry][orthant] = (place as u8, next as u8);
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::super::Mesh;

    #[test]
    fn successive_cells_of_a_cube_are_neighbours() {
        for dimension in 1..=3 {
            let mesh = Mesh::lattice(&vec![8; dimension], 1, |point| point).unwrap();
            for cell in 1..mesh.cell_count() {
                let (a, b) = (mesh.corners(cell - 1)[0], mesh.corners(cell)[0]);
                assert_eq!((0..3).map(|k| (a[k] - b[k]).abs()).sum::<f64>(), 0.125);
            }
        }
    }
}
