#!/usr/bin/env python3
"""Times fem-solve beside deal.II and NGSolve, and prints the tables of docs/performance.md as Markdown.

The binary must be a release build, and the machine otherwise idle.
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from tables import print_header, print_row, report

# By degree, the refinement that gives the warped cube 0.9 to 2.1 million unknowns.
REFINEMENTS = {1: 4, 2: 3, 3: 2, 4: 2, 6: 1, 8: 1}

# What each mesh needs in addition to reach a like size.
EXTRA_REFINEMENT = {"box": 1, "warped": 0, "swept": -1}

OPERATORS = [("laplace", "box"), ("laplace", "warped"), ("laplace", "swept")]
OPERATORS += [(task, "warped") for task in ["bp1", "bp3", "bp5"]]

# The mesh, degree and refinement of each solve, with the peer's best flags for it.
SMOOTH = ["--smoothing-range", "8"]
DISTORTED = ["--smoothing-range", "30", "--geometry", "merged"]
SOLVES = [
    ("box", 2, 4, SMOOTH),
    ("box", 4, 4, SMOOTH),
    ("warped", 2, 3, SMOOTH),
    ("warped", 4, 3, SMOOTH),
    ("kershaw", 4, 1, DISTORTED),
    ("part", 4, 0, DISTORTED),
    ("swept", 4, 1, DISTORTED),
]

# The mesh and our degree, with the order and solver at which NGSolve has about the same error.
TETRAHEDRA = [("bracket-100k", 2, 4, "two-level"), ("bracket-10k", 3, 6, "bddc"), ("bracket-10k", 4, 8, "bddc")]
BRACKET_INTEGRAL = 0.00818887


def peer(*command: object) -> dict[str, Any]:
    """The peer's report, with huge pages for it too."""
    return report(*command, GLIBC_TUNABLES="glibc.malloc.hugetlb=1", OPENBLAS_NUM_THREADS="1")


def fastest_solve(binary: Path, case: list[object], repeats: int) -> dict[str, Any]:
    options = ["--device", "cpu", "--tolerance", 1e-8, "--no-output", "--json", "--quiet"]
    return min((report(binary, *case, *options) for _ in range(repeats)), key=lambda run: run["wall"])


def time_operators(binary: Path, meshes: Path, driver: Path, repeats: int) -> None:
    print_header("Task", "Mesh", *(f"p = {degree}" for degree in REFINEMENTS), "Mean ratio")
    for task, mesh in OPERATORS:
        rates = []
        for degree, refine in REFINEMENTS.items():
            size = ["--degree", degree, "--refine", refine + EXTRA_REFINEMENT[mesh]]
            case = [meshes / f"{mesh}.msh", "--task", task, *size]
            runs = [
                (
                    report(binary, *case, "bench", "--device", "cpu", "--threads", 1, "--json"),
                    peer(driver, *case, "--geometry", "merged", "--seconds", 0.5),
                )
                for _ in range(repeats)
            ]
            rates.append([max(each["apply_dofs_per_s"] for each in side) / 1e6 for side in zip(*runs)])
        mean = geometric_mean(ours / theirs for ours, theirs in rates)
        print_row(task, mesh, *(f"{ours:.0f} / {theirs:.0f}" for ours, theirs in rates), f"{mean:.2f}")


def time_solves(binary: Path, meshes: Path, driver: Path, launcher: list[str], repeats: int) -> None:
    columns = ["Unknowns", "Iterations", "Set-up, s", "Solve, s", "Whole, s", "Ratio", "Bytes per unknown"]
    print_header("Mesh, degree, refine", *columns)
    whole_ratios, solve_ratios = [], []
    for mesh, degree, refine, flags in SOLVES:
        case = [meshes / f"{mesh}.msh", "--degree", degree, "--refine", refine]
        ours = fastest_solve(binary, case, repeats)
        runs = [peer(*ranks, driver, *case, "--task", "solve", *flags) for ranks in [[], launcher] * repeats]
        theirs = min(runs, key=lambda run: run["total_s"])
        assert abs(ours["integral"] / theirs["integral"] - 1) < 1e-7, "the two solved different problems"
        seconds = ours["seconds"]
        whole_ratios.append(theirs["total_s"] / ours["wall"])
        solve_ratios.append(theirs["solve_s"] / seconds["solve"])
        print_row(
            f"{mesh} {degree}, {refine}",
            f"{ours['dofs'] / 1e6:.1f}M",
            f"{ours['iterations']} / {theirs['iterations']}",
            f"{seconds['read'] + seconds['setup']:.2f} / {theirs['setup_s']:.2f}",
            f"{seconds['solve']:.2f} / {theirs['solve_s']:.2f}",
            f"{ours['wall']:.2f} / {theirs['total_s']:.2f}",
            f"{whole_ratios[-1]:.1f}",
            f"{ours['bytes'] / ours['dofs']:.0f}",
        )
    print(f"\nMean ratios: whole {geometric_mean(whole_ratios):.2f}, solve {geometric_mean(solve_ratios):.2f}")


def time_tetrahedra(binary: Path, meshes: Path, driver: Path, repeats: int) -> None:
    print_header("Mesh", "Degree / order", "Error", "Seconds", "Ratio", "GB")
    for name, degree, order, solver in TETRAHEDRA:
        mesh = meshes / f"{name}.msh"
        ours = fastest_solve(binary, [mesh, "--degree", degree], repeats)
        runs = [peer(sys.executable, driver, mesh, "--order", order, "--solver", solver) for _ in range(repeats)]
        theirs = min(runs, key=lambda run: run["total_s"])
        seconds = theirs["total_s"] - theirs["read_s"]
        print_row(
            name,
            f"{degree} / {order}",
            " / ".join(f"{abs(each['integral'] / BRACKET_INTEGRAL - 1):.1e}" for each in (ours, theirs)),
            f"{ours['wall']:.2f} / {seconds:.2f}",
            f"{seconds / ours['wall']:.1f}",
            " / ".join(f"{each['bytes'] / 1e9:.2f}" for each in (ours, theirs)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["operators", "solves", "tetrahedra"])
    parser.add_argument("binary", type=Path, help="fem-solve")
    parser.add_argument("meshes", type=Path, help="the folder that the scripts in benches/peers filled")
    parser.add_argument("driver", type=Path, help="the deal.II driver, or for tetrahedra NGSolve's solve.py")
    parser.add_argument("--launcher", default="mpirun -n 2", help="runs the driver on all cores")
    parser.add_argument("--repeats", type=int, default=2, help="runs of each case, of which the best counts")
    given = parser.parse_args()
    if given.table == "operators":
        time_operators(given.binary, given.meshes, given.driver, given.repeats)
    elif given.table == "tetrahedra":
        time_tetrahedra(given.binary, given.meshes, given.driver, given.repeats)
    else:
        time_solves(given.binary, given.meshes, given.driver, given.launcher.split(), given.repeats)


if __name__ == "__main__":
    main()
