//! Where the mesh lies: its scale, its line or plane, and the axis of a body of revolution.

use rayon::prelude::*;

use super::groups::entity_word;
use super::{Point, ReadOptions, Refusal, Vector, place};

const IDENTITY: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A line or plane may be this far from straight, relative to its width: files that were written
/// in single precision still pass.
const FLATNESS: f64 = 1e-6;

/// Beyond this size and its reciprocal, products of volumes leave the range of `f64`.
const MAX_SIZE: f64 = 1e40;

pub(super) struct Placement {
    pub axes: [Point; 3],
    pub bounding_box: [Point; 2],
}

/// Scales the `nodes` and finds where those that are `used` lie.
pub(super) fn place_nodes(
    nodes: &mut [Point],
    used: &[bool],
    dimension: usize,
    options: &ReadOptions,
) -> Result<Placement, Refusal> {
    let scale = options.scale;
    if !(scale > 0.0 && scale.is_finite()) {
        return Err(format!("the scale must be positive and finite, not {scale}"));
    }
    nodes.par_iter_mut().for_each(|node| *node = node.map(|x| x * scale));
    let cloud = Cloud { nodes, used };
    if let Some(node) = cloud.iter().find_first(|node| !node.iter().all(|x| x.abs() < MAX_SIZE)) {
        let limit = format!("coordinates must be finite and below {MAX_SIZE:e}");
        return Err(format!("a node lies at {}, but {limit}", place(node)));
    }
    let [low, high] = cloud.bounds();
    let size = (high - low).amax();
    if size < 1.0 / MAX_SIZE {
        return Err(format!("the mesh is {size:e} across, which is too small to compute with"));
    }
    let round_off = 16.0 * f64::EPSILON * low.amax().max(high.amax());
    let axes = match dimension {
        3 => IDENTITY,
        _ => find_axes(&cloud, dimension, high - low, round_off)?,
    };
    if options.axisymmetric {
        if dimension != 2 || axes != IDENTITY {
            return Err(
                "an axisymmetric problem needs a 2D mesh in a plane of constant z, with x \
                        as the radius and y along the axis"
                    .into(),
            );
        }
        let tolerance = (1e-10 * size).min(1e-6 * (high.x - low.x)) + round_off;
        if low.x < -tolerance {
            return Err(format!(
                "x is the radius of an axisymmetric problem, but the mesh reaches {}; mesh only \
                 the half with x >= 0",
                place(cloud.farthest(|node| -node.x))
            ));
        }
        nodes.iter_mut().filter(|node| node[0].abs() <= tolerance).for_each(|node| node[0] = 0.0);
        return Ok(Placement {
            axes,
            bounding_box: Cloud { nodes, used }.bounds().map(Into::into),
        });
    }
    Ok(Placement { axes, bounding_box: [low.into(), high.into()] })
}

fn find_axes(
    cloud: &Cloud,
    dimension: usize,
    extent: Vector,
    round_off: f64,
) -> Result<[Point; 3], Refusal> {
    let mut by_extent = [0, 1, 2];
    by_extent.sort_by(|&a, &b| extent[b].total_cmp(&extent[a]));
    if extent[by_extent[dimension]] <= 1e-10 * extent[by_extent[dimension - 1]] + round_off {
        by_extent[..dimension].sort_unstable();
        by_extent[dimension..].sort_unstable();
        let [u, v, _] = by_extent.map(|a| Vector::from(IDENTITY[a]));
        return Ok([u, v, u.cross(&v)].map(|axis| axis.map(|x| x + 0.0).into()));
    }

    // Each axis leads to the node that is farthest from the span of those before it.
    let origin = cloud.farthest(|node| -node[by_extent[0]]);
    let off_span = |node: Vector, axes: &[Vector]| {
        axes.iter().fold(node - origin, |rest, axis| rest - axis * axis.dot(&rest))
    };
    let (mut axes, mut width) = (Vec::new(), 0.0);
    for _ in 0..dimension {
        let step = off_span(cloud.farthest(|node| off_span(node, &axes).norm_squared()), &axes);
        width = step.norm();
        axes.push(step / width);
    }
    if width <= round_off {
        return Err("all the cells lie on one line, so they have no area".into());
    }
    let stray = cloud.farthest(|node| off_span(node, &axes).norm_squared());
    if off_span(stray, &axes).norm() > FLATNESS * width + round_off {
        let (found, flat, wanted) = match dimension {
            1 => ("lines that bend or branch", "straight line", "Surface"),
            _ => ("a curved or folded surface", "plane", "Volume"),
        };
        let next = dimension + 1;
        return Err(format!(
            "the cells form {found} (see {}), but a {dimension}D mesh must lie in one {flat}. If \
             a {} was meant, a Physical {wanted} may be missing: once there are physical groups, \
             Gmsh saves only their elements. Add one, and mesh with `gmsh -{next}`",
            place(stray),
            entity_word(next),
        ));
    }
    let u = axes[0];
    let across = axes.get(1).copied().unwrap_or_else(|| IDENTITY[u.iamin()].into());
    let normal = u.cross(&across).normalize();
    Ok([u, normal.cross(&u), normal].map(Into::into))
}

/// The nodes that belong to cells.
struct Cloud<'a> {
    nodes: &'a [Point],
    used: &'a [bool],
}

impl Cloud<'_> {
    fn iter(&self) -> impl ParallelIterator<Item = Vector> {
        self.nodes
            .par_iter()
            .zip(self.used)
            .filter(|(_, used)| **used)
            .map(|(&node, _)| node.into())
    }

    fn bounds(&self) -> [Vector; 2] {
        let join = |a: [Vector; 2], b: [Vector; 2]| [a[0].inf(&b[0]), a[1].sup(&b[1])];
        self.iter().map(|node| [node; 2]).reduce_with(join).unwrap_or_default()
    }

    fn farthest(&self, distance: impl Fn(Vector) -> f64 + Sync) -> Vector {
        self.iter().max_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or_default()
    }
}
