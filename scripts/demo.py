#!/usr/bin/env python3
"""Usage: scripts/demo.py BUILD [SECONDS]

Runs the marked example on a simulated GPU, and sets the fit beside the truth."""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

GPU = "0000:03:00.0"


def run_example(build: Path, seconds: str) -> dict[str, float]:
    """Gives each kernel's true joules."""
    command = ["run", "--demo=kernels", "-d", GPU, "--tree", "--force",
               "--record", str(build / "demo.jsonl"), "--json", str(build / "demo.json"),
               "--trace", str(build / "demo.trace.json"),
               "--", str(build / "example_kernels"), seconds]
    print(f"Five kernels of 2.4 to 12 ms and 300 to 660 W repeat in one order for {seconds} s,\n"
          "on a simulated H100 whose sensor gives a mean every 20 ms.\n", flush=True)
    with tempfile.NamedTemporaryFile(dir=build) as launches:
        environment = {**os.environ, "ERGTOP_DEMO_LAUNCHES": launches.name}
        lines = subprocess.check_output([build / "ergtop", *command], env=environment,
                                        text=True).splitlines()
    return {name: float(joules) for name, joules in map(str.split, lines)}


def compare(truth_j: dict[str, float], result_path: Path) -> None:
    result = json.loads(result_path.read_text())
    fitted_error_j = by_time_error_j = 0.0
    print(f"\n{'KERNEL':<10}{'TRUTH':>10}{'FITTED':>20}{'BY TIME':>12}")
    for region in (each for each in result["regions"] if each["name"] in truth_j):
        true_j, fitted_j = truth_j[region["name"]], region["energy_j"]
        by_time_j = result["mean_power_w"] * region["time_s"]
        fitted_error_j += abs(fitted_j - true_j)
        by_time_error_j += abs(by_time_j - true_j)
        print(f"{region['name']:<10}{true_j:>8.1f} J{fitted_j:>9.1f} +/- "
              f"{region['uncertainty_j']:>4.0f} J{by_time_j:>10.1f} J")
    total_j = sum(truth_j.values())
    print(f"{'misplaced':<20}{fitted_error_j / total_j:>20.1%}{by_time_error_j / total_j:>12.1%}")


def main() -> None:
    build = Path(sys.argv[1])
    compare(run_example(build, sys.argv[2] if len(sys.argv) > 2 else "10"), build / "demo.json")
    print(f"\nExplore it: {build}/ergtop report {build}/demo.jsonl --html demo.html\n"
          f"or load {build}/demo.trace.json in Perfetto.")


if __name__ == "__main__":
    main()
