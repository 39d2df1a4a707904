"""`run --kernels`, on stand-ins for NVIDIA's driver and CUPTI."""

import unittest

from support import CARD, SANITIZED, parse_json
from support_cupti import (COPY, KERNEL, MEMSET, MS, ONE_KERNEL, PEER_COPY, KernelsTestCase, launch,
                           until)
from support_marks import by_path, calls


class PathTest(KernelsTestCase):
    def test_kernels_stand_under_the_ranges_that_launched_them_and_have_the_gpus_times(self):
        result = self.trace([
            "push step", "start", "push aten::mm, seq = 1", *launch(1, "gemm", 20, 5), "pop",
            "push aten::view", "pop", "begin mine", *launch(2, "gemm", 25, 0.25), "end",
            "push aten::mm, seq = 2", *launch(3, "gemm", 30, 2, call="cuLaunchKernelEx"), "pop",
            "pop", *launch(4, "last", 32, 3, call="__cudaLaunchKernel_v13000"),
            "push waiting", until(35), "pop"])
        self.assertEqual(
            {path: (row["kind"], row["calls"], row["time_s"])
             for path, row in by_path(result).items() if path},
            {"step": ("annotation", 1, 0.00725), "step/aten::mm": ("annotation", 2, 0.007),
             "step/aten::mm/gemm": ("kernel", 2, 0.007), "step/mine": ("annotation", 1, 0.00025),
             "step/mine/gemm": ("kernel", 1, 0.00025), "last": ("kernel", 1, 0.003)})
        self.assertNotIn("host_times", result.get("region_timing", []))
        self.assert_nothing_lost(result)

    def test_a_graphs_kernels_share_its_launch_and_copies_have_names(self):
        result = self.trace([
            "start", "push r", "call 7 cudaGraphLaunch_v10000",
            *(f"work {KERNEL} 0 7 {i * 1000} 900 node" for i in range(50)),
            *launch(8, 1, kind=COPY, call="cudaMemcpyAsync_v3020"),
            *launch(9, 200, kind=COPY, call="cudaMemcpyAsync_v3020"),
            *launch(10, 1, kind=MEMSET, call="cudaMemsetAsync_v3020"),
            *launch(11, 0, kind=PEER_COPY, call="cuMemcpyPeerAsync"), "pop", until(1)])
        self.assertEqual(calls(result), {"r": 1, "r/node": 50, "r/Memcpy HtoD": 1, "r/Memcpy": 1,
                                         "r/Memset": 1, "r/Memcpy PtoP": 1})
        self.assertEqual(by_path(result)["r/Memset"]["kind"], "copy")
        self.assertAlmostEqual(by_path(result)["r/node"]["time_s"], 45e-6)

    def test_a_launch_that_is_forgotten_or_was_not_seen_gets_no_other_ones_range(self):
        result = self.trace(["start", "push old", "call 5 cuLaunchKernel", "pop", "push new",
                             *launch(5 + 2 ** 20, "a"), f"work {KERNEL} 0 5 0 1000 b",
                             f"work {KERNEL} 0 6 0 1000 c", "pop", until(1)])
        self.assertEqual(calls(result), {"new": 1, "new/a": 1, "b": 1, "c": 1})

    def test_names_are_demangled_before_they_are_cut(self):
        long = "_Z4gemmI" + "N2at4HalfE" + "S1_" * 149 + "EvPf"
        result = self.trace(["load libstdc++.so.6", "start", *launch(1, "_ZN2at3addIfEEvPT_"),
                             *launch(2, "_Zebra"), *launch(3, long), until(1)])
        self.assertCountEqual(calls(result), ["void at::add<float>(float*)", "_Zebra",
                                              ("void gemm<" + "at::Half, " * 150)[:1024]])

    def test_overlapping_kernels_are_all_in_the_trace_and_none_cross(self):
        path = self.folder / "trace.json"
        work = [line for i in range(30) for line in launch(i + 1, "k", i, 2.5)]
        result = self.trace(["start", *work, until(35)], "--trace", path)
        slices = sorted((each["tid"], each["ts"], each["dur"]) for each in
                        parse_json(path.read_text())["traceEvents"] if each["ph"] == "X")
        self.assertEqual([length for _, _, length in slices], [2500] * 30)
        for (track, start, length), (next_track, next_start, _) in zip(slices, slices[1:]):
            self.assertTrue(track != next_track or start + length <= next_start)
        self.assertEqual(by_path(result)["k"]["time_s"], 0.075)


class EnergyTest(KernelsTestCase):
    def test_each_kernel_gets_the_gpu_that_cuda_names(self):
        first, second = "0000:4c:00.0", "0000:2a:00.0"
        result = self.trace(["start", *launch(1, "a", 0, 300), *launch(2, "b", 0, 300, device=1),
                             until(300)], "-d", f"{first},{second}", machine="nvidia-node",
                            STAND_IN_GPUS=f"{first} {second} ".upper())
        self.assertEqual({name: list(by_path(result)[name]["energy_by_device_j"]) for name in "ab"},
                         {"a": [first], "b": [second]})
        self.assert_rows_add_up(result)

    def test_kernels_that_run_long_after_their_launch_get_their_own_joules(self):
        recording, launches = self.folder / "run.jsonl", self.folder / "launches"
        launches.touch()
        result = self.trace(["start", f"schedule {8000 * MS}"], "-d", CARD, "--record", recording,
                            machine="kernels", ERGTOP_DEMO_LAUNCHES=str(launches))
        true_j = {name: float(joules) for name, joules in
                  map(str.split, self.printed.stdout.splitlines())}
        rows = {row["name"]: row for row in result["regions"]}
        self.assertAlmostEqual(380 * rows["gemm"]["time_s"], true_j["gemm"], delta=0.01)
        self.assertAlmostEqual(rows["hot"]["energy_j"],
                               rows["gemm"]["energy_j"] + rows["fft"]["energy_j"], delta=0.01)
        error_j = sum(abs(rows[name]["energy_j"] - true_j[name]) for name in true_j)
        self.assertLess(error_j / sum(true_j.values()), 0.06)
        self.assertAlmostEqual(rows["hot"]["energy_j"], true_j["gemm"] + true_j["fft"],
                               delta=rows["hot"]["uncertainty_j"])
        self.assert_nothing_lost(result)
        self.assertEqual(calls(self.report(recording)), calls(result))


class DeliveryTest(KernelsTestCase):
    def test_a_gpu_that_is_never_idle_still_gives_its_kernels(self):
        done = [line for i in range(4) for line in launch(i + 1, "done")]
        result = self.trace(["start", *done, *launch(9, "endless", 1, 10 ** 6), "await 4"])
        self.assertEqual(calls(result), {"done": 4})
        self.assertEqual(result["region_faults"], {"lost_sums": 1})

    def test_records_are_saved_from_a_reset(self):
        self.trace([*ONE_KERNEL, "call 2 cudaDeviceReset_v3020", "delivered"])
        self.assertEqual(self.printed.stdout, "1\n")

    def test_the_child_of_a_fork_gives_no_kernel_again(self):
        result = self.trace([*ONE_KERNEL, "fork"])
        self.assertEqual(calls(result), {"only": 1})
        self.assert_nothing_lost(result)

    @unittest.skipIf(SANITIZED, "a sanitizer holds freed memory back")
    def test_memory_stays_flat_once_the_table_of_launches_is_full(self):
        burst = 100_000
        bursts = [[f"many {burst}", f"await {i * burst}", "memory"] for i in range(1, 25)]
        result = self.trace(["start", *sum(bursts, [])])
        peaks_kib = [int(line) for line in self.printed.stdout.split()]
        self.assertEqual(calls(result)["many/even"], len(bursts) * burst / 2)
        self.assert_nothing_lost(result)
        # Buffers for two bursts, the table and the rings. Keeping every record would take 500 MiB.
        self.assertLess(peaks_kib[-1], 100 * 1024)
