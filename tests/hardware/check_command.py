"""The share that `ergtop run` gives a command, against the board's own readings of power."""
from __future__ import annotations

from statistics import mean

from cuda_load import Pulse
from findings import Findings, Skip
from machine import Machine, Sample

LOAD_S = 8
# A card stays clocked up for a while after work, and a reading is the mean of up to a second.
REST_S = 3
WINDOW_S = 1
POLL_S = 0.1
TARGET = 0.1
HOLDER_TARGET = 0.05


def poll_w(machine: Machine, duration_s: float) -> list[float]:
    return [machine.nvml.power_w() for _ in machine.ticks(POLL_S, machine.now_s() + duration_s)]


def judge_share(result: Sample, truth_j: float, place: str, findings: Findings) -> str:
    share_j, uncertainty_j = result.get("command_energy_j"), result.get("command_uncertainty_j")
    findings.data[place] = {"truth_j": truth_j, "share_j": share_j, "uncertainty_j": uncertainty_j}
    if share_j is None:
        findings.failures.append(f"{place}, the command got no share")
        return f"{place} none"
    outcome = f"{place} {share_j:.0f} J of {truth_j:.0f}"
    findings.expect(abs(share_j - truth_j) <= TARGET * truth_j, outcome)
    return outcome


def measure_alone(machine: Machine, findings: Findings, in_container: bool) -> str:
    machine.sleep(REST_S)
    idle_w = mean(poll_w(machine, WINDOW_S))
    with machine.measured_load(in_container) as (load, result):
        load.play([Pulse(machine.now_s(), LOAD_S)])
        truth_j = (mean(poll_w(machine, LOAD_S + WINDOW_S)) - idle_w) * (LOAD_S + WINDOW_S)
        load.finish()
    return judge_share(result, truth_j, "in a container" if in_container else "alone", findings)


def measure_holder(machine: Machine, findings: Findings) -> str:
    with machine.load() as rival:
        rival.play([Pulse(machine.now_s(), LOAD_S + REST_S)])
        machine.sleep(WINDOW_S + 1)
        with machine.measured_load(in_container=False) as (_, result):
            machine.sleep(REST_S)
        rival.finish()
    share_j, drawn_j = result.get("command_energy_j", 0), result["energy_j"]
    findings.data["holding"] = {"share_j": share_j, "drawn_j": drawn_j}
    outcome = f"only holding beside a rival {share_j:.0f} J of the {drawn_j:.0f} drawn"
    findings.expect(share_j <= HOLDER_TARGET * drawn_j, outcome)
    return outcome


def command_share(machine: Machine, findings: Findings) -> None:
    """Does a command get what it adds to the GPU's draw, and no more?"""
    if machine.nvml.slices():
        raise Skip("on this hardware a slice has no power of its own")
    outcomes = [measure_alone(machine, findings, in_container=False),
                measure_holder(machine, findings)]
    if machine.can_make_container():
        outcomes.append(measure_alone(machine, findings, in_container=True))
    else:
        outcomes.append("no container could be made")
    findings.answer = "; ".join(outcomes)
