"""The Kokkos plug-in under `ergtop run`."""

import os
import subprocess

from support import CARD, captures, run
from support_marks import (ARC_W, BUILD, KOKKOS_PLUG_IN, LOGGING_TOOL, LONG_MS, NVTX_PLUG_IN,
                           ON_CUDA, ON_HIP, MarksTestCase, by_path, calls, kernel)

SECOND_CARD = "0000:0a:00.0"
CAPTURED_CALLS = {
    "solve": 1,
    "solve/Kokkos::View::initialization [a] via memset": 1,
    "solve/Kokkos::View::initialization [b] via memset": 1,
    "solve/fill": 1,
    "solve/main(int, char**)::<lambda(int)>": 1,
    "solve/sum": 1,
    "solve/scan": 1,
    "solve/b <- a": 1,
    "solve/b <- Scalar": 1,
    "solve/b <- Scalar/Kokkos::ViewFill-1D": 1,
    "solve/sec": 1,
}


class CallbackTest(MarksTestCase):
    def test_what_kokkos_4_6_1_sent_is_counted_and_reaches_the_next_tool(self):
        for name in "fenced", "unfenced":
            with self.subTest(name):
                path = captures("hpc/kokkos_callbacks", f"kokkos-4.6.1-serial-{name}.txt")
                script = path.read_text().splitlines()
                result = self.drive(script, start=[], env={"KOKKOS_TOOLS_LIBS": str(LOGGING_TOOL)})
                self.assertEqual(calls(result), CAPTURED_CALLS)
                self.assertEqual(result["region_faults"], {"surplus_ends": 1})
                self.assertEqual(self.printed.stdout.splitlines(),
                                 [script[0].replace("init 0", "init 1"), *script[1:]])

    def test_kinds_calls_and_nesting(self):
        result = self.drive([
            "push solve", *kernel("a") * 3,
            "begin parallel_reduce 'a' dev=1", "end parallel_reduce",
            "begin parallel_scan 's' dev=1", "end parallel_scan", "copy Host:x <- Host:y 8",
            *kernel("a"), "endcopy", "pop", *kernel("a"), "fini"])
        self.assertCountEqual(
            [(each["path"], each["kind"], each.get("calls")) for each in result["regions"]],
            [([], "outside", None), (["solve"], "region", 1), (["solve", "a"], "parallel_for", 3),
             (["solve", "a"], "parallel_reduce", 1), (["solve", "s"], "parallel_scan", 1),
             (["solve", "x <- y"], "deep_copy", 1), (["solve", "x <- y", "a"], "parallel_for", 1),
             (["a"], "parallel_for", 1)])
        self.assert_rows_add_up(result)

    def test_each_thread_has_its_own_stack_and_no_call_is_lost(self):
        result = self.drive(["push main", "threads 8 push work; kernels 50000 2; pop", "pop"])
        self.assertEqual(calls(result),
                         {"main": 1, "work": 8, "work/k0": 200000, "work/k1": 200000})
        self.assertNotIn("region_faults", result)

    def test_c_regions_and_kernels_nest_in_each_other(self):
        result = self.drive(["C begin epoch", "push solve", "C begin inner", *kernel("k"), "C end",
                             "pop", "C end"])
        self.assertIn("epoch/solve/inner/k", calls(result))

    def test_a_section_holds_its_kernels_and_may_outlive_its_region(self):
        result = self.drive(["push a", "mksec s", "start", *kernel("k"), "pop", *kernel("k"),
                             "stop", "start", "threads 1 stop", *kernel("after"), "rmsec"])
        self.assertEqual(calls(result),
                         {"a": 1, "a/s": 1, "a/s/k": 1, "s": 1, "s/k": 1, "after": 1})
        self.assertNotIn("region_faults", result)


class EnergyTest(MarksTestCase):
    def test_a_long_kernel_is_measured_and_a_host_kernel_gets_no_gpu_energy(self):
        result = self.drive(["push solve", *kernel("gpu", LONG_MS, ON_CUDA),
                             *kernel("host", 700), "pop"])
        rows = by_path(result)
        for path in "solve/gpu", "solve":
            self.assertAlmostEqual(rows[path]["energy_by_device_j"][CARD] / rows[path]["time_s"],
                                   ARC_W, delta=3)
        self.assertEqual(rows["solve/gpu"]["method"], "measured")
        self.assertEqual(list(rows["solve/host"]["energy_by_device_j"]), ["cpu0"])
        self.assert_rows_add_up(result)

    def test_what_a_gpu_draws_during_a_bare_host_kernel_is_outside_and_has_no_mean(self):
        outside = by_path(self.drive(kernel("host", 500)))[""]
        self.assertGreater(outside["energy_by_device_j"][CARD], 0.45 * ARC_W)
        self.assertNotIn("mean_power_w", outside)

    def test_tiny_figures_are_not_shown_as_0(self):
        self.drive(["kernels 1 1"])
        self.assertRegex(self.printed.stderr,
                         r" 1 +[\d.]*[1-9][\d.]* u?s +[\d.]*[1-9][\d.]* u?J .*k0")

    def test_with_several_gpus_the_runtime_says_which(self):
        script = [*kernel("zero", 100, ON_HIP), *kernel("one", 100, ON_HIP | 1 << 17)]
        options = "-d", f"{CARD},{SECOND_CARD}"
        runtime = {"KOKKOS_TOOLS_LIBS": str(BUILD / "tests/marks/libstand_in_hip.so")}
        rows = by_path(self.drive(script, *options, machine="desktop", env=runtime))
        self.assertEqual(list(rows["zero"]["energy_by_device_j"]), [SECOND_CARD])
        self.assertEqual(list(rows["one"]["energy_by_device_j"]), [CARD])

        unsure = by_path(self.drive(kernel("zero", 1000, ON_HIP), *options, machine="desktop"))
        self.assertEqual(unsure["zero"]["method"], "apportioned")
        self.assertIn("Which GPU ran the kernels is not known", self.printed.stderr)

    def test_without_a_sensor_regions_have_calls_and_time_and_no_joules(self):
        [region] = self.drive(kernel("k", 50) * 2, machine=None)["regions"]
        self.assertEqual(region["calls"], 2)
        self.assertGreaterEqual(region["time_s"], 0.1)
        self.assertEqual(region.keys(), {"name", "path", "kind", "calls", "time_s", "self_time_s"})

    def count_fences(self, *steps, **settings):
        """Gives how often each step has waited for the GPU. Kokkos's own fences could hang."""
        self.drive(["show fences", *(line for step in steps for line in (step, "say next"))],
                   **settings)
        self.assertNotIn("asked to fence", self.printed.stdout)
        return [text.count("tool fence") for text in self.printed.stdout.split("next")[:-1]]

    def test_it_fences_and_says_so(self):
        steps = ["copy Cuda:a <- Host:b 8", "endcopy", "push r", "pop"]
        for device in ON_CUDA, 1:
            steps += [f"begin parallel_for 'k' dev={device}", "end parallel_for"]
        self.assertEqual(self.count_fences(*steps), [1] * 8)
        self.assertIn("fenced around each kernel", self.printed.stderr)

    def test_nothing_waits_inside_a_host_kernel(self):
        edges = ["start", "stop", "push r", "pop"]
        inside = [*edges, *kernel("nested"), "copy Cuda:a <- Host:b 8", "endcopy"]
        inside += ["threads 1 " + "; ".join(inside), *kernel("launch", 0, ON_CUDA)]
        for fence, at_kernels in ("kernels", 1), ("regions", 0):
            with self.subTest(fence):
                counts = self.count_fences(
                    *kernel("k", 0, ON_CUDA), "mksec s", "begin parallel_for 'host' dev=1", *inside,
                    "end parallel_for", *edges, env={"ERGTOP_KOKKOS_FENCE": fence})
                self.assertEqual(counts[4:], [at_kernels, *[0] * len(inside), at_kernels, *[1] * 4])

    def test_a_gpu_kernel_beside_another_threads_host_kernel_is_fenced(self):
        beside = "threads 1 " + "; ".join(kernel("k", 0, ON_CUDA))
        self.assertEqual(self.count_fences("begin parallel_for 'host' dev=1", beside), [1, 2])

    def test_before_3_5_a_kernel_of_device_0_may_be_the_gpus(self):
        view = "Kokkos::View::initialization [a]"
        runtime = {"KOKKOS_TOOLS_LIBS": str(BUILD / "tests/marks/libstand_in_hip.so")}
        for version, env, on_gpu in [(20200625, runtime, {view, "k"}), (20210225, runtime, {view}),
                                     (20210225, {}, set()), (20210623, runtime, set())]:
            with self.subTest(version=version, env=env):
                rows = by_path(self.drive([*kernel(view, 100, 0), *kernel("k", 100, 0)], env=env,
                                          start=[f"init 0 {version}"]))
                self.assertEqual({name for name in (view, "k")
                                  if CARD in rows[name]["energy_by_device_j"]}, on_gpu)

    def test_fenced_at_regions_only_a_launch_gets_no_gpu_energy(self):
        fence = {"ERGTOP_KOKKOS_FENCE": "regions"}
        rows = by_path(self.drive(["show fences", "push r", *kernel("k", 50, ON_CUDA), "pop"],
                                  env=fence))
        self.assertIn("only at the edges of regions", self.printed.stderr)
        self.assertEqual(self.printed.stdout, "tool fence 0\n" * 2)
        self.assertNotIn(CARD, rows["r/k"]["energy_by_device_j"])
        self.assertIn(CARD, rows["r"]["energy_by_device_j"])

        self.drive(["show fences", *kernel("k")],
                   env={**fence, "KOKKOS_TOOLS_LIBS": str(LOGGING_TOOL)})
        self.assertRegex(self.printed.stdout, "tool fence 0\nbegin .*\ntool fence 0\nend ")


class MisuseTest(MarksTestCase):
    def test_surplus_pops_give_one_warning_and_exit_keeps_its_status(self):
        result = self.drive(["pop", "pop", "end parallel_for", "push open", "exit 3"], status=3)
        self.assertEqual(calls(result), {"open": 1})
        self.assertEqual(result["region_faults"], {"surplus_ends": 3, "never_ended": 1})
        self.assertEqual(self.printed.stderr.count("with no region open"), 1)

    def test_a_killed_program_keeps_its_last_marks(self):
        rows = by_path(self.drive(["push r", "sleep 300", *kernel("k") * 2, "kill"], status=137))
        self.assertEqual((rows["r"]["calls"], rows["r/k"]["calls"]), (1, 2))
        self.assertGreaterEqual(rows["r"]["time_s"], 0.3)

    def test_the_open_region_of_a_killed_child_ends_with_it(self):
        rows = by_path(self.drive(["push parent", "fork push child; kill", "sleep 1500", "pop"]))
        self.assertEqual(rows["child"]["calls"], 1)
        self.assertLess(rows["child"]["time_s"], rows["parent"]["time_s"] - 0.5)

    def test_a_million_names_are_pooled_within_their_parents(self):
        result = self.drive(["push train", "kernels 1000000 1000000", "pop", "push validate",
                             "push new", *kernel("newer", 50), "pop", "pop"], machine=None)
        counts = calls(result)
        self.assertEqual(sum(count for path, count in counts.items() if path.startswith("train/")),
                         1000000)
        self.assertEqual(counts["validate/(too many names)"], 2)
        self.assertEqual(counts["train/(too many names)"] + 2,
                         result["region_faults"]["too_many_names"])
        self.assertGreaterEqual(by_path(result)["validate"]["time_s"], 0.05)
        self.assertEqual(len(counts), 16381 + 3)

    def test_nesting_past_the_limit_unwinds(self):
        result = self.drive(["push r"] * 70 + ["pop"] * 70 + kernel("k"))
        self.assertEqual(result["region_faults"], {"too_deep": 6})
        self.assertEqual(calls(result)["k"], 1)


class EnvironmentTest(MarksTestCase):
    def variables(self, *command, **given):
        self.printed = run("run", "--regions", *command, "env", env=given, cwd=self.folder)
        lines = self.printed.stdout.splitlines()
        found = dict(line.split("=", 1) for line in lines if "=" in line)
        return [found.get(name) for name in
                ("KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY", "NVTX_INJECTION64_PATH")]

    def test_regions_sets_the_variables_and_keeps_the_users(self):
        kokkos, nvtx = os.path.realpath(KOKKOS_PLUG_IN), os.path.realpath(NVTX_PLUG_IN)
        self.assertEqual(self.variables(), [kokkos, kokkos, nvtx])
        self.assertEqual(self.variables(KOKKOS_TOOLS_LIBS=f"a.so;{kokkos};b.so",
                                        NVTX_INJECTION64_PATH="nsys.so"),
                         [f"{kokkos};a.so;b.so"] * 2 + ["nsys.so"])
        self.assertEqual(self.variables(KOKKOS_PROFILE_LIBRARY="a.so")[:2], [f"{kokkos};a.so"] * 2)
        self.assertEqual(self.variables(KOKKOS_PROFILE_LIBRARY="")[:2], [kokkos, None])

    def test_a_script_that_sets_one_variable_leaves_no_other_to_differ_from_it(self):
        kokkos = os.path.realpath(KOKKOS_PLUG_IN)
        scripts = {"new.sh": 'export KOKKOS_TOOLS_LIBS="$KOKKOS_TOOLS_LIBS;a.so"',
                   "old.sh": "export KOKKOS_PROFILE_LIBRARY=a.so", "job": ". ./new.sh",
                   "loop.sh": ": ./loop.sh"}
        for name, text in scripts.items():
            (self.folder / name).write_text(f'{text}\n"$@"\n')
        self.assertEqual(self.variables("sh", "loop.sh")[:2], [kokkos, kokkos])
        self.assertEqual(self.variables("sh", "old.sh")[:2], [None, "a.so"])
        self.assertEqual(self.variables("env", "KOKKOS_TOOLS_LIBS=a.so")[:2], ["a.so", None])
        self.assertIn("keep ours first", self.printed.stderr)
        self.assertEqual(self.variables("sh", "job")[:2], [f"{kokkos};a.so", None])

    def test_the_plug_ins_export_only_their_entry_points(self):
        patterns = {KOKKOS_PLUG_IN: r"kokkosp_\w+", NVTX_PLUG_IN: "InitializeInjectionNvtx2"}
        for path, pattern in patterns.items():
            names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", path], text=True)
            self.assertRegex(names, rf"\A({pattern}\n)+\Z")
