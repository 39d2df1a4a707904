"""Real timelines, played through the stand-in for CUPTI at their own pace."""

import collections
import gzip
import json
import sqlite3

from support import captures
from support_cupti import KERNEL, KernelsTestCase

Range = collections.namedtuple("Range", "thread start end name")
Launch = collections.namedtuple("Launch", "thread start correlation")
Kernel = collections.namedtuple("Kernel", "start end device correlation name")


def read_kineto(name):
    """Each operator is a range, as under emit_nvtx()."""
    events = json.loads(gzip.decompress(captures("timelines", name).read_bytes()))["traceEvents"]
    ranges, launches, kernels = [], [], []
    origin_us = min(event["ts"] for event in events if event.get("cat") == "kernel")
    for event in (event for event in events if event["ph"] == "X"):
        start = round((event["ts"] - origin_us) * 1000)
        end, facts = start + round(event["dur"] * 1000), event.get("args", {})
        if event["cat"] == "cpu_op":
            ranges.append(Range(event["tid"], start, end, event["name"]))
        elif event["cat"] in ("cuda_runtime", "cuda_driver") and "correlation" in facts:
            launches.append(Launch(event["tid"], start, facts["correlation"]))
        elif event["cat"] == "kernel":
            kernels.append(Kernel(start, end, facts["device"], facts["correlation"], event["name"]))
    return ranges, launches, kernels


def read_nsys(folder):
    """Its two processes are played as one, so their correlations are kept apart."""
    path = folder / "nsys.sqlite"
    path.write_bytes(gzip.decompress(captures("timelines/nsys-h100-2gpu.sqlite.gz").read_bytes()))
    database = sqlite3.connect(path)
    process = "((({} >> 24) % 2) << 19)"
    queries = {
        Range: "globalTid, start, end, coalesce(text, value) FROM NVTX_EVENTS "
               "LEFT JOIN StringIds ON id = textId WHERE eventType = 59 AND end",
        Launch: f"globalTid, start, correlationId + {process.format('globalTid')} "
                "FROM CUPTI_ACTIVITY_KIND_RUNTIME",
        Kernel: f"start, end, deviceId, correlationId + {process.format('globalPid')}, value "
                "FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = mangledName"}
    tables = [[kind(*row) for row in database.execute(f"SELECT {query}")]
              for kind, query in queries.items()]
    database.close()
    return tables


def script_of(ranges, launches, kernels):
    """The host's calls thread by thread, and then the GPU's records."""
    steps = sorted([*((each.thread, each.start, -each.end, i, each)
                      for i, each in enumerate(ranges)),
                    *((each.thread, each.start, 2 ** 63, 0, each) for each in launches)])
    script, around = ["load libstdc++.so.6", "start"], []
    for thread, start, _, _, step in steps:
        while around and (around[-1].thread != thread or around[-1].end < start):
            script.append("pop")
            around.pop()
        if isinstance(step, Range):
            script.append(f"push {step.name}")
            around.append(step)
        else:
            script.append(f"call {step.correlation} cudaLaunchKernel_v7000")
    origin = min(kernel.start for kernel in kernels)
    return [*script, *["pop"] * len(around),
            *(f"work {KERNEL} {each.device} {each.correlation} {each.start - origin} "
              f"{each.end - each.start} {each.name}" for each in kernels),
            f"until {max(kernel.end for kernel in kernels) - origin}"]


class ReplayTest(KernelsTestCase):
    def assert_figures(self, timeline, total, top_kernel, operators):
        """Each figure is milliseconds and a count, from the captures' SOURCES.md."""
        result = self.trace(script_of(*timeline), STAND_IN_GPUS="0000:03:00.0 0000:04:00.0 ")
        rows = [row for row in result["regions"] if row["kind"] == "kernel"]

        def check(expected, is_wanted):
            wanted = list(filter(is_wanted, rows))
            self.assertEqual(sum(row["calls"] for row in wanted), expected[1])
            self.assertAlmostEqual(1e3 * sum(row["time_s"] for row in wanted), expected[0],
                                   delta=0.001 + 0.0005 * len(wanted))

        check(total, lambda row: True)
        check(top_kernel[1:], lambda row: row["name"].startswith(top_kernel[0]))
        for name, expected in operators.items():
            check(expected, lambda row: ["", *row["path"]][-2].partition(",")[0] == name)
        self.assertEqual(result.get("region_faults", {}), {})
        return [row["name"] for row in rows]

    def test_training_with_graphs_on_an_a100(self):
        self.assert_figures(read_kineto("kineto-a100-train-nccl-graphs.json.gz"), (401.445, 6080),
                            ("ncclKernel_SendRecv", 190.345, 80),
                            {"record_param_comms": (160.613, 65), "aten::mul": (11.791, 1215),
                             "CompiledFunctionBackward": (96.977, 85), "": (88.392, 795)})

    def test_a_prefill_on_a_b200(self):
        self.assert_figures(read_kineto("kineto-b200-llm-eager.json.gz"), (10.863, 768),
                            ("bmm_MxE4m3_MxE2m1MxE4m3_Fp32_t128x16x256u2_s3", 3.182, 36),
                            {"vllm::moe_forward": (6.078, 252), "aten::addmm": (0.751, 108),
                             "symm_mem::multimem_all_reduce_": (2.120, 73), "": (0.005, 2)})

    def test_inference_on_two_h100s_with_mangled_names(self):
        names = self.assert_figures(
            read_nsys(self.folder), (44.830, 3442),
            ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8_stage3_warpsize1x4x1_ffma_"
             "aligna4_alignc4_execute_kerne", 31.122, 248),
            {"aten::mm": (19.866, 244), "aten::mul": (0.592, 290), "aten::mean": (0.496, 54),
             "": (21.682, 1810)})
        self.assertEqual([name for name in names if name.startswith("_Z")], [])
