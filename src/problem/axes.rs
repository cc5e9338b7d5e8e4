//! Points and tensors, which may leave out the axes along which the mesh does not extend.

use super::field::{Field, Range};
use super::{Conductivity, Probe, Tensor, Value};
use crate::Result;
use crate::formula::Parameters;
use crate::mesh::Mesh;

/// The slope below which a line or plane counts as level.
const LEVEL: f64 = 1e-9;

/// Checks that `value`, with `count` components, leaves out no axis that the mesh needs.
fn check_components(value: &Value, count: usize, mesh: &Mesh) -> Result<()> {
    let span = &mesh.axes()[..mesh.dimension()];
    let least = (1..=3).rfind(|n| span.iter().any(|axis| axis[n - 1].abs() > LEVEL)).unwrap_or(1);
    let wanted = match least {
        _ if (least..=3).contains(&count) => return Ok(()),
        1 => "1 to 3 components",
        2 => "2 components (x, y) or 3",
        _ if mesh.dimension() == 3 => "3 components (x, y, z)",
        _ => "3 components (x, y, z), as the mesh is not in a plane of constant z",
    };
    Err(value.refuse(format!("needs {wanted}, but has {count}")))
}

pub(super) fn probe(value: &Value, mesh: &Mesh, parameters: &Parameters) -> Result<Probe> {
    let components = value.as_list().unwrap_or(std::slice::from_ref(value));
    check_components(value, components.len(), mesh)?;
    let [low, high] = mesh.bounding_box();
    let mut point = [0, 1, 2].map(|axis| low[axis].midpoint(high[axis]));
    for (coordinate, component) in point.iter_mut().zip(components) {
        *coordinate = component.number(parameters, Range::Finite)?;
    }
    Ok(Probe { point, place: value.place.clone() })
}

pub(super) fn conductivity(
    value: &Value,
    mesh: &Mesh,
    parameters: &Parameters,
) -> Result<Conductivity> {
    let Some(items) = value.as_list() else {
        return value.field(parameters, Range::Positive).map(Conductivity::Isotropic);
    };
    let size = items.len();
    check_components(value, size, mesh)?;
    let diagonal = items.iter().all(|item| item.as_list().is_none());
    if !diagonal && !items.iter().all(|row| row.as_list().is_some_and(|row| row.len() == size)) {
        return Err(value.refuse(format!("a tensor of {size} rows needs {size} values in each")));
    }
    let entry = |i: usize, j: usize| match items[i].as_list() {
        Some(row) => row[j].field(parameters, if i == j { Range::Positive } else { Range::Finite }),
        None if i == j => items[i].field(parameters, Range::Positive),
        None => Ok(Field::constant(0.0, &value.place)),
    };
    let rows =
        (0..size).map(|i| (0..size).map(|j| entry(i, j)).collect()).collect::<Result<_>>()?;
    Tensor::new(rows, &value.place).map(Conductivity::Tensor)
}
