"""How `run --kernels` finds CUPTI, and what it says when there are no kernels."""

import os
import shutil
import subprocess
import unittest

from support import run
from support_cupti import (KERNEL, ONE_KERNEL, PLUG_IN, PROGRAM, STAND_IN, KernelsTestCase, launch,
                           until)
from support_marks import calls

NOWHERE = dict.fromkeys(["ERGTOP_CUPTI", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"],
                        "")


class SearchTest(KernelsTestCase):
    def put(self, path, source=STAND_IN):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(source, self.folder / path)

    def assert_takes(self, path, *script, **settings):
        """An error names the file that was taken."""
        result = self.trace([*script, *ONE_KERNEL], STAND_IN_FAILS="Subscribe 1",
                            **{**NOWHERE, **settings})
        taken = result["losses"][0].partition("If ")[2].partition(" does not")[0]
        self.assertEqual(os.path.realpath(taken), os.path.realpath(path))

    def test_it_is_found_in_each_kind_of_prefix(self):
        places = {"VIRTUAL_ENV": "lib/python3.12/site-packages/nvidia/cuda_cupti/lib",
                  "CONDA_PREFIX": "lib", "CUDA_HOME": "extras/CUPTI/lib64",
                  "CUDA_PATH": "targets/x86_64-linux/lib"}
        for variable, place in places.items():
            self.assert_takes(self.put(f"[{variable}]/{place}/libcupti.so.12"),
                              **{variable: str(self.folder / f"[{variable}]")})

    def test_an_environment_need_not_be_activated(self):
        path = self.put("venv/lib/python3.13/site-packages/nvidia/cu13/lib/libcupti.so.13")
        python = self.folder / "venv/bin/python"
        python.parent.mkdir()
        python.symlink_to(PROGRAM)
        self.assert_takes(path, program=python)

    def test_the_programs_own_comes_first_and_then_that_of_its_runtime(self):
        self.put("other/lib/libcupti.so.13")
        other = {"CONDA_PREFIX": str(self.folder / "other")}
        runtime = self.put("nvidia/cuda_runtime/lib/libcudart.so.12")
        self.assert_takes(self.put("nvidia/cuda_cupti/lib/libcupti.so.12"), f"load {runtime}",
                          **other)
        own = self.put("torch/lib/libcupti-ae79a72e.so.11.8")
        self.assert_takes(own, f"load {runtime}", f"load {own}", **other)

    def test_none_that_is_too_new_for_the_driver_is_called(self):
        paths = [self.put(f"lib/libcupti.so.{version}") for version in (12, 13, 14, "2027.1.0")]
        self.assert_takes(paths[1], CONDA_PREFIX=str(self.folder))
        result = self.trace([f"load {paths[2]}", *ONE_KERNEL], **NOWHERE)
        self.assert_lost(result, "CUDA 13, which is too old for .*libcupti.so.14")

    @unittest.skipIf(os.geteuid(), "needs root, to make another user's file")
    def test_a_strangers_file_is_passed_over_but_not_that_of_the_prefixs_owner(self):
        own, other = (self.put(f"lib/libcupti.so.{version}") for version in (12, 13))
        os.chown(other, 12345, -1)
        self.assert_takes(own, CONDA_PREFIX=str(self.folder))
        os.chown(self.folder / "lib", 12345, -1)
        self.assert_takes(other, f"load {self.put('lib/libcudart.so.13')}")

    def test_the_loaders_path_is_searched(self):
        self.put("lib/libcupti.so.13")
        result = self.trace(ONE_KERNEL, **NOWHERE, LD_LIBRARY_PATH=str(self.folder / "lib"))
        self.assertEqual(calls(result), {"only": 1})


class ReasonTest(KernelsTestCase):
    def assert_reason(self, pattern, script=ONE_KERNEL, **variables):
        result = self.trace(["push r", *script, "pop", "delivered"], **variables)
        self.assertEqual(self.printed.stdout, "0\n")
        self.assertEqual(result.get("regions", []), [])
        self.assert_lost(result, pattern)

    def test_cupti_is_not_found(self):
        # These hide any that the machine has.
        for name in "libcupti.so.13", "libcupti.so.12", "libcupti.so.11":
            (self.folder / name).touch()
        self.assert_reason("libcupti was not found for CUDA 13. Install", **NOWHERE,
                           LD_LIBRARY_PATH=str(self.folder))

    def test_the_named_cupti_is_missing_or_too_old(self):
        self.assert_reason("CUDA 11.6 or later: /none.so: cannot open", ERGTOP_CUPTI="/none.so")
        self.assert_reason("CUDA 11.6 or later: .*cuptiGetResultString", ERGTOP_CUPTI="libm.so.6")

    def test_another_profiler_has_it(self):
        self.assert_reason("another profiler has CUPTI", STAND_IN_FAILS="Subscribe 39")

    def test_it_refuses(self):
        self.assert_reason("gave CUPTI_ERROR_INVALID_PARAMETER", STAND_IN_FAILS="ActivityEnable 1")

    def test_cuda_is_not_started_or_not_used(self):
        self.assert_reason("no process started NVIDIA's CUDA", [])
        self.assert_reason("launch none", ["start", "call 1 cuMemAlloc_v2"])

    def test_the_users_own_tool_stays(self):
        self.printed = run("run", "--kernels", "--demo", "--json", self.json, "printenv",
                           "CUDA_INJECTION64_PATH", env={"CUDA_INJECTION64_PATH": "nsys.so"})
        self.assertEqual(self.printed.stdout, "nsys.so\n")
        self.assert_lost(self.result(), "CUDA_INJECTION64_PATH names another tool")

    def test_a_killed_process_keeps_what_it_gave(self):
        result = self.trace([*ONE_KERNEL, "await 1", *launch(2, "next"), "await 2", "kill"],
                            status=137)
        self.assertEqual(calls(result)["only"], 1)
        self.assert_lost(result, "last kernels of a process that was killed")

    def test_launches_without_records_are_noticed(self):
        result = self.trace([*ONE_KERNEL, until(1500), *launch(2, "old"), "await 2",
                             *launch(3, "old"), "await 3", "call 4 cuLaunchKernel"])
        self.assert_lost(result, "later kernels .* Another profiler")

    def test_records_that_are_dropped_or_have_no_times_are_counted(self):
        result = self.trace([*ONE_KERNEL, f"work {KERNEL} 0 1 -1 0 timeless"])
        self.assertEqual((calls(result), result["region_faults"]), ({"only": 1}, {"lost_sums": 1}))
        result = self.trace(ONE_KERNEL, STAND_IN_FAILS="Buffers 1")
        self.assertEqual(result["region_faults"], {"lost_sums": 1})

    def test_without_the_option_the_plug_in_only_says_so(self):
        printed = run("run", "--demo", PROGRAM, stdin=None, input="\n".join(ONE_KERNEL),
                      env={"CUDA_INJECTION64_PATH": str(PLUG_IN), "ERGTOP_CUPTI": str(STAND_IN)})
        self.assertIn("works only under 'ergtop run --kernels'", printed.stderr)
        self.assertNotIn("CALLS", printed.stderr)

    def test_the_plug_in_exports_only_its_entry_point(self):
        names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", PLUG_IN], text=True)
        self.assertEqual(names, "InitializeInjection\n")
