"""The Variorum source, on a stand-in for the library."""

import json
import os
import subprocess
from pathlib import Path

from support import device, parse_json, run, samples, wait_for
from support_run import RunTestCase

SOURCE = Path(__file__).with_name("stand_in_variorum.c")
RELEASES = {
    "0.8": ["-DPOWER_FUNCTION=variorum_get_power_json"],
    "0.8 for Intel": ["-DPOWER_FUNCTION=variorum_get_power_json", "-DFOR_INTEL"],
    "0.7": ["-DPOWER_FUNCTION=variorum_get_node_power_json"],
    "0.5": ["-DPOWER_FUNCTION=variorum_get_node_power_json", "-DBEFORE_0_6"],
}


def reply_of_0_8(node_w=900.0, gpus_w=(200.0, 250.0), memory_w=20.0):
    gpus = {f"GPU_{number}": watts for number, watts in enumerate(gpus_w)}
    return {"node7": {"timestamp": 1700000000000000, "num_gpus_per_socket": len(gpus),
                      "power_node_watts": node_w,
                      "socket_0": {"power_cpu_watts": 100.0, "power_mem_watts": memory_w,
                                   "power_gpu_watts": gpus}}}


class VariorumTest(RunTestCase):
    def install(self, reply, release="0.8"):
        subprocess.run([os.environ.get("ERGTOP_CC", "cc"), "-shared", "-fPIC", *RELEASES[release],
                        SOURCE, "-o", self.folder / "libvariorum.so"], check=True)
        os.environ.update(LD_LIBRARY_PATH=str(self.folder), STAND_IN_REPLY=str(self.folder / "r"))
        self.reply(reply)

    def reply(self, reply):
        draft = self.folder / "draft"
        draft.write_text(reply if isinstance(reply, str) else json.dumps(reply, indent=4))
        draft.replace(self.folder / "r")

    def sample(self):
        return samples("--source", "variorum", interval="300ms", count=2)[-1]

    def powers(self):
        sample = self.sample()
        return sample["power_w"], {each["id"]: each.get("power_w") for each in sample["devices"]}

    def test_0_8_gives_each_part_once_and_the_node_beside_them(self):
        self.install(reply_of_0_8())
        self.assertEqual(self.powers(), (570, {
            "system": 900, "cpu0": 120, "variorum/gpu0": 200, "variorum/gpu1": 250}))

    def test_0_7_gives_the_gpus_of_a_socket_together(self):
        self.install({"host": "node7", "timestamp": 1, "power_node_watts": 800.0,
                      "power_cpu_watts_socket_0": 90.0, "power_mem_watts_socket_0": 10.0,
                      "power_gpu_watts_socket_0": 300.0, "power_cpu_watts_socket_1": 70.0,
                      "power_mem_watts_socket_1": -1.0, "power_gpu_watts_socket_1": -1.0}, "0.7")
        self.assertEqual(self.powers(), (470, {
            "system": 800, "cpu0": 100, "cpu1": 70, "variorum/socket0-gpus": 300}))

    def test_a_gpu_that_reads_0_or_repeats_its_neighbour_is_unknown(self):
        self.install(reply_of_0_8(gpus_w=(200.0, 200.0, 0.0)))
        sample = self.sample()
        self.assertEqual(sample["power_w"], 320)
        self.assertEqual(sample["unmeasured"], ["variorum/gpu1", "variorum/gpu2"])

    def test_the_environment_can_choose_it_and_run_integrates_it(self):
        self.install(reply_of_0_8())
        self.measure("sleep", 0.5, env={"ERGTOP_SOURCES": "variorum"})
        result = self.result()
        self.assertAlmostEqual(result["energy_j"] / result["duration_s"], 570, delta=0.1)
        self.assertEqual(device(result, "cpu0")["energy_method"], "integrated")

    def test_intels_means_are_not_blended_with_the_interval_before(self):
        self.install(reply_of_0_8(), "0.8 for Intel")
        process = self.start("pipe", "--source", "variorum", "-i", "100ms")

        def watts_on_the_way_to(memory_w):
            self.reply(reply_of_0_8(memory_w=memory_w))
            seen_w = []
            while 100 + memory_w not in seen_w:
                seen_w.append(device(parse_json(process.stdout.readline()), "cpu0").get("power_w"))
            return set(seen_w)

        watts_on_the_way_to(20.0)
        # On a busy machine an interval may hold two replies, and then a blend is right.
        steps = [watts_on_the_way_to(memory_w) for memory_w in (60.0, 20.0) * 2]
        self.assertTrue(any(step <= {120, 160} for step in steps), steps)

    def test_it_is_not_loaded_unasked(self):
        self.install(reply_of_0_8())
        self.assertNotIn("variorum", run("pipe", "-n", 1, "-i", "200ms").stdout)

    def test_each_way_of_failing_is_named_and_costs_only_the_figures(self):
        for reply, words in {"exit": "called exit(-1): the library's own words",
                             "crash": "crashed (Aborted)",
                             "hang": "has not answered in time",
                             "fail": "could not read power",
                             '{"node7": [': "not in the form of 0.6 to 0.8"}.items():
            with self.subTest(reply):
                self.install(reply)
                report = run("doctor", "--source", "variorum", "-i", "20ms", status=None).stdout
                self.assertIn(words, " ".join(report.split()))

    def test_a_run_says_when_it_gave_nothing(self):
        self.install("fail")
        self.assertIn("could not read power", self.measure("--source", "default,variorum", "true"))
        self.assertRegex(" ".join(self.result()["losses"]), "devices.* as Variorum could not")
        self.reply(reply_of_0_8())
        self.measure("--source", "default,variorum", "true")
        self.assertNotIn("losses", self.result())

    def test_a_release_before_0_6_is_never_called(self):
        self.install("crash", "0.5")
        report = run("doctor", "--source", "variorum", "-i", "20ms", status=None).stdout
        self.assertIn("not a release from 0.6 on", " ".join(report.split()))

    def test_a_failed_read_is_unknown_and_the_next_good_one_counts_again(self):
        self.install(reply_of_0_8())
        process = self.start("pipe", "--source", "variorum", "-i", "100ms")

        def next_cpu():
            return device(parse_json(process.stdout.readline()), "cpu0")

        wait_for(lambda: "power_w" in next_cpu(), "power")
        self.reply("fail")
        wait_for(lambda: next_cpu().get("power_w") != 120, "the failure")
        self.assertNotIn("power_w", next_cpu())
        self.reply(reply_of_0_8())
        wait_for(lambda: next_cpu().get("power_w") == 120, "the recovery")
        cpu = next_cpu()
        self.assertGreater(cpu.get("bridged_energy_j", cpu.get("unmeasured_s")), 0)
