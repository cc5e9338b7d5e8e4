#!/usr/bin/env python3
"""Write the benchmark meshes (MSH 4.1 ASCII, linear hexahedra).

usage: make_meshes.py FOLDER [box] [warped] [warped25] [curved] [kershaw] [part] [swept]

Needs numpy. `curved`, whose cells are quadratic, needs the gmsh module. So do `part` and `swept`,
whose cells depend on the Gmsh version. The files hold hexahedra only: every boundary face is Dirichlet.
"""
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

# Points, and the corners of each cell.
Mesh = tuple[np.ndarray, np.ndarray]

# Gmsh's corner order on the unit cube.
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


def cube(n: int) -> Mesh:
    """Points and cells of the unit cube cut n x n x n, x running fastest."""
    def lattice(m: int) -> np.ndarray:
        return np.indices((m, m, m)).reshape(3, -1)[::-1].T

    cells = (lattice(n)[:, None, :] + CORNERS) @ np.array([1, n + 1, (n + 1) ** 2])
    return lattice(n + 1) / n, cells


def box() -> Mesh:
    return cube(4)


def warp(points: np.ndarray) -> np.ndarray:
    """Moves the points inside the unit cube."""
    x, y, z = points.T
    bump = np.prod(np.sin(np.pi * points), axis=1)
    shift = np.stack([np.cos(2 * y + z), np.sin(1 + 3 * z - x), np.cos(1 + 2 * x - 3 * y)], axis=1)
    inside = np.all((points > 0) & (points < 1), axis=1)
    return points + 0.08 * ((inside * bump)[:, None] * shift)


def warped(n: int = 8) -> Mesh:
    points, cells = cube(n)
    return warp(points), cells


def warped25() -> Mesh:
    return warped(25)


def curved() -> Mesh:
    """The cube that `bend` then warps."""
    return cube(8)


def bend(path: pathlib.Path) -> None:
    """Raises the cells of a file to order 2, and warps all their nodes."""
    import gmsh

    gmsh.initialize()
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.open(str(path))
        gmsh.model.mesh.setOrder(2)
        tags, xyz, _ = gmsh.model.mesh.getNodes()
        for tag, point in zip(tags, warp(xyz.reshape(-1, 3))):
            gmsh.model.mesh.setNode(tag, point, [])
        gmsh.write(str(path))
    finally:
        gmsh.finalize()


def kershaw(eps_y: float = 0.3, eps_z: float = 0.3) -> Mesh:
    """Six layers in x that swing the y and z mid-planes from side to side."""
    points, cells = cube(12)
    # 0: the mid-plane sits at eps/2; 1: it sits at 1 - eps/2.
    swing = np.interp(6 * points[:, 0], [0, 1, 2, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    for axis, eps in ((1, eps_y), (2, eps_z)):
        low, high = (np.interp(points[:, axis], [0, 0.5, 1], [0, mid, 1]) for mid in (eps / 2, 1 - eps / 2))
        points[:, axis] = low + swing * (high - low)
    return points, cells


def from_gmsh(build: Callable[[Any], None], dimension: int, element_type: int, **options: float) -> Mesh:
    """Points and cells of the shape that `build` draws, meshed with these Mesh options."""
    import gmsh

    gmsh.initialize()
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.option.setNumber("General.NumThreads", 1)
        build(gmsh.model.occ)
        gmsh.model.occ.synchronize()
        for name, value in options.items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        gmsh.model.mesh.generate(dimension)
        tags, xyz, _ = gmsh.model.mesh.getNodes()
        _, nodes = gmsh.model.mesh.getElementsByType(element_type)
    finally:
        gmsh.finalize()
    by_tag = np.zeros((int(tags.max()) + 1, 3))
    by_tag[tags] = xyz.reshape(-1, 3)
    used, cells = np.unique(nodes, return_inverse=True)
    return by_tag[used], cells.reshape(-1, 2**dimension)


def part() -> Mesh:
    """A bearing bracket: base plate, upright with a bore, two bolt holes. Four hexahedra a tetrahedron."""
    def build(occ: Any) -> None:
        base = occ.addBox(0, 0, 0, 2, 1, 0.3)
        upright = occ.addBox(0.55, 0.15, 0.3, 0.9, 0.7, 0.9)
        body, _ = occ.fuse([(3, base)], [(3, upright)])
        holes = [occ.addCylinder(1, 0, 0.75, 0, 1, 0, 0.25)]
        holes += [occ.addCylinder(x, 0.5, -0.1, 0, 0, 0.5, 0.13) for x in (0.27, 1.73)]
        occ.cut(body, [(3, hole) for hole in holes])

    # SecondOrderLinear: snapping new nodes to the holes can invert cells.
    return from_gmsh(build, 3, 5, MeshSizeMax=0.085, SubdivisionAlgorithm=2, SecondOrderLinear=1)


def swept(layers: int = 20) -> Mesh:
    """A twisted, tapered bar: a section with a bore, in unstructured quadrilaterals, swept along z."""
    def build(occ: Any) -> None:
        occ.cut([(2, occ.addRectangle(-1, -0.6, 0, 2, 1.2))], [(2, occ.addDisk(0.3, 0.05, 0, 0.3, 0.3))])

    section, quads = from_gmsh(build, 2, 3, MeshSizeMax=0.11, RecombineAll=1, RecombinationAlgorithm=3)
    along = np.linspace(0, 1, layers + 1)[:, None]
    turned = (section[:, 0] + 1j * section[:, 1]) * (1 - 0.3 * along) * np.exp(0.8j * along)
    points = np.stack(np.broadcast_arrays(turned.real, turned.imag, 2.5 * along), axis=2).reshape(-1, 3)
    layer = np.hstack([quads, quads + len(section)])
    return points, np.vstack([layer + k * len(section) for k in range(layers)])


def corner_jacobians(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The Jacobian matrix at each corner of each cell: shape (cells, 8, 3, 3)."""
    index = {tuple(c): i for i, c in enumerate(CORNERS)}
    ends = np.array([[[index[(*c[:d], end, *c[d + 1:])] for d in range(3)] for c in CORNERS] for end in (0, 1)])
    return points[cells[:, ends[1]]] - points[cells[:, ends[0]]]


def write(path: pathlib.Path, points: np.ndarray, cells: np.ndarray) -> None:
    n, m = len(points), len(cells)
    bounds = " ".join(f"{v:.17g}" for v in (*points.min(axis=0), *points.max(axis=0)))
    with open(path, "w", newline="\n") as f:
        f.write("$MeshFormat\n4.1 0 8\n$EndMeshFormat\n")
        f.write(f"$Entities\n0 0 0 1\n1 {bounds} 1 1 0\n$EndEntities\n")
        f.write(f"$Nodes\n1 {n} 1 {n}\n3 1 0 {n}\n")
        np.savetxt(f, np.arange(1, n + 1), fmt="%d")
        np.savetxt(f, points, fmt="%.17g")
        f.write(f"$EndNodes\n$Elements\n1 {m} 1 {m}\n3 1 5 {m}\n")
        np.savetxt(f, np.column_stack([np.arange(m), cells]) + 1, fmt="%d")
        f.write("$EndElements\n")


def main() -> None:
    listed: list[Callable[[], Mesh]] = [box, warped, warped25, curved, kershaw, part, swept]
    makers = {maker.__name__: maker for maker in listed}
    if len(sys.argv) < 2 or sys.argv[1].startswith("-") or not set(sys.argv[2:]) <= set(makers):
        sys.exit(__doc__)
    folder = pathlib.Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or makers:
        points, cells = makers[name]()
        jac = corner_jacobians(points, cells)
        scaled = (np.linalg.det(jac) / np.linalg.norm(jac, axis=3).prod(axis=2)).min()
        if scaled <= 0:
            sys.exit(f"{name}: a cell is inverted")
        affine = (np.ptp(jac, axis=1).max(axis=(1, 2)) < 1e-12).sum()
        write(folder / f"{name}.msh", points, cells)
        if name == "curved":
            bend(folder / "curved.msh")
            continue
        print(f"{name}.msh: {len(cells)} hexahedra ({affine} affine), {len(points)} vertices, "
              f"least scaled Jacobian {scaled:.3f}")


if __name__ == "__main__":
    main()
