#!/usr/bin/env python3
"""Times fem-solve on a CUDA card, and prints the tables of docs/performance.md as Markdown.

The binary must be a release build with `--features cuda`, and the card otherwise idle.
"""

import argparse
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from tables import print_header, print_row, report

TASKS = ["laplace", "bp3", "bp5", "bp1"]

# By degree, the refinement that gives the warped cube 10 to 60 million unknowns.
REFINEMENTS = {1: 5, 2: 4, 3: 4, 4: 3, 5: 3, 6: 3, 7: 2, 8: 2}

# The mesh, degree and refinement of each solve.
SOLVES = [("box", 4, 4), ("warped", 4, 3), ("box", 4, 5), ("warped", 4, 4), ("swept", 4, 2), ("part", 4, 1)]
SOLVES += [("warped25", 4, 3)]


def fem_solve(binary: Path, mesh: Path, degree: int, refine: int, *more: str) -> dict[str, Any]:
    options = ["--degree", degree, "--refine", refine, "--device", "cuda", "--json", "--quiet"]
    return report(binary, mesh, *more, *options)


def libceed(driver: Path, task: str) -> list[dict[str, Any]]:
    """A report for each degree. They set up side by side, and are then timed one at a time."""
    def start(degree: int) -> subprocess.Popen[bytes]:
        # About 17 million unknowns, or as many as libCEED's 32-bit indices allow.
        cells = 232 if (task, degree) == ("bp3", 1) else round(256 / degree)
        options = f"--resource /gpu/cuda/gen --task {task} --degree {degree} --cells {cells} --seconds 0.2 --pause 1"
        return subprocess.Popen([driver, *options.split()], stdout=subprocess.PIPE)

    def resume(run: subprocess.Popen[bytes]) -> dict[str, Any]:
        run.send_signal(signal.SIGCONT)
        return json.loads(run.communicate()[0])

    runs = [start(degree) for degree in REFINEMENTS]
    for run in runs:
        os.waitpid(run.pid, os.WUNTRACED)
    return [resume(run) for run in runs]


def print_rates(task: str, program: str, reports: list[dict[str, Any]]) -> None:
    print_row(task, program, *(f"{each['apply_dofs_per_s'] / 1e9:.1f}" for each in reports))


def time_operators(binary: Path, meshes: Path, driver: Path | None) -> None:
    print_header("GDoF/s", "Degree", *REFINEMENTS)
    for task in TASKS:
        mesh, action = meshes / "warped.msh", ["bench", "--task", task]
        print_rates(task, "fem-solve", [fem_solve(binary, mesh, *size, *action) for size in REFINEMENTS.items()])
        if driver:
            print_rates("", "libCEED", libceed(driver, task))
    curved = [fem_solve(binary, meshes / "curved.msh", *size, "bench") for size in REFINEMENTS.items()]
    print_rates("laplace, curved", "fem-solve", curved)


def time_solves(binary: Path, meshes: Path) -> None:
    print_header("Mesh, degree, refine", "Unknowns", "Iterations", "Solve, MDoF/s", "Whole run, s")
    for name, degree, refine in SOLVES:
        # The first run fills the kernel cache.
        for size in [min(refine, 2), refine]:
            run = fem_solve(binary, meshes / f"{name}.msh", degree, size, "--tolerance", "1e-9", "--no-output")
        millions = run["dofs"] / 1e6
        rate = millions / run["seconds"]["solve"]
        print_row(f"{name} {degree}, {refine}", f"{millions:.0f}M", run["iterations"], f"{rate:.0f}", f"{run['wall']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("meshes", type=Path, help="the folder that benches/peers/make_meshes.py filled")
    parser.add_argument("--libceed", type=Path, metavar="DRIVER", help="built from benches/peers/libceed")
    parser.add_argument("--only", choices=["operators", "solves"])
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    if arguments.only != "solves":
        time_operators(binary, arguments.meshes, arguments.libceed)
    if arguments.only != "operators":
        time_solves(binary, arguments.meshes)


if __name__ == "__main__":
    main()
