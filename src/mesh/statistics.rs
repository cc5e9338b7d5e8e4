//! Facts about a mesh, for the people who made it.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{ElementType, Face, FileCell, Mesh, Point, Shape, Vector};

const WORST_CELLS: usize = 5;

/// Sides that meet at an angle in this range, in degrees, look like chords of a curve.
const KINK: std::ops::Range<f64> = 0.01..40.0;

/// What [`Mesh::statistics`] finds.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// How many cells of each type the file has.
    pub cell_types: Vec<(ElementType, usize)>,
    /// The length, area or volume of the mesh. That of an axisymmetric one is its section's area.
    pub size: f64,
    /// One for each of [`Mesh::groups`].
    pub groups: Vec<GroupSize>,
    /// The file's five worst cells, the worst first.
    pub worst: Vec<CellQuality>,
}

/// How large a group is.
#[derive(Clone, Copy, Debug)]
pub struct GroupSize {
    /// The number of its elements that are part of the mesh.
    pub elements: usize,
    /// Their length, area or volume, or the number of points.
    pub size: f64,
}

/// How well one of the file's cells is shaped.
#[derive(Clone, Copy, Debug)]
pub struct CellQuality {
    /// Gmsh's element number.
    pub number: u64,
    /// Its type.
    pub element: ElementType,
    /// The mean of its vertices.
    pub place: Point,
    /// 1 for a regular cell, and 0 for one that is flat somewhere.
    pub quality: f64,
}

impl Mesh {
    /// Counts and measures the file's cells and groups.
    pub fn statistics(&self) -> Statistics {
        let mut cell_types = BTreeMap::new();
        for cell in &self.file_cells {
            *cell_types.entry(cell.element).or_insert(0) += 1;
        }

        let cells = (0..self.cell_count()).into_par_iter();
        let volumes: Vec<_> = cells.map(|cell| self.patch(cell).measure()).collect();
        let area = |face: &Face| self.side_patch(face.cell as usize, face.side.into()).measure();
        let areas: Vec<_> = self.faces().par_iter().map(area).collect();
        let mut sizes = vec![0.0; self.groups().len()];
        for (cell, volume) in volumes.iter().enumerate() {
            self.cell_labels()[self.cell_label(cell)]
                .groups
                .iter()
                .for_each(|&g| sizes[g] += volume);
        }
        for (face, area) in self.faces().iter().zip(areas) {
            let label = &self.face_labels()[face.label as usize];
            let share = if label.outer || label.on_axis { 1.0 } else { 0.5 };
            label.groups.iter().for_each(|&group| sizes[group] += share * area);
        }
        self.labels.marks.iter().for_each(|(&group, mark)| sizes[group] = mark.size);
        let groups = self.groups().iter().zip(sizes);

        let points = &self.geometry.points;
        let rate = |cell: &FileCell| (quality(cell, points), cell.number);
        let mut ranking: Vec<_> = self.file_cells.par_iter().map(|c| (rate(c), c)).collect();
        ranking.par_sort_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let worst =
            ranking.iter().take(WORST_CELLS).map(|&((quality, number), cell)| CellQuality {
                number,
                element: cell.element,
                place: cell.centre(points).into(),
                quality,
            });
        Statistics {
            cell_types: cell_types.into_iter().collect(),
            size: volumes.iter().sum(),
            groups: groups
                .map(|(group, size)| GroupSize { elements: group.elements, size })
                .collect(),
            worst: worst.collect(),
        }
    }

    /// Whether first-order cells stand for a boundary that looks curved: some of its faces meet
    /// at a small angle.
    pub fn has_flat_stand_ins(&self) -> bool {
        let is_flat = |face: &&Face| {
            self.face_labels()[face.label as usize].outer
                && self.file_cell(face.cell as usize).element.order() == 1
        };
        let mut ridges = Vec::new();
        for face in self.faces().iter().filter(is_flat) {
            let (cell, axis, end) = (face.cell as usize, face.side / 2, face.side % 2);
            let normal = match self.side_patch(cell, face.side.into()).corners()[..] {
                [a, b] => (b - a).cross(&Vector::from(self.axes[2])),
                [a, b, c, d] => (d - a).cross(&(c - b)),
                _ => return false,
            };
            // Outward, whichever way the side's own axes run.
            let normal = if (axis + end) % 2 == 1 { normal } else { -normal };
            let entities = self.entities(cell);
            let shift = |slot: usize, axis: u8, end: u8| {
                let step = 3usize.pow(axis.into());
                slot - step + 2 * step * usize::from(end)
            };
            let middle = shift(entities.len() / 2, axis, end);
            for along in (0..self.dimension as u8).filter(|&along| along != axis) {
                ridges.extend([0, 1].map(|end| (entities[shift(middle, along, end)], normal)));
            }
        }
        ridges.par_sort_by_key(|&(ridge, _)| ridge);
        let is_kink = |a: &Vector, b| KINK.contains(&a.angle(b).to_degrees());
        ridges.array_windows().any(|[a, b]| a.0 == b.0 && is_kink(&a.1, &b.1))
    }
}

/// The worst corner's mean ratio, which compares its edges with those of a regular cell, or the
/// evenness of the Jacobian if that is less.
fn quality(cell: &FileCell, points: &[Point]) -> f64 {
    let (shape, at) = (cell.element.shape(), cell.positions(points));
    let mean_ratio = |vertex: usize| {
        let ends: Vec<_> = shape.neighbours(vertex).collect();
        let is_triangle = |a: usize, b| shape.neighbours(a).any(|end| end == b);
        let gram = |entry: &dyn Fn(usize, usize) -> f64| {
            nalgebra::DMatrix::from_fn(ends.len(), ends.len(), |i, j| entry(ends[i], ends[j]))
        };
        let regular = gram(&|a, b| {
            if a == b {
                1.0
            } else if is_triangle(a, b) {
                0.5
            } else {
                0.0
            }
        });
        let actual = gram(&|a, b| (at[a] - at[vertex]).dot(&(at[b] - at[vertex])));
        let stretch = regular.try_inverse()? * actual;
        let n = ends.len() as f64;
        Some(n * (&stretch / stretch.trace()).determinant().max(0.0).powf(1.0 / n))
    };
    let corners = if shape.is_simplex() {
        1
    } else if shape == Shape::Pyramid {
        4
    } else {
        shape.vertex_count()
    };
    (0..corners).filter_map(mean_ratio).fold(f64::from(cell.evenness.max(0.0)), f64::min)
}
