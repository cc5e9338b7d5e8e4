//! The forest that a problem asks for, before any adapting.

use rayon::prelude::*;

use super::{Footprint, Settings, footprint};
use crate::mesh::{Cell, CellPoints, Forest, Mesh, slots};
use crate::problem::{Field, Problem, RefineWhere, Target};
use crate::{Error, Result};

/// Applies `refine` and then each `refine_where`. Returns the forest and about what solving on it takes.
pub(super) fn starting_forest(
    problem: &Problem,
    settings: &Settings,
) -> Result<(Forest, Footprint)> {
    let too_deep = |request: &RefineWhere| {
        let (limit, place) = (Forest::MAX_LEVEL, &request.place);
        Error::TooLarge(format!("{place}: a cell can be halved at most {limit} times in all"))
    };
    let room = Forest::MAX_LEVEL.saturating_sub(problem.refine);
    if let Some(request) = problem.refine_where.iter().find(|request| request.levels > room) {
        return Err(too_deep(request));
    }
    let mut size = footprint(problem, settings);
    size.check_may_fit(settings)?;
    let mut forest = settings.device.start_for(Some(size.of_rank(settings.comm)), || {
        Forest::shared(problem.mesh.clone(), settings.comm).refined_uniformly(problem.refine)
    })?;

    let (uniform, uniform_cells) = (size, forest.total_cells() as f64);
    let size_with = |cells: f64| uniform.with_more_cells(problem, settings, cells - uniform_cells);
    for request in &problem.refine_where {
        let selector = Selector::new(&problem.mesh, &request.target);
        for rounds in (1..=request.levels).rev() {
            let leaves = (0..forest.cell_count()).into_par_iter();
            let cells: Vec<Cell> = leaves.map(|leaf| forest.cell(leaf)).collect();
            let marks = selector.select(&cells)?;
            let selected = kept(cells, &marks);
            if selected.iter().any(|cell| usize::from(cell.level) == Forest::MAX_LEVEL) {
                return Err(too_deep(request));
            }
            let expected = forest.total_cells() as f64
                + settings.comm.sum(selector.forecast(selected, rounds)?);
            size_with(expected).check_may_fit(settings).map_err(|error| match error {
                Error::TooLarge(cause) => Error::TooLarge(format!("{}: {cause}", request.place)),
                other => other,
            })?;
            forest = forest.refined(|leaf| marks[leaf])?;
            size = size_with(forest.total_cells() as f64);
        }
    }
    Ok((forest, size))
}

/// Like [`footprint`], with the cells that `refine_where` adds. It has to make them, and so refuses a
/// request that does not fit. Their unknowns are estimated.
pub fn refined_footprint(problem: &Problem, settings: &Settings) -> Result<Footprint> {
    if problem.refine_where.is_empty() {
        return Ok(footprint(problem, settings));
    }
    starting_forest(problem, settings).map(|(_, size)| size)
}

/// Tells which cells a [`Target`] splits.
struct Selector<'a> {
    mesh: &'a Mesh,
    test: Test<'a>,
}

enum Test<'a> {
    Formula(&'a Field),
    /// Whether each of the mesh's entities lies in the group.
    Entities(Vec<bool>),
}

impl<'a> Selector<'a> {
    fn new(mesh: &'a Mesh, target: &'a Target) -> Self {
        let test = match target {
            Target::Formula(field) => Test::Formula(field),
            Target::Group(group) => Test::Entities(entities_in(mesh, *group)),
        };
        Self { mesh, test }
    }

    fn select(&self, cells: &[Cell]) -> Result<Vec<bool>> {
        let of_chunk = |cells: &[Cell]| match &self.test {
            Test::Formula(field) => self.where_true(field, cells),
            Test::Entities(inside) => Ok(cells.iter().map(|c| self.touches(inside, c)).collect()),
        };
        let chunks: Vec<_> = cells.par_chunks(512).map(of_chunk).collect();
        Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn where_true(&self, field: &Field, cells: &[Cell]) -> Result<Vec<bool>> {
        let mut lattices = [&[0.0, 1.0][..], &[0.5]].map(|x| CellPoints::new(self.mesh, [x; 3]));
        let mut positions = Vec::new();
        for &cell in cells {
            for lattice in &mut lattices {
                lattice.place(cell);
                positions.extend_from_slice(&lattice.positions);
            }
        }
        let mut values = vec![0.0; positions.len()];
        field.evaluate(&positions, 0.0, &mut values)?;
        let of_cells = values.chunks(positions.len() / cells.len());
        Ok(of_cells.map(|values| values.iter().any(|&value| value != 0.0)).collect())
    }

    fn touches(&self, inside: &[bool], cell: &Cell) -> bool {
        let (dimension, entities) = (self.mesh.dimension(), self.mesh.entities(cell.root as usize));
        (0..1 << dimension).any(|corner: usize| {
            let digit = |axis: usize| {
                let end = corner >> axis & 1;
                let is_outer = axis >= dimension || cell.touches_root_side(2 * axis + end);
                if is_outer { 2 * end } else { 1 }
            };
            inside[entities[slots::from_digits([0, 1, 2].map(digit))] as usize]
        })
    }

    /// About how many leaves `rounds` of splitting add, of which the first splits `selected`. It
    /// follows a sample of them down, so that a request that is far too large is refused at once.
    fn forecast(&self, mut selected: Vec<Cell>, rounds: usize) -> Result<f64> {
        const SAMPLE: usize = 256;
        const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
        let children = 1u32 << self.mesh.dimension();
        let (mut added, mut stands_for) = (0.0, 1.0);
        for _ in 0..rounds {
            added += stands_for * selected.len() as f64 * f64::from(children - 1);
            if selected.len() > SAMPLE {
                // Even steps would keep picking the same child of each family.
                let step = selected.len() as f64 / SAMPLE as f64;
                let pick = |k: f64| selected[((k + (k * GOLDEN_RATIO).fract()) * step) as usize];
                selected = (0..SAMPLE).map(|k| pick(k as f64)).collect();
                stands_for *= step;
            }
            selected.retain(|cell| usize::from(cell.level) < Forest::MAX_LEVEL);
            let family = |cell: Cell| (0..children).map(move |position| cell.child(position));
            let cells: Vec<Cell> = selected.into_iter().flat_map(family).collect();
            let marks = self.select(&cells)?;
            selected = kept(cells, &marks);
        }
        Ok(added)
    }
}

fn kept(cells: Vec<Cell>, marks: &[bool]) -> Vec<Cell> {
    cells.into_iter().zip(marks).filter_map(|(cell, &mark)| mark.then_some(cell)).collect()
}

/// Whether each entity of `mesh` lies in the closure of `group`.
fn entities_in(mesh: &Mesh, group: usize) -> Vec<bool> {
    let (dimension, own) = (mesh.dimension(), mesh.groups()[group].dimension);
    let mut inside = vec![false; mesh.entity_count()];
    let mut add = |cell: usize, is_in: &dyn Fn(usize) -> bool| {
        let entities = mesh.entities(cell).iter().enumerate();
        entities.filter(|&(slot, _)| is_in(slot)).for_each(|(_, &e)| inside[e as usize] = true);
    };
    for face in mesh.faces() {
        if mesh.face_labels()[face.label as usize].groups.contains(&group) {
            let side = slots::of_side(dimension, face.side.into());
            add(face.cell as usize, &|slot| slots::lies_in(slot, side));
        }
    }
    for cell in 0..mesh.cell_count() {
        let touched = mesh.touches(cell, group);
        if mesh.cell_labels()[mesh.cell_label(cell)].groups.contains(&group) {
            add(cell, &|_| true);
        } else if touched != 0 {
            let missed = || (0..1 << dimension).filter(|corner| touched >> corner & 1 == 0);
            let lacks =
                |slot| missed().any(|corner| slots::lies_in(slots::of_corner(corner), slot));
            add(cell, &|slot| slots::span(slot) <= own && !lacks(slot));
        }
    }
    inside
}
