"""Measures what ergtop costs, and prints each figure beside its target. See docs/performance.md."""
import argparse
import platform
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import bill_cost
import hosts_cost
import measure
import nvml_node
import python_cost
import reading_cost
import region_cost
import run_cost
import serve_cost
import timeline_cost
import view_cost
from rig import CrowdSize, Rig, RigError

STANDARD = CrowdSize()
MORE_PROCESSES = CrowdSize(processes=10 * STANDARD.processes, wakers=10 * STANDARD.wakers)
MORE_CLIENTS = CrowdSize(clients=10 * STANDARD.clients)

LEAST_SAVING = 50
SAVING_GOAL = 100
MOST_RESIDENT_KIB = 3584
# Less than one byte a sample, where the smallest leak loses 32.
MOST_GROWTH_KIB = 64
MOST_SCALING = 10
MOST_SAMPLES_TO_APPEAR = 2
MOST_SECONDS_AFTER_SWAP = 30
MOST_NVML_SAMPLE_MS = 50
MOST_RUN_PERCENT = 0.5
MOST_START_UP_MS = 30
MOST_REPORT_MIB = 256
MOST_NONLINEARITY = 1.25
MOST_KERNEL_RATIO = 1.5
MOST_PYTHON_REGION_US = 3
MOST_FIT_S = 10
LEAST_READ_MB_PER_S = 40
MOST_READ_GROWTH_KIB = 1024
MOST_PAGE_MB = 5
LEAST_TRACE_MB_PER_S = 100
MOST_TRACE_MIB = 512
MOST_REFRESH_MS = 2
MOST_KEY_MS = 50
MOST_VIEW_KIB = 8192
MOST_HOSTS_PERCENT = 5
MOST_REGION_GROWTH_KIB = 1024
LEAST_SCRAPES_PER_S = 1000
MOST_SERVE_KIB = 12 * 1024
# The heap's top moves by a block or two. The smallest leak in each scrape would lose 1,500.
MOST_SERVE_GROWTH_KIB = 128
MOST_BILL_S = 30
MOST_BILL_MIB = 256


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    target: str = ""
    met: bool = True
    is_goal: bool = False  # missing a goal is reported, and is no failure

    def row(self) -> str:
        verdict = "" if not self.target else "met" if self.met else "MISSED"
        return f"{self.title:<52}{self.value:>12}   {self.target:<20}{verdict}".rstrip()


def at_most(title: str, value: float, limit: float, unit: str, decimals: int = 0) -> Figure:
    return Figure(title, f"{value:.{decimals}f} {unit}", f"at most {limit} {unit}", value <= limit)


def cost_figures(cost: measure.Cost) -> Iterator[Figure]:
    saving = cost.sweep_ms / cost.sample_ms
    yield Figure("Bare fstatat sweep, CPU", f"{cost.sweep_ms:.1f} ms")
    yield Figure("ergtop, CPU per sample", f"{cost.sample_ms:.2f} ms")
    yield Figure("  below the sweep by", f"{saving:.1f} x", f"at least {LEAST_SAVING} x",
                 saving >= LEAST_SAVING)
    yield Figure("", "", f"goal {SAVING_GOAL} x", saving >= SAVING_GOAL, is_goal=True)
    yield at_most("Resident memory", cost.resident_kib, MOST_RESIDENT_KIB, "KiB")


def cost_part(rig: Rig) -> Iterator[Figure]:
    yield from cost_figures(measure.measure_cost(rig, STANDARD))


def scaling_part(rig: Rig) -> Iterator[Figure]:
    standard = measure.measure_cost(rig, STANDARD)
    yield from cost_figures(standard)
    for what, size in ("processes", MORE_PROCESSES), ("clients", MORE_CLIENTS):
        cost = measure.measure_cost(rig, size)
        yield Figure(f"Ten times the {what}, CPU per sample", f"{cost.sample_ms:.2f} ms")
        yield at_most("  more than before by", cost.sample_ms / standard.sample_ms, MOST_SCALING,
                      "x", decimals=1)
        yield Figure("  resident memory", f"{cost.resident_kib} KiB")


def delay_part(rig: Rig) -> Iterator[Figure]:
    opening, swapping = measure.measure_delays(rig, STANDARD)
    yield at_most("A process that opens a GPU appears within", opening.samples,
                  MOST_SAMPLES_TO_APPEAR, "samples")
    yield at_most("One that swaps a descriptor, within", swapping.seconds,
                  MOST_SECONDS_AFTER_SWAP, "s", decimals=1)


def memory_part(rig: Rig) -> Iterator[Figure]:
    soak = measure.measure_soak(rig, STANDARD)
    yield at_most(f"Most resident over {measure.SOAK_SAMPLES:,} samples", soak.peak_resident_kib,
                  MOST_RESIDENT_KIB, "KiB")
    yield at_most("  growth of heap and stacks", soak.late_anonymous_kib - soak.early_anonymous_kib,
                  MOST_GROWTH_KIB, "KiB")


def nvml_part(rig: Rig) -> Iterator[Figure]:
    healthy, hung = nvml_node.measure_node(rig.helpers)
    others = nvml_node.GPUS - 1
    answered = min(timing.gpus for timing in hung)
    yield at_most("Eight simulated H100s, median time of a sample",
                  statistics.median(timing.wall_ms for timing in healthy),
                  MOST_NVML_SAMPLE_MS, "ms", decimals=1)
    yield Figure("  the longest", f"{max(timing.wall_ms for timing in healthy):.1f} ms")
    yield Figure("  NVML calls per sample", f"{statistics.mean(t.calls for t in healthy):.0f}")
    yield Figure("  CPU per sample", f"{statistics.mean(t.cpu_ms for t in healthy):.1f} ms")
    yield Figure("With one hung, GPUs in every sample", str(answered), f"all {others}",
                 answered == others)
    yield at_most("  as it hangs, the others are read within", hung[0].last_gpu_ms,
                  MOST_NVML_SAMPLE_MS, "ms", decimals=1)
    yield Figure("  that one line waits for it", f"{hung[0].wall_ms:.0f} ms")
    yield at_most("  median time of the samples after it",
                  statistics.median(timing.wall_ms for timing in hung[1:]),
                  MOST_NVML_SAMPLE_MS, "ms", decimals=1)


def run_figures(rig: Rig, where: str) -> Iterator[Figure]:
    yield at_most(f"run, share of one core {where}", 100 * run_cost.measure_share_of_core(rig),
                  MOST_RUN_PERCENT, "%", decimals=2)
    alone_ms, measured_ms = run_cost.measure_start_up_ms(rig)
    yield at_most(f"  added to a start-up of {alone_ms:.1f} ms", measured_ms - alone_ms,
                  MOST_START_UP_MS, "ms", decimals=1)


def run_part(rig: Rig) -> Iterator[Figure]:
    wake_share = float(subprocess.check_output([rig.helpers / "bench_wake"]))
    yield Figure("a bare wake every 20 ms, share of one core", f"{100 * wake_share:.2f} %")
    yield from run_figures(rig, "with no crowd")
    with rig.crowd(STANDARD):
        yield from run_figures(rig, "in the crowd")


def week_part(rig: Rig) -> Iterator[Figure]:
    first_kib, *later_kib = run_cost.measure_week_kib(rig)
    yield Figure("run, heap after a simulated day", f"{first_kib} KiB")
    yield at_most("  growth over the rest of the week", max(later_kib) - first_kib,
                  MOST_GROWTH_KIB, "KiB")


def report_part(rig: Rig) -> Iterator[Figure]:
    recording = run_cost.record_rank(rig)
    small, large = (run_cost.measure_merge(rig, recording, ranks) for ranks in (100, 1000))
    yield Figure(f"report, 1,000 ranks of {large.mebibytes:.0f} MiB, CPU", f"{large.seconds:.1f} s")
    yield at_most("  time per byte, against that of 100 ranks",
                  large.seconds / large.mebibytes / (small.seconds / small.mebibytes),
                  MOST_NONLINEARITY, "x", decimals=2)
    yield at_most("  most resident", large.peak_mib, MOST_REPORT_MIB, "MiB")


def kokkos_part(rig: Rig) -> Iterator[Figure]:
    for name_count in 5, 200:
        cost = region_cost.measure_kernel(rig, name_count)
        yield Figure(f"A Kokkos kernel, one of {name_count}, adds", f"{cost.added_ns:.1f} ns")
        yield at_most(f"  against two clock reads of {cost.two_reads_ns:.1f} ns",
                      cost.added_ns / cost.two_reads_ns, MOST_KERNEL_RATIO, "x", decimals=2)
    # With fewer names, the thread would still be on its first way round its ring.
    yield at_most("  growth from 10 to 100 million kernels", cost.growth_kib,
                  MOST_GROWTH_KIB, "KiB")


def python_part(rig: Rig) -> Iterator[Figure]:
    for setting, title in python_cost.SETTINGS.items():
        cost = python_cost.measure_region(rig, setting)
        yield at_most(f"A Python region {title}", cost.plain_us, MOST_PYTHON_REGION_US, "us", 2)
        yield at_most("  with work", cost.with_work_us, MOST_PYTHON_REGION_US, "us", 2)
        yield Figure("  against an empty `with`", f"{cost.with_work_us / cost.empty_us:.1f} x")
    yield at_most("Growth of the heap over 600,000 steps with on_region",
                  python_cost.measure_growth_kib(rig), MOST_REGION_GROWTH_KIB, "KiB")


def fit_part(rig: Rig) -> Iterator[Figure]:
    for title, kernels_per_ms, period_ms in (("1 ms", 1, 100), ("1 ms, 20 ms history", 1, 20),
                                             ("50 us", 20, 100)):
        hour, tenth = (region_cost.measure_fit(rig.helpers, seconds, kernels_per_ms, period_ms)
                       for seconds in (region_cost.HOUR_S, region_cost.HOUR_S // 10))
        yield at_most(f"Fit 1 h of 200 kernels of {title}", hour.cpu_s, MOST_FIT_S, "s", decimals=1)
        yield Figure("  energy misplaced", f"{hour.misplaced_ratio:.1%}")
        yield Figure("  resident memory", f"{hour.resident_kib} KiB")
        yield at_most("  more than for six minutes by", hour.resident_kib - tenth.resident_kib,
                      MOST_REGION_GROWTH_KIB, "KiB")


def view_part(rig: Rig) -> Iterator[Figure]:
    for title, keys in ("overview", ""), ("clients", "c"), ("device", "\t"):
        cost = view_cost.measure_refresh(rig, keys)
        yield at_most(f"Live view, 200 clients: a refresh of the {title}", cost.cpu_ms,
                      MOST_REFRESH_MS, "ms", decimals=2)
    yield at_most("  wake-ups of the screen's thread per refresh", cost.wakes, 1, "", decimals=1)
    yield at_most("  resident once the history is full", view_cost.measure_resident_kib(rig),
                  MOST_VIEW_KIB, "KiB")
    yield at_most("Slowest key while a driver hangs", view_cost.measure_key_in_hang_ms(rig),
                  MOST_KEY_MS, "ms", decimals=1)
    yield at_most("Slowest key scrolling 10,000 clients", view_cost.measure_scroll_ms(rig),
                  MOST_KEY_MS, "ms", decimals=1)
    day = view_cost.measure_day(rig)
    yield Figure(f"Replay of a day, {day.size_mib:.0f} MiB: opens in", f"{day.open_ms:.0f} ms")
    yield Figure("  slowest seek", f"{day.seek_ms:.0f} ms")
    yield at_most("  resident", day.resident_kib, MOST_VIEW_KIB, "KiB")


def hosts_part(rig: Rig) -> Iterator[Figure]:
    cost = hosts_cost.measure_hosts(rig)
    yield at_most(f"{hosts_cost.HOST_COUNT} hosts of 8 GPUs: the view's share of a core",
                  cost.view_percent, MOST_HOSTS_PERCENT, "%", decimals=1)
    yield Figure("  that of their ssh clients", f"{cost.ssh_percent:.1f} %")
    yield at_most("  slowest key, while one more hangs", cost.slowest_key_ms, MOST_KEY_MS, "ms",
                  decimals=1)
    yield Figure("  resident", f"{cost.resident_kib} KiB")


def reading_part(rig: Rig) -> Iterator[Figure]:
    small, large = (reading_cost.measure_commands(rig, size_mb) for size_mb in (50, 500))
    for name in small:
        for size_mb, cost in (50, small[name]), (500, large[name]):
            yield Figure(f"{name}, {size_mb} MB, in {cost.peak_kib} KiB",
                         f"{cost.mb_per_s:.0f} MB/s", f"at least {LEAST_READ_MB_PER_S} MB/s",
                         cost.mb_per_s >= LEAST_READ_MB_PER_S)
    growth_kib = large["report"].peak_kib - small["report"].peak_kib
    yield at_most("  growth of report's memory", growth_kib, MOST_READ_GROWTH_KIB, "KiB")
    yield at_most("The page of a day with 8 GPUs", reading_cost.measure_page_mb(rig), MOST_PAGE_MB,
                  "MB", decimals=1)


def timeline_part(rig: Rig) -> Iterator[Figure]:
    python = timeline_cost.measure_python(rig, 200)
    yield Figure(f"json.load of a 200 MB trace, in {python.peak_mib:.0f} MiB",
                 f"{python.mb_per_s:.0f} MB/s")
    for title, has_gpu in ("with kernels", True), ("of the CPU alone", False):
        cost = timeline_cost.measure_report(rig, 1000, has_gpu)
        yield Figure(f"report, a 1 GB trace {title}", f"{cost.mb_per_s:.0f} MB/s",
                     f"at least {LEAST_TRACE_MB_PER_S} MB/s", cost.mb_per_s >= LEAST_TRACE_MB_PER_S)
        yield Figure("  faster than json.load by", f"{cost.mb_per_s / python.mb_per_s:.1f} x")
        yield at_most("  most resident", cost.peak_mib, MOST_TRACE_MIB, "MiB")


def serve_part(rig: Rig) -> Iterator[Figure]:
    load = serve_cost.measure_load(rig)
    yield Figure(f"serve, 8 GPUs and 500 clients: {load.series} series",
                 f"{load.scrape_bytes / 1000:.0f} kB")
    yield Figure(f"  scrapes over {serve_cost.LOAD_S} s", f"{load.scrapes_per_s:.0f} /s",
                 f"at least {LEAST_SCRAPES_PER_S} /s", load.scrapes_per_s >= LEAST_SCRAPES_PER_S)
    yield at_most("  errors", load.errors, 0, "")
    yield at_most("  missed samples", load.missed_samples, 0, "")
    yield at_most("  most resident, with the simulator", load.peak_kib, MOST_SERVE_KIB, "KiB")
    yield at_most("  growth of heap and stacks", load.growth_kib, MOST_SERVE_GROWTH_KIB, "KiB")


def bill_part(rig: Rig) -> Iterator[Figure]:
    month = bill_cost.Fleet(nodes=1000, days=31, step_s=12 * 3600)
    with bill_cost.prometheus(rig, month) as server:
        for by in "user", "job", "node":
            cost = bill_cost.measure_bill(rig, month, server, by)
            yield at_most(f"A month of 1,000 nodes by {by}, {cost.rows:,} rows", cost.wall_s,
                          MOST_BILL_S, "s", decimals=1)
            yield Figure("  CPU time, with Prometheus's", f"{cost.cpu_s:.1f} s")
            yield at_most("  most resident", cost.peak_mib, MOST_BILL_MIB, "MiB")
    dense = bill_cost.Fleet(nodes=1, days=31, step_s=15)
    with bill_cost.prometheus(rig, dense) as server:
        cost = bill_cost.measure_bill(rig, dense, server, "user")
        yield Figure("A month of one node, scraped every 15 s: CPU time", f"{cost.cpu_s:.2f} s")


PARTS: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "cost": cost_part, "scaling": scaling_part, "delay": delay_part, "memory": memory_part,
    "nvml": nvml_part, "run": run_part, "week": week_part, "report": report_part,
    "python": python_part,
    "kokkos": kokkos_part, "fit": fit_part, "view": view_part, "reading": reading_part,
    "timeline": timeline_part, "hosts": hosts_part, "serve": serve_part, "bill": bill_part}
# Scaling includes the cost, which it is measured against.
DEFAULT_PARTS = [part for part in PARTS if part != "cost"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("parts", nargs="*", default=DEFAULT_PARTS,
                        help=f"any of {', '.join(PARTS)}; all of them take about twenty minutes")
    arguments = parser.parse_args()
    for part in set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part '{part}'; the parts are {', '.join(PARTS)}")
    return arguments


def print_figures(rig: Rig, parts: list[str]) -> bool:
    """Gives whether every target was met."""
    print(f"Linux {platform.release()} on {platform.machine()}: {STANDARD.processes:,} processes, "
          f"{STANDARD.wakers} of them waking, {STANDARD.clients} GPU clients\n", flush=True)
    all_met = True
    for part in parts:
        for figure in PARTS[part](rig):
            print(figure.row(), flush=True)
            all_met &= figure.met or figure.is_goal
    return all_met


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="ergtop-") as scratch:
            rig = Rig(arguments.build.resolve(), Path(scratch))
            return 0 if print_figures(rig, arguments.parts) else 1
    except RigError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
