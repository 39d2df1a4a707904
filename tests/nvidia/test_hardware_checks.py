"""Each check of `make test-hardware` finds the simulator's truth, and fails where it should."""
import unittest
from collections.abc import Callable
from unittest import mock

import run
from findings import Findings
from machine import Sample
from simulated_machine import BRIDGE, PIDS_OF_THE_HOST, SimulatedLoad, SimulatedMachine

CHECKS = {check.name: check for check in run.CHECKS}
PERIOD_S = 0.10115


class CheckCase(unittest.TestCase):
    def setUp(self) -> None:
        self.machine = SimulatedMachine()
        self.nvml = self.machine.nvml

    def perform(self, name: str, status: str = "passed") -> Findings:
        start_s = self.machine.now_s()
        findings = run.perform(CHECKS[name], lambda: self.machine)
        self.assertEqual(findings.status, status, (findings.answer, findings.failures))
        self.assertLess(self.machine.now_s() - start_s, 0.75 * CHECKS[name].limit_s)
        return findings

    def assert_fails(self, name: str, pattern: str) -> None:
        self.assertRegex("\n".join(self.perform(name, "failed").failures), pattern)

    def replace_call(self, name: str, function: Callable[..., int]) -> None:
        find = self.nvml.find
        self.nvml.find = lambda wanted: function if wanted == name else find(wanted)

    def slow_down(self, name: str, duration_s: float) -> None:
        function = self.nvml.find(name)
        self.replace_call(name, lambda *arguments: self.machine.sleep(duration_s)
                          or function(*arguments))


def changed(value: object) -> object:
    if isinstance(value, bool):
        return not value
    return value * 2 + 1e8 if isinstance(value, (int, float)) else value + value[:1]


class FieldsTest(CheckCase):
    def test_every_simulated_board_agrees(self) -> None:
        for name in "nvidia-h100", "nvidia-geforce", "nvidia-l40s", "nvidia-h100-mig":
            with self.subTest(name):
                self.machine = SimulatedMachine(name)
                table = self.perform("fields").data["ergtop_least_most"]["loaded"]
                self.assertGreater(len(table), 40)
                self.assertIn("client.memory_resident_bytes.vram", table)

    def test_a_wrong_value_is_found_in_every_field(self) -> None:
        def spoil(values: Sample) -> None:
            for key, value in values.items():
                if isinstance(value, dict):
                    spoil(value)
                elif key == "clients":
                    list(map(spoil, value))
                elif key not in ("uuid", "pid", "throttle"):
                    values[key] = changed(value)
            values.get("throttle", []).extend(["sw_power_cap"])

        compared = self.perform("fields").data["ergtop_least_most"]["loaded"]
        self.machine.edit_gpu = spoil
        failures = "\n".join(self.perform("fields", "failed").failures)
        unnoticed = [key for key in compared if f"loaded, {key}: " not in failures]
        self.assertEqual([key for key in unnoticed if not key.startswith("throttle.")],
                         ["client.pid", "uuid"])
        self.assertNotIn("throttle.sw_power_cap", unnoticed)

    def test_power_that_is_a_tenth_too_high_is_found(self) -> None:
        self.machine.edit_gpu = lambda gpu: gpu.update(power_w=gpu["power_w"] * 1.1)
        self.assert_fails("fields", r"loaded, power_w: ergtop 56\d")

    def test_a_missing_field_is_found(self) -> None:
        self.machine.edit_gpu = lambda gpu: gpu.pop("temperature_c")
        self.assert_fails("fields", "idle, temperature_c.gpu: ergtop None")

    def test_a_value_that_the_driver_lacks_is_found(self) -> None:
        self.machine.edit_gpu = lambda gpu: gpu.update(fan_ratio={"fan0": 0})
        self.assert_fails("fields", "fan_ratio.fan0: ergtop 0, nvidia-smi None")

    def test_a_new_field_must_be_compared_or_excused(self) -> None:
        self.machine.edit_gpu = lambda gpu: gpu.update(novelty=1)
        self.assert_fails("fields", "novelty: ergtop has it, and nothing to compare")

    def test_a_warning_fails(self) -> None:
        self.machine.edit_gpu = lambda gpu: gpu.update(warnings=["energy_disagreement"])
        self.assert_fails("fields", "warned of energy_disagreement")


class SharesTest(CheckCase):
    def edit_clients(self, edit: Callable[[Sample], object]) -> None:
        self.machine.edit_gpu = lambda gpu: list(map(edit, gpu["clients"]))

    def test_the_shares_are_found(self) -> None:
        data = self.perform("shares").data
        self.assertEqual([process["share"] for process in data["processes"]], [0.6, 0.25])
        for pid, share in zip(data["pids"], data["known_shares"]):
            percents = data["driver_percent_by_pid"][str(pid)]
            self.assertAlmostEqual(sum(percents) / len(percents) / 100, share, delta=0.06)

    def test_an_even_split_fails(self) -> None:
        self.edit_clients(lambda client: client.update(mean_busy_ratio=0.425))
        self.assert_fails("shares", r"60.0% came out as 42.5%.*\n25.0% came out as 42.5%")

    def test_a_wide_uncertainty_is_no_excuse(self) -> None:
        self.edit_clients(lambda client: client.update(mean_busy_uncertainty_ratio=0.2))
        self.assert_fails("shares", "too unsure")

    def test_no_load_fails(self) -> None:
        self.edit_clients(lambda client: client.pop("busy_ratio", None))
        self.assert_fails("shares", "gave no load")

    def test_kernels_of_the_wrong_length_fail(self) -> None:
        with mock.patch.object(SimulatedLoad, "stretch", 1.2):
            self.assert_fails("shares", "the shares are not known")

    def test_in_a_container_memory_tells_the_two_apart(self) -> None:
        BRIDGE.bridge_move_to_container(self.machine.sim, PIDS_OF_THE_HOST)
        self.assertEqual(len(self.perform("shares").data["processes"]), 2)

    def test_under_mig_it_is_skipped(self) -> None:
        self.machine = SimulatedMachine("nvidia-h100-mig")
        self.assertIn("hardware", self.perform("shares", "skipped").answer)


class CommandShareTest(CheckCase):
    def edit_clients(self, edit: Callable[[Sample], object]) -> None:
        self.machine.edit_gpu = lambda gpu: list(map(edit, gpu["clients"]))

    def test_the_share_is_found(self) -> None:
        data = self.perform("command-share").data
        for place in "alone", "in a container":
            self.assertAlmostEqual(data[place]["truth_j"], 8 * 630, delta=100)

    def test_a_share_with_the_idle_draw_fails(self) -> None:
        self.edit_clients(lambda client: client.update(energy_j=client.get("energy_j", 0) + 630))
        self.assert_fails("command-share", r"alone 5\d{3} J .*\nonly holding .*\nin a container")

    def test_no_share_in_a_container_fails(self) -> None:
        self.edit_clients(lambda client: "host_pid" in client and client.pop("energy_j", None))
        self.assert_fails("command-share", "^in a container, the command got no share$")


class SensorsTest(CheckCase):
    def hold_between_updates(self, read: Callable[[], float]) -> Callable[[], float]:
        """A sensor that takes its value half a period after the simulator's own."""
        value = self.nvml.energy_j()
        while self.nvml.energy_j() == value:
            self.machine.sleep(0.001)
        self.machine.sleep(PERIOD_S / 2)
        values = [read()]
        self.machine.every(PERIOD_S, lambda: values.append(read()))
        return lambda: values[-1]

    def test_a_counter_that_loses_nothing_is_immune(self) -> None:
        data = self.perform("counter-retention").data
        self.assertTrue(data["is_immune"])
        for share in data["retained"].values():
            self.assertAlmostEqual(share, 1, delta=0.001)

    def test_erasure_is_measured_and_ergtop_stays_harmless(self) -> None:
        BRIDGE.bridge_erase_on_read(self.machine.sim, 0.01)
        data = self.perform("counter-retention").data
        self.assertFalse(data["is_immune"])
        for name, share in [("counter at 1 Hz", 0.99), ("counter at 10 Hz", 0.9),
                            ("counter at 50 Hz", 0.5), ("instant power at 10 Hz", 0.9),
                            ("power at 50 Hz", 1), ("ergtop at 10 Hz", 0.99)]:
            self.assertAlmostEqual(data["retained"][name], share, delta=0.01, msg=name)

    def test_a_monitor_that_reads_the_counter_at_every_sample_fails(self) -> None:
        BRIDGE.bridge_erase_on_read(self.machine.sim, 0.01)
        self.machine.edit_gpu = lambda gpu: self.nvml.energy_j()
        self.assert_fails("counter-retention", r"ergtop at 10 Hz erases (9|1\d)\.")

    def test_a_continuous_counter_sees_the_duty_where_instant_power_does_not(self) -> None:
        seen = self.perform("counter-blind-spot").data["duty_seen_by_phase"]
        for duty, shares in seen["counter"].items():
            for share in shares:
                self.assertAlmostEqual(share, float(duty), delta=0.01)
        self.assertGreater(max(seen["instant"]["0.25"]) - min(seen["instant"]["0.25"]), 0.6)

    def test_a_counter_that_adds_up_instant_power_fails(self) -> None:
        instants_w: list[float] = []
        self.nvml.energy_j = self.hold_between_updates(
            lambda: instants_w.append(self.nvml.instant_power_w()) or sum(instants_w) * PERIOD_S)
        self.assert_fails("counter-blind-spot", "misses part of each period")

    def test_a_load_that_draws_nothing_gives_no_answer(self) -> None:
        with mock.patch.object(SimulatedLoad, "play"):
            self.assert_fails("counter-blind-spot", "moved power only from 70 W to 70 W")

    def test_late_pulses_give_no_answer(self) -> None:
        def late(load: SimulatedLoad) -> list:
            return [pulse._replace(start_s=pulse.start_s + 0.02) for pulse in load.pulses]
        with mock.patch.object(SimulatedLoad, "finish", late):
            self.assert_fails("counter-blind-spot", "pulses were 20 ms late")

    def test_without_a_counter_its_checks_are_skipped(self) -> None:
        self.replace_call("nvmlDeviceGetTotalEnergyConsumption", lambda *_: 3)
        for name in "counter-retention", "counter-blind-spot", "update-phase":
            self.assertIn("hardware", self.perform(name, "skipped").answer)

    def test_the_history_is_fine_and_power_usage_slow(self) -> None:
        data = self.perform("power-history").data
        self.assertAlmostEqual(data["spacing_ms"], 20, delta=0.1)
        self.assertAlmostEqual(data["history"]["rise_s"]["0.9"], 0.02, delta=0.02)
        self.assertAlmostEqual(data["power_usage"]["rise_s"]["0.5"], 0.55, delta=0.07)

    def test_a_late_or_low_history_fails(self) -> None:
        read = self.nvml.power_history
        self.nvml.power_history = lambda: {time_us + 400_000: watts * 0.9
                                           for time_us, watts in read().items()}
        self.assert_fails("power-history", r"is 0.4\d s late\n.* has 630 W, PowerUsage 700")

    def test_sensors_that_update_together(self) -> None:
        data = self.perform("update-phase").data
        self.assertTrue(data["is_together"])
        self.assertAlmostEqual(data["counter_period_ms"], PERIOD_S * 1e3, delta=0.1)

    def test_sensors_that_update_apart(self) -> None:
        self.nvml.power_w = self.hold_between_updates(self.nvml.power_w)
        self.assertRegex(self.perform("update-phase").answer, r"^no: (4[6-9]|5[0-4]) ms apart")

    def test_slow_reads_cannot_tell_the_phase(self) -> None:
        self.slow_down("nvmlDeviceGetTotalEnergyConsumption", 0.03)
        self.assert_fails("update-phase", "takes 30 ms, too long to tell")

    def test_a_counter_that_stands_still_fails(self) -> None:
        self.nvml.energy_j = lambda: 5
        self.assert_fails("update-phase", "changed only 0 times")


class CostsTest(CheckCase):
    def test_every_call_is_timed_with_valid_arguments(self) -> None:
        self.slow_down("nvmlDeviceGetPcieThroughput", 0.021)
        self.slow_down("nvmlGpmSampleGet", 0.004)
        findings = self.perform("call-latency")
        calls = findings.data["result_median_ms_most_ms"]
        self.assertGreater(len(calls), 55)
        self.assertIn("the slowest: nvmlGpmSampleGet 4.0 ms", findings.answer)
        # Success, not supported, nothing found and no event.
        self.assertEqual([name for name in calls if calls[name][0] not in (0, 3, 6, 10)], [])

    def test_a_call_that_blocks_fails(self) -> None:
        self.slow_down("nvmlDeviceGetPowerUsage", 0.025)
        self.assert_fails("call-latency", "nvmlDeviceGetPowerUsage blocks for 25 ms")

    def test_a_sample_is_timed_beside_nvidia_smi(self) -> None:
        self.machine.edit_gpu = lambda gpu: self.machine.sleep(0.007)
        self.slow_down("nvmlDeviceGetName", 0.04)
        self.assertRegex(self.perform("sample-time").answer, "^7.0 ms, .* nvidia-smi 40.0 ms")

    def test_a_slow_sample_fails(self) -> None:
        self.machine.edit_gpu = lambda gpu: self.machine.sleep(0.06)
        self.assert_fails("sample-time", "a sample takes 60 ms")


class FitTest(CheckCase):
    def test_a_good_fit_passes(self) -> None:
        self.assertRegex(self.perform("fit").answer, r"misplaces [012]\.\d% .* by time [2-5]\d")

    def test_a_kernel_that_draws_more_alone_fails(self) -> None:
        self.machine.kernels_w["spmv"] = 260
        self.assert_fails("fit", "'spmv' draws 260 W alone")

    def test_a_kernel_that_was_not_separated_fails(self) -> None:
        self.machine.edit_kernel = lambda region: region.update(method="apportioned")
        self.assert_fails("fit", "'gemm' is apportioned")

    def test_one_power_for_all_fails_however_wide_its_interval(self) -> None:
        self.machine.edit_kernel = lambda region: region.update(
            mean_power_w=200, uncertainty_j=region["energy_j"])
        self.assert_fails("fit", "over half as much as sharing by time")

    def test_kernels_of_one_power_prove_nothing(self) -> None:
        self.machine.kernels_w = dict.fromkeys(self.machine.kernels_w, 200)
        self.perform("fit", "skipped")


class KernelsTest(CheckCase):
    def test_the_added_time_is_held_to_its_target(self) -> None:
        self.assertIn("adds 1.0%", self.perform("kernels").answer)
        self.machine.tracing_stretch = 1.03
        self.assert_fails("kernels", "adds 3.0% to the time")

    def test_missing_kernels_and_impossible_times_fail(self) -> None:
        self.machine.traced_result = {"regions": [{"kind": "kernel", "calls": 7, "time_s": 9}],
                                      "losses": ["some"]}
        self.assert_fails("kernels", "lost some\n7 of 40000 .*\n.* 9.000 s of .*\n.* no energy")

    def test_without_cupti_it_skips(self) -> None:
        self.machine.traced_result = {"losses": ["the kernels, as libcupti was not found"]}
        self.perform("kernels", "skipped")
