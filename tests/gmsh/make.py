"""Writes the files of this folder that come from Gmsh.

Run it with Gmsh 4.15's Python module for MSH 2.2 and 4.1, and with Gmsh 5's for MSH 4.2.
"""

import contextlib
import os
import tempfile
from pathlib import Path

import gmsh  # type: ignore[import-untyped]

WALL = """
Rectangle(1) = {0, 0, 0, 1, 1}; Rectangle(2) = {1, 0, 0, 1.5, 1}; Coherence;
Recombine Surface{1}; Mesh.MeshSizeMin = 0.6;
"""
GROUPS = """
Point(50) = {2, 0.5, 0}; Point{50} In Surface{2};
Physical Surface("brick", 1) = {1}; Physical Surface("tout le mûr", 2) = {1, 2};
Physical Curve("hot", 1) = {4}; Physical Curve(7) = {4, -2}; Physical Point("spot", 1) = {50};
"""
CUBE = "Box(1) = {0, 0, 0, 1, 1, 1}; Transfinite Curve{:} = 3; Transfinite Surface{:};"
PERIODIC = """
Recombine Surface{:}; Transfinite Volume{1};
Periodic Surface{2} = {1} Translate{1, 0, 0};
Periodic Surface{4} = {3} Translate{0, 1, 0};
Periodic Surface{6} = {5} Translate{0, 0, 1};
"""
SECTOR = """
Cylinder(1) = {0, 0, 0, 0, 0, 1, 1, Pi / 3}; Mesh.MeshSizeMin = 2;
Periodic Surface{5} = {4} Rotate{{0, 0, 1}, {0, 0, 0}, Pi / 3};
Physical Volume(1) = {1}; Physical Surface("start") = {4}; Physical Surface("cut") = {5};
"""


def mesh(script: str) -> None:
    gmsh.clear()
    gmsh.option.restoreDefaults()
    gmsh.option.setNumber("General.Terminal", 0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.geo")
        path.write_text(f'SetFactory("OpenCASCADE");\n{script}\n', encoding="utf-8")
        gmsh.open(str(path))
    gmsh.model.mesh.generate(3)


def save(name: str, version: float, **options: float) -> None:
    for option, value in {"MshFileVersion": version, **options}.items():
        gmsh.option.setNumber(f"Mesh.{option}", value)
    gmsh.write(f"{name}.msh")


def walls(version: float) -> None:
    mesh(WALL + GROUPS)
    save(f"wall-{version}-text", version)
    save(f"wall-{version}-binary", version, Binary=1)
    save(f"wall-{version}-parametric", version, SaveParametric=1)
    mesh(WALL + GROUPS + "Mesh.PartitionCreateGhostCells = 1;")
    gmsh.model.mesh.partition(3)
    save(f"wall-{version}-partitioned", version)


def results() -> None:
    """Each view that is appended repeats the mesh."""
    mesh(WALL + GROUPS)
    tags = gmsh.model.mesh.getNodes()[0]
    for append in (False, True):
        view = gmsh.view.add("u")
        gmsh.view.addHomogeneousModelData(view, 0, "", "NodeData", tags, [1] * len(tags))
        gmsh.view.write(view, "wall-with-results.msh", append=append)


def reference_nodes() -> None:
    """Each type's nodes, as three digits in a reference cell whose edges are `order` long."""
    lines = []
    for number in [*range(1, 67), *range(71, 138)]:  # 67 to 70 are not Lagrange elements.
        count = 0
        # Gmsh raises a bare Exception for the numbers that it cannot describe.
        with contextlib.suppress(Exception):
            name, dim, order, count, coordinates, _ = gmsh.model.mesh.getElementProperties(number)
        if not (count > 1 and 1 <= order <= 6):
            continue
        nodes = []
        for k in range(count):
            point = [*coordinates[k * dim : (k + 1) * dim], 0, 0][:3]
            centred = {"Lin": [0], "Qua": [0, 1], "Hex": [0, 1, 2], "Pri": [2], "Pyr": [0, 1]}
            for axis in centred.get(name[:3], []):
                point[axis] = (point[axis] + 1 - (point[2] if name[:3] == "Pyr" else 0)) / 2
            nodes.append("".join(str(round(x * order)) for x in point))
        lines.append(f"{number} {' '.join(nodes)}\n")
    Path("reference-nodes.txt").write_text("".join(lines))


def main() -> None:
    os.chdir(Path(__file__).parent)
    gmsh.initialize()
    if gmsh.GMSH_API_VERSION_MAJOR >= 5:
        walls(4.2)
        return
    for version in (2.2, 4.1):
        walls(version)
        mesh(CUBE + PERIODIC)
        save(f"periodic-{version}", version)
    results()
    mesh(SECTOR)
    save("sector", 4.1)
    mesh(CUBE + "Physical Surface(1) = {1};")
    save("unsaved-volume", 4.1)
    mesh(WALL + "Physical Surface(1) = {1};")
    save("unsaved-half", 4.1)
    reference_nodes()


if __name__ == "__main__":
    main()
