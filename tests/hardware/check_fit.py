"""Kernels whose power is first measured over seconds, and then has to be fitted from a loop."""
from __future__ import annotations

from findings import Findings, Skip
from machine import Machine, Sample

ALONE_S = 3
LOOP_S = 20
# Clocks and heat differ between the two runs, so no fit could match exactly.
DRIFT = 0.05
LEAST_CONTRAST = 1.2


def kernels_in(result: Sample) -> dict[str, Sample]:
    return {region["name"]: region for region in result["regions"]
            if region["path"] and "mean_power_w" in region}


def fit(machine: Machine, findings: Findings) -> None:
    """Do the kernels of a steady loop come out at the power that each has alone?"""
    alone = kernels_in(machine.run_marked(ALONE_S, 0))
    alone_w = [region["mean_power_w"] for region in alone.values()]
    if not alone_w or max(alone_w) < LEAST_CONTRAST * min(alone_w):
        raise Skip("on this hardware the kernels give no power, or all draw the same")
    looped = kernels_in(machine.run_marked(0, LOOP_S))
    mean_w = (sum(row["energy_j"] for row in looped.values())
              / sum(row["time_s"] for row in looped.values()))
    true_j = fitted_error_j = by_time_error_j = 0.0
    for name, region in alone.items():
        true_w, row = region["mean_power_w"], looped[name]
        fitted_w, uncertainty_w = row["mean_power_w"], row["uncertainty_j"] / row["time_s"]
        findings.data[name] = {"alone_w": true_w, "fitted_w": fitted_w,
                               "uncertainty_w": uncertainty_w, "calls": row["calls"]}
        findings.expect(row["method"] == "fitted", f"'{name}' is {row['method']}")
        findings.expect(abs(fitted_w - true_w) <= uncertainty_w + DRIFT * true_w,
                        f"'{name}' draws {true_w:.0f} W alone, and is fitted at "
                        f"{fitted_w:.0f} +- {uncertainty_w:.0f} W")
        true_j += true_w * row["time_s"]
        fitted_error_j += abs(fitted_w - true_w) * row["time_s"]
        by_time_error_j += abs(mean_w - true_w) * row["time_s"]
    # Wide enough intervals would hold any power.
    findings.expect(fitted_error_j <= max(by_time_error_j / 2, DRIFT * true_j),
                    "the fit misplaces over half as much as sharing by time")
    findings.answer = (f"the fit misplaces {fitted_error_j / true_j:.1%} of the energy, and "
                       f"sharing by time {by_time_error_j / true_j:.1%}")
