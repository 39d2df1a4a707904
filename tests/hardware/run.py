"""Checks ergtop on a real NVIDIA GPU, and writes a report. See docs/hardware-check.md."""
from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import platform
import re
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

import check_command
import check_costs
import check_fields
import check_fit
import check_kernels
import check_sensors
import check_shares
from findings import Findings, Skip
from machine import Machine, open_nvml

# A minute of the eight is left for building.
TOTAL_LIMIT_S = 480
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Check(NamedTuple):
    name: str
    function: Callable[[Machine, Findings], None]  # its docstring is its question
    limit_s: float


def identify(machine: Machine, findings: Findings) -> None:
    """What is being checked?"""
    nvml = machine.nvml
    findings.data.update(gpu=nvml.text("nvmlDeviceGetName", nvml.device),
                         driver=nvml.text("nvmlSystemGetDriverVersion"),
                         mig_slices=len(nvml.slices()), kernel=platform.release(),
                         processor=platform.machine(), is_root=os.geteuid() == 0)
    findings.answer = "{gpu}, driver {driver}".format(**findings.data)


IDENTIFY = Check("machine", identify, 30)
CHECKS = [
    Check("fields", check_fields.fields, 100),
    Check("sample-time", check_costs.sample_time, 45),
    Check("call-latency", check_costs.call_latency, 45),
    Check("update-phase", check_sensors.update_phase, 30),
    Check("power-history", check_sensors.power_history, 30),
    Check("shares", check_shares.shares, 130),
    Check("command-share", check_command.command_share, 80),
    Check("fit", check_fit.fit, 60),
    Check("kernels", check_kernels.kernels, 60),
    Check("counter-retention", check_sensors.counter_retention, 130),
    Check("counter-blind-spot", check_sensors.counter_blind_spot, 75),
]


def perform(check: Check, open_machine: Callable[[], Machine]) -> Findings:
    findings = Findings()
    try:
        check.function(open_machine(), findings)
    except Skip as reason:
        findings.is_skipped = True
        findings.answer = str(reason)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        findings.failures.append(f"{error} ({type(error).__name__} at "
                                 f"{Path(place.filename).name}:{place.lineno})")
    return findings


def perform_apart(check: Check, open_machine: Callable[[], Machine], limit_s: float) -> Findings:
    """In a process group of its own, so that a crash or a hang in the driver loses one check."""
    if limit_s <= 0:
        return Findings(failures=["no time was left for it"])
    receiver, sender = multiprocessing.Pipe(duplex=False)
    pid = os.fork()
    if not pid:
        try:
            os.setsid()
            sender.send(perform(check, open_machine))
        finally:
            os._exit(0)
    sender.close()
    try:
        if receiver.poll(limit_s):
            return receiver.recv()
        return Findings(failures=[f"it did not end within {limit_s:.0f} s"])
    except EOFError:
        return Findings(failures=[f"it crashed with wait status {os.waitpid(pid, 0)[1]}"])
    finally:
        receiver.close()
        # Not waited for, as a process that is stuck in the driver does not end.
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def format_json(value: Any, indent: str = "") -> str:
    """With a line for each key, and short numbers."""
    if isinstance(value, dict) and value:
        inner = indent + " "
        members = [f"{inner}{json.dumps(key)}: {format_json(item, inner)}"
                   for key, item in value.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(format_json(item, indent) for item in value) + "]"
    if isinstance(value, float):
        value = int(value) if value.is_integer() else round(value, 4)
    return json.dumps(value)


def write_report(path: Path, results: dict[str, Any]) -> None:
    text = format_json({"format": 1, "checks": results})
    path.write_text(re.sub(UUID, "masked", text) + "\n")


def run_checks(checks: list[Check], open_machine: Callable[[], Machine], report: Path,
               total_limit_s: float = TOTAL_LIMIT_S) -> int:
    """Gives the exit status. The report is written anew after each check."""
    end_s = time.monotonic() + total_limit_s
    results = {}
    for check in [IDENTIFY, *checks]:
        start_s = time.monotonic()
        findings = perform_apart(check, open_machine, min(check.limit_s, end_s - start_s))
        if check is IDENTIFY and findings.is_skipped:
            print(f"test-hardware ... skipped '{findings.answer}'")
            return 0
        results[check.name] = {
            "question": check.function.__doc__, "status": findings.status,
            "answer": findings.answer, "failures": findings.failures,
            "took_s": round(time.monotonic() - start_s), **findings.data}
        print(f"{check.name} ... {findings.status}: {check.function.__doc__}",
              *filter(None, [findings.answer, *findings.failures]), sep="\n    ", flush=True)
        write_report(report, results)
    print(f"The report is {report}")
    return int(any(result["failures"] for result in results.values()))


def main() -> int:
    names = [check.name for check in CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("checks", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--gpu", type=int, default=0, help="nvidia-smi's index of the GPU")
    parser.add_argument("--report", type=Path, help="in place of BUILD/hardware-report.json")
    options = parser.parse_intermixed_args()
    for name in set(options.checks) - set(names):
        parser.error(f"unknown check '{name}'; the checks are {', '.join(names)}")
    report = options.report or options.build / "hardware-report.json"
    if not os.access(report.parent, os.W_OK):
        parser.error(f"cannot write the report in {report.parent}")
    # A check has its own session, and is ended on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    return run_checks([check for check in CHECKS if check.name in options.checks],
                      lambda: Machine(options.build.resolve(), open_nvml(options.gpu)), report)


if __name__ == "__main__":
    sys.exit(main())
