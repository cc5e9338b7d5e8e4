#!/usr/bin/env python3
"""Times fem-solve alone, and prints the tables of docs/performance.md as Markdown.

`features` runs each kind of job, small and large. `cores` runs one job on more and more threads, and
with --launcher on as many ranks. The binary must be a release build, and the machine otherwise idle.
"""

import argparse
import os
from pathlib import Path
from typing import Any

from tables import print_header, print_row, report

SAMPLES = Path(__file__).resolve().parent.parent / "meshes"

# Each job's mesh and flags, and the refinement that makes it small. One more makes it large.
WARPED = "warped --degree 4"
JOBS = [
    ("Plain", WARPED, 1),
    ("Formulas", f"{WARPED} --conductivity 1+x*y --source sin(3*x)*exp(z)", 1),
    ("Tensor", f"{WARPED} --conductivity [[3,1,0],[1,2,0],[0,0,1]]", 1),
    ("Robin faces", f"{WARPED} --source 1 --robin all=10,0", 1),
    ("Error norms", f"{WARPED} --exact sin(pi*x)*y*z", 1),
    ("Hanging nodes", f"{WARPED} --refine-where x+y+z<0.9", 1),
    ("Curved hexahedra", "curved --degree 4", 1),
    ("Curved tetrahedra", "heat-sink --degree 3", 0),
    ("Quadrilaterals", "wall --degree 8", 4),
    ("Curved triangles", "cable --degree 4", 3),
]


def timed(*command: object) -> dict[str, Any]:
    return report(*command, "--no-output", "--json", "--quiet")


def time_features(binary: Path, meshes: Path, device: str) -> None:
    def run(job: str, refine: int) -> dict[str, Any]:
        name, *flags = job.split()
        mesh = next(path for folder in (meshes, SAMPLES) if (path := folder / f"{name}.msh").exists())
        return timed(binary, mesh, *flags, "--refine", refine, "--device", device)

    print_header("Job", "Unknowns", "Iterations", "Set-up, s", "Solve, s", "Report, s", "Whole, s")
    for title, job, refine in JOBS:
        if device == "cuda":
            run(job, refine)  # Fills the kernel cache.
        runs = [run(job, refine + more) for more in (0, 1)]
        rows = [
            [f"{each['dofs'] / 1e6:.1f}M", each["iterations"]]
            + [f"{each['seconds'][phase]:.3f}" for phase in ("setup", "solve", "report")]
            + [f"{each['wall']:.2f}"]
            for each in runs
        ]
        print_row(title, *(f"{small}, {large}" for small, large in zip(*rows)))

    print_header("Unknowns", "Steady solve, s", "A transient's solve, in steady ones", "Ten modes, in steady solves")
    # The first two steps take two solves each.
    steps, solves = 20, 22
    for job, refine in [("warped --degree 3", 1), ("warped --degree 5", 2)]:
        regimes = ["", f" --end {0.002 * steps} --step 0.002", " --modes 10"]
        for regime in regimes if device == "cuda" else []:
            run(job + regime, 1)
        runs = [run(job + regime, refine) for regime in regimes]
        steady, transient, modes = (each["seconds"]["solve"] for each in runs)
        print_row(f"{runs[0]['dofs']:,}", f"{steady:.3f}", f"{transient / solves / steady:.2f}", f"{modes / steady:.0f}")


def time_cores(binary: Path, meshes: Path, launcher: list[str]) -> None:
    job = [binary, meshes / "warped.msh", "--degree", 4, "--refine", 3, "--tolerance", 1e-8, "--device", "cpu"]
    print_header("Cores", "Shared by", "Iterations", "Set-up, s", "Solve, s", "Whole, s", "GB in one process")
    for cores in (2**power for power in range(len(os.sched_getaffinity(0)).bit_length())):
        runs = {"threads": timed(*job, "--threads", cores)}
        if launcher and cores > 1:
            runs["ranks"] = timed(*launcher, "-n", cores, *job, "--threads", 1)
        for way, run in runs.items():
            seconds = [run["seconds"]["setup"], run["seconds"]["solve"], run["wall"], run["bytes"] / 1e9]
            print_row(cores, way, run["iterations"], *(f"{each:.2f}" for each in seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["features", "cores"])
    parser.add_argument("binary", type=Path)
    parser.add_argument("meshes", type=Path, help="the folder that benches/peers/make_meshes.py filled")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="for features")
    parser.add_argument("--launcher", default="", help="for cores, such as mpirun")
    given = parser.parse_args()
    if given.table == "features":
        time_features(given.binary, given.meshes, given.device)
    else:
        time_cores(given.binary, given.meshes, given.launcher.split())


if __name__ == "__main__":
    main()
