//! The cells of a picture, in VTK's types and node order.

use rayon::prelude::*;
use vtkio::model::{CellType, IOBuffer};

/// How the cells of a solution are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellStyle {
    /// One Lagrange cell each, which keeps curved geometry and the whole polynomial.
    #[default]
    Lagrange,
    /// A linear cell between each set of neighbouring nodes, for viewers that know no others.
    Linear,
}

/// The vertices, edges, faces and interior of a line, quadrilateral and hexahedron in VTK 9's
/// order. Along each axis, an entity lies at the end `0` or `1`, or spans it (`*`).
const ENTITIES: [&str; 3] = [
    "0 1  *",
    "00 10 11 01  *0 1* *1 0*  **",
    "000 100 110 010 001 101 111 011  *00 1*0 *10 0*0 *01 1*1 *11 0*1 00* 10* 11* 01*  \
     0** 1** *0* *1* **0 **1  ***",
];

/// Turns each cell of a picture into one or more of VTK's.
pub(super) struct Layout {
    cell_type: CellType,
    /// The nodes of a cell of the picture.
    nodes: usize,
    /// The nodes of one of VTK's cells.
    nodes_per_part: usize,
    /// The lexicographic number of each node of each part.
    order: Vec<usize>,
}

impl Layout {
    pub(super) fn new(dimension: usize, degree: usize, style: CellStyle) -> Self {
        use CellType::*;
        let part_degree = if style == CellStyle::Linear { 1 } else { degree };
        let types = match part_degree {
            1 => [Line, Quad, Hexahedron],
            _ => [LagrangeCurve, LagrangeQuadrilateral, LagrangeHexahedron],
        };
        let part: Vec<usize> = (ENTITIES[dimension - 1].split_whitespace())
            .flat_map(|entity| {
                let along = |mark| match mark {
                    '0' => 0..1,
                    '1' => part_degree..part_degree + 1,
                    _ => 1..part_degree,
                };
                lattice(entity.chars().map(along), degree)
            })
            .collect();
        let origins = lattice((0..dimension).map(|_| 0..degree / part_degree), degree);
        Self {
            cell_type: types[dimension - 1],
            nodes: (degree + 1).pow(dimension as u32),
            nodes_per_part: part.len(),
            order: origins.iter().flat_map(|at| part.iter().map(move |node| at + node)).collect(),
        }
    }

    /// How many of VTK's cells each cell becomes.
    pub(super) fn parts(&self) -> usize {
        self.order.len() / self.nodes_per_part
    }

    /// How many of VTK's cells come of `cells`, which list their points lexicographically.
    pub(super) fn count(&self, cells: &[u32]) -> usize {
        cells.len() / self.nodes * self.parts()
    }

    /// The three arrays that describe `cells` to VTK, with their names.
    pub(super) fn arrays(&self, cells: Vec<u32>) -> [(&'static str, IOBuffer); 3] {
        let count = self.count(&cells);
        let mut connectivity = vec![0; count * self.nodes_per_part];
        let pairs = connectivity.par_chunks_mut(self.order.len()).zip(cells.par_chunks(self.nodes));
        pairs.for_each(|(parts, cell)| {
            parts.iter_mut().zip(&self.order).for_each(|(point, &node)| *point = cell[node]);
        });
        let offsets = (1..=count).map(|part| (part * self.nodes_per_part) as i64);
        [
            ("connectivity", IOBuffer::U32(connectivity)),
            ("offsets", IOBuffer::I64(offsets.collect())),
            ("types", IOBuffer::U8(vec![self.cell_type as u8; count])),
        ]
    }
}

/// The numbers of the nodes of a cell of `degree` that lie in a box, first axis fastest.
fn lattice(
    ranges: impl DoubleEndedIterator<Item = std::ops::Range<usize>>,
    degree: usize,
) -> Vec<usize> {
    ranges.rev().fold(vec![0], |outer, range| {
        outer.iter().flat_map(|at| range.clone().map(move |i| at * (degree + 1) + i)).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quadratic_hexahedron_is_ordered_as_vtk_documents_its_triquadratic_one() {
        let vertices = [0, 2, 8, 6, 18, 20, 26, 24];
        let edges = [1, 5, 7, 3, 19, 23, 25, 21, 9, 11, 17, 15];
        let faces = [12, 14, 10, 16, 4, 22];
        let expected = [&vertices[..], &edges, &faces, &[13]].concat();
        assert_eq!(Layout::new(3, 2, CellStyle::Lagrange).order, expected);
    }

    #[test]
    fn lagrange_cells_list_each_node_once() {
        for (dimension, degree) in (1..=3).flat_map(|d| (1..=8).map(move |p| (d, p))) {
            let mut layout = Layout::new(dimension, degree, CellStyle::Lagrange);
            layout.order.sort_unstable();
            assert!(layout.order.iter().copied().eq(0..layout.nodes));
        }
    }

    #[test]
    fn linear_cells_tile_the_cell() {
        let layout = Layout::new(2, 2, CellStyle::Linear);
        assert_eq!(layout.order, [0, 1, 4, 3, 1, 2, 5, 4, 3, 4, 7, 6, 4, 5, 8, 7]);
        assert_eq!(Layout::new(3, 5, CellStyle::Linear).parts(), 125);
    }
}
