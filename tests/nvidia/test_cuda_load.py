"""The hardware check's load against NVIDIA's own cuda.h and assembler."""
import ctypes
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import c_header
import check_kernels
import cuda_load
import toolkit
from cuda_load import Pulse
from findings import Findings
from machine import Machine

POINTER_CLASS = "__builtin_classify_type((void *)0)"


def mismatches(prototypes: dict[str, list]) -> list[str]:
    include = f'#include "{toolkit.find("include/cuda.h", "cuda-cudart-dev")}"\n'
    real = c_header.prototypes(c_header.preprocess(include), "cu")
    claims = []
    for name, parameters in prototypes.items():
        claims.append((name, f"{len(parameters)} == {len(real[name].parameters)}"))
        for ours, theirs in zip(parameters, real[name].parameters):
            is_pointer = ours._type_ in ("P", "z") or not isinstance(ours._type_, str)
            relation = "==" if is_pointer else "!="
            claims += [(name, f"sizeof({theirs}) == {ctypes.sizeof(ours)}"),
                       (name, f"__builtin_classify_type(({theirs})0) {relation} {POINTER_CLASS}")]
            if not isinstance(ours._type_, str):
                claims.append((name, f"sizeof(*({theirs})0) == {ctypes.sizeof(ours._type_)}"))
    return c_header.false_claims(include, claims)


class DeclarationTest(unittest.TestCase):
    def test_every_prototype_matches(self) -> None:
        self.assertEqual(mismatches(cuda_load.PROTOTYPES), [])

    def test_a_wrong_prototype_is_found(self) -> None:
        wrong = {"cuInit": [], "cuCtxSetCurrent": [ctypes.c_uint64],
                 "cuMemAlloc_v2": [ctypes.POINTER(ctypes.c_uint), ctypes.c_size_t]}
        self.assertEqual(mismatches(wrong), sorted(wrong))

    def test_the_kernel_assembles_from_turing_to_blackwell(self) -> None:
        ptxas = toolkit.find("bin/ptxas", "cuda-nvcc-tools")
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "spin.ptx").write_text(cuda_load.PTX)
            for architecture in 75, 80, 89, 90, 100, 120:
                result = subprocess.run([ptxas, "--warning-as-error", f"-arch=sm_{architecture}",
                                         "spin.ptx"], cwd=folder, capture_output=True, text=True)
                self.assertEqual((result.returncode, result.stderr), (0, ""))


class ProcessTest(unittest.TestCase):
    def setUp(self) -> None:
        include = toolkit.find("include/cuda.h", "cuda-cudart-dev").parent
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        subprocess.run([c_header.COMPILER, "-shared", "-fPIC", "-isystem", include, "-o",
                        f"{folder.name}/libcuda.so.1", "-Wl,-soname,libcuda.so.1",
                        "stand_in_cuda.c", "../cupti/stand_in_driver.c", "-ldl"],
                       cwd=Path(__file__).parent, check=True)
        environment = mock.patch.dict(os.environ, LD_LIBRARY_PATH=folder.name, STAND_IN_GPU="GPU-")
        environment.start()
        self.addCleanup(environment.stop)
        self.gpu = mock.Mock(slices=lambda: [], text=lambda *_: "GPU-5ee0")

    def test_pulses_are_played_in_turn_and_never_above_their_share(self) -> None:
        with Machine(Path(), self.gpu).load() as load:
            start_s = time.monotonic() + 0.1
            pulses = [Pulse(start_s, 0.1), Pulse(start_s + 0.2, 0.4, 0.25, uploads=True)]
            load.play(pulses)
            played = load.finish()
        self.assertGreaterEqual(load.stretch, 1)
        self.assertEqual(len(played), 2)
        for asked, real in zip(pulses, played):
            self.assertGreaterEqual(real.start_s, asked.start_s)
            self.assertGreaterEqual(real.duration_s, asked.duration_s - 1e-6)
            self.assertTrue(0 < real.share <= asked.share + 0.01, real)

    def test_a_load_ends_with_its_check(self) -> None:
        with Machine(Path(), self.gpu).load() as load:
            load.play([Pulse(0, 1000)])
        self.assertEqual(load.child.process.returncode, 0)

    def test_a_refusal_of_the_driver_is_named(self) -> None:
        os.environ["STAND_IN_GPU"] = "MIG-"
        with self.assertRaisesRegex(ChildProcessError, "cuInit gave 100 CUDA_ERROR_NO_DEVICE"):
            with Machine(Path(), self.gpu).load():
                pass

    @unittest.skipIf(os.environ.get("ERGTOP_SANITIZE"), "Python cannot load a sanitizer's code")
    def test_the_marked_load_runs_under_ergtop(self) -> None:
        self.gpu.uuid = lambda: "0"
        machine = Machine(Path(os.environ["ERGTOP"]).parent, self.gpu)
        alone, looped = ({region["name"]: region["calls"] for region in
                          machine.run_marked(*times, "--demo=nvidia-h100")["regions"]
                          if region["path"]}
                         for times in ((0.1, 0), (0, 0.5)))
        self.assertEqual(alone, {"all": 1, "half": 1, "few": 1})
        self.assertEqual(looped, dict.fromkeys(alone, looped["all"]))
        self.assertGreater(looped["all"], 1)
        os.environ["STAND_IN_GPU"] = "MIG-"
        with self.assertRaisesRegex(ChildProcessError, "CUDA_ERROR_NO_DEVICE|status 1"):
            machine.run_marked(0, 1, "--demo=nvidia-h100")

    @unittest.skipIf(os.environ.get("ERGTOP_SANITIZE"), "Python cannot load a sanitizer's code")
    def test_every_kernel_of_the_short_load_reaches_ergtop(self) -> None:
        build, findings = Path(os.environ["ERGTOP"]).parent, Findings()
        self.gpu.uuid = lambda: "0"
        os.environ["ERGTOP_CUPTI"] = str(build / "tests/cupti/libstand_in_cupti.so")
        machine = Machine(build, self.gpu)
        self.assertGreater(machine.time_kernels(11, 0.001), 0.01)
        took_s, result = machine.trace_kernels(check_kernels.COUNT, check_kernels.KERNEL_S,
                                               "--demo=arc")
        check_kernels.check_result(result, took_s, findings)
        self.assertEqual(findings.failures, [])
