"""The links in compat/, driven as scripts in the wild drive the originals."""

import json
import os
import signal
import subprocess
from pathlib import Path

from support import (CARD, ERGTOP, PATIENCE_S, TestCase, captures, device, parse_json, parse_lines,
                     reads_recordings, run)

LINKS = Path(ERGTOP).parent / "compat"


def start_link(test, tool, *arguments, machine="arc"):
    process = subprocess.Popen([LINKS / tool, *map(str, arguments)], stdout=subprocess.PIPE,
                               stderr=subprocess.DEVNULL, encoding="utf-8",
                               env={**os.environ, "ERGTOP_DEMO": machine})
    test.addCleanup(process.__exit__, None, None, None)
    test.addCleanup(process.kill)
    return process


def count_braces(lines):
    """Gives each object as soon as its braces balance."""
    text, depth = "", 0
    for line in lines:
        depth += line.count("{") - line.count("}")
        text += line if depth or text else ""
        if text and not depth:
            yield json.loads(text.rstrip(",]\n"))
            text = ""


def intel(*arguments, machine="laptop", **options):
    return run("as", "intel_gpu_top", f"--demo={machine}", *arguments, **options)


class IntelTest(TestCase):
    def test_a_script_finds_two_gpus_and_follows_each(self):
        listing = start_link(self, "intel_gpu_top", "-L", machine="laptop").stdout.read()
        filters = [line.split()[2] for line in listing.splitlines() if "8086" in line]
        self.assertEqual(filters, ["pci:vendor=8086,device=9A49,card=0",
                                   "pci:vendor=8086,device=E20B,card=0"])
        for name, is_i915 in zip(filters, [True, False]):
            process = start_link(self, "intel_gpu_top", "-J", "-s50", "-d", name, machine="laptop")
            for sample, _ in zip(count_braces(process.stdout), range(3)):
                self.assertGreater(sample["period"]["duration"], 0)
                self.assertLessEqual({"actual", "requested"}, set(sample["frequency"]))
                self.assertIn("value", sample["rc6"])
                self.assertIn("GPU", sample["power"])
                self.assertGreater(sample["power"]["Package"], 5)
                self.assertEqual(sample["interrupts"]["count"] is not None, is_i915)
                self.assertIn("busy", sample["engines"]["Render/3D"])

    def test_the_figures_are_the_machines_for_any_vendor(self):
        for machine, watts in ("arc", 132.24), ("radeon", 216.64):
            sample = parse_json(intel("-J", "-n2", "-s200", machine=machine).stdout)[1]
            self.assertAlmostEqual(sample["engines"]["Render/3D"]["busy"], 62, delta=2)
            self.assertAlmostEqual(sample["power"]["GPU"], watts, delta=2)
            client = sample["clients"][str(2**32 - 4001)]
            self.assertEqual((client["pid"], client["memory"]["local"]["resident"]),
                             ("4001", str(256 << 20)))
        self.assertIsNone(sample["rc6"]["value"])

    def test_a_name_cannot_upset_the_count_of_braces(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_process(7, b'a"}}{')
        tree.add_client(7)
        text = run("as", "intel_gpu_top", "--root", tree, "-J", "-n2", "-s20").stdout
        names = [client["name"] for each in count_braces(text.splitlines(True))
                 for client in each["clients"].values()]
        self.assertEqual(names, ['a"}}{'] * 2)

    def test_the_json_is_valid_after_any_signal_that_can_be_caught(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
            process = start_link(self, "intel_gpu_top", "-J", "-s", 10)
            start = "".join(process.stdout.readline() for _ in range(4))
            process.send_signal(number)
            self.assertTrue(parse_json(start + process.stdout.read()))

    def test_filters(self):
        for name, is_discrete in [
                ("drm:/dev/dri/card0", False), ("drm:/dev/dri/renderD129", True), ("sriov", False),
                (f"sys:/sys/devices/pci0000:00/{CARD}", True), ("pci:vendor=intel,card=1", True),
                ("pci:device=integrated", False), (f"pci:slot={CARD}", True),
                ("device:driver=xe", True), ("pci:vendor=8086,device=9a49", False)]:
            [sample] = parse_json(intel("-J", "-n1", "-d", name).stdout)
            self.assertEqual("discrete" in sample, is_discrete, name)
        for name, cause in [("pci:card=2", "no GPU matches"), ("pci:device=dg2", "device=dg2"),
                            ("usb:1", "begins with none")]:
            self.assertIn(cause, intel("-J", "-d", name, status=1).stderr)

    def test_the_columns_are_those_of_the_original(self):
        folder = captures("drm", "intel_gpu_top")
        original = (folder / "igpu_l.txt").read_text().splitlines()
        ours = intel("-n1", "-d", "pci:device=integrated").stdout.splitlines()
        self.assertEqual((ours[:2], len(ours[2])), (original[:2], len(original[2])))
        header = intel("-c", "-n1", machine="arc").stdout.splitlines()[0]
        self.assertEqual(header.replace("Power W gpu,Power W pkg,", ""),
                         (folder / "dg2_c.csv").read_text().splitlines()[0])
        self.assertEqual(intel("-L").stdout.splitlines()[1], "└─renderD128            ")

    def test_p_gives_single_engines_and_o_overwrites(self):
        path = self.folder / "out"
        path.write_text("old" * 5000)
        intel("-J", "-p", "-n1", "--force", "-o", path, machine="arc")
        [sample] = parse_json(path.read_text())
        self.assertLessEqual({"Render/3D/0", "Video/1"}, set(sample["engines"]))

    @reads_recordings
    def test_what_it_writes_reads_back_without_losing_the_card_from_the_total(self):
        path = self.folder / "out"
        intel("-J", "-n2", "-s2000", "-o", path, machine="arc")
        line = parse_lines(run("export", path).stdout)[2]
        self.assertAlmostEqual(line["power_w"], 132.24 + 24.4, delta=3)
        self.assertTrue(line["simulated"])


class OldIntelTest(TestCase):
    def old(self, *arguments, version="1.27", status=0):
        done = subprocess.run([LINKS / "intel_gpu_top", *map(str, arguments)], capture_output=True,
                              encoding="ascii", timeout=PATIENCE_S, check=False,
                              env={**os.environ, "ERGTOP_INTEL_GPU_TOP_VERSION": version})
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def test_a_caller_adds_the_brackets_and_finds_single_engines(self):
        for machine in "arc", "radeon":
            text = self.old(f"--demo={machine}", "-J", "-o", "-", "-s", 1, "-n", 3).stdout
            self.assertNotIn("null", text)
            samples = json.loads(f"[{''.join(text.split())}]")
            self.assertGreater(sum(each["period"]["duration"] for each in samples), 100)
            self.assertAlmostEqual(samples[2]["engines"]["Render/3D/0"]["busy"], 62, delta=5)
            [client] = samples[2]["clients"].values()
            busy = client["engine-classes"]["Render/3D"]["busy"]
            self.assertAlmostEqual(float(busy), 62, delta=5)

    def test_the_framing_and_the_keys_are_the_originals(self):
        folder = captures("drm", "intel_gpu_top", "v1.27.1_mocked_counters")
        theirs = (folder / "json_with_client.txt").read_text()
        ours = self.old("--demo=arc", "-J", "-s50", "-n2").stdout
        self.assertEqual(ours.splitlines()[:3], theirs.splitlines()[:3])
        self.assertIn("\n},\n{\n", ours)
        real, sample = (json.loads(f"[{text}]")[-1] for text in (theirs, ours))
        self.assertLessEqual({*real["engines"], "[unknown]/0"}, set(sample["engines"]))
        self.assertEqual(*[set(each["clients"].popitem()[1]) for each in (real, sample)])

    def test_any_name_comes_through_in_ascii(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_process(7, "caméra🎥".encode())
        tree.add_client(7)
        [client] = json.loads(self.old("--root", tree, "-J", "-n1").stdout)["clients"].values()
        self.assertEqual(client["name"], "caméra🎥")

    def test_the_variable_takes_any_version_and_nothing_else(self):
        for version, start in zip(["1.27.1", "1.25", "1.28", "2.2", ""], "{{[[["):
            text = self.old("--demo", "-J", "-n1", version=version).stdout
            self.assertEqual(text.split()[0], start)
        self.assertIn("not 'old'", self.old("-J", version="old", status=2).stderr)

    @reads_recordings
    def test_its_file_can_be_replaced_and_read_back(self):
        path = self.folder / "out"
        for _ in range(2):
            self.old("--demo=arc", "-J", "-s100", "-n2", "-o", path)
        line = parse_lines(run("export", path).stdout)[2]
        self.assertAlmostEqual(device(line, "gpu0")["busy_ratio"], 0.62, delta=0.05)


class MacmonTest(TestCase):
    def test_a_line_has_every_key_of_a_real_one_and_is_written_at_once(self):
        real = json.loads(captures("apple", "pipe-v0.6.jsonl").read_text())
        line = parse_json(start_link(self, "macmon", "pipe").stdout.readline())
        self.assertLessEqual({*real, "cpu_usage_pct"}, set(line))
        for key in "memory", "temp":
            self.assertEqual(line[key].keys(), real[key].keys())

    def test_the_powers_are_apart_and_add_up(self):
        text = run("as", "macmon", "--demo=arc", "-i", 1, "pipe", "-s", 2, "--soc-info").stdout
        line = parse_lines(text)[1]
        self.assertRegex(line["timestamp"], r"\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00\Z")
        for key, watts in {"gpu": 132.24, "cpu": 24.4, "ram": 2.5, "ane": 0, "all": 156.6}.items():
            self.assertAlmostEqual(line[f"{key}_power"], watts, delta=2)
        self.assertIsNone(line["sys_power"])
        mhz, scaled = line["gpu_usage"]
        self.assertAlmostEqual(scaled, 0.62 * mhz / 2400, 1)
        self.assertEqual((line["soc"]["pcpu_cores"], line["soc"]["memory_gb"]), (24, 32))

    @reads_recordings
    def test_the_neural_engine_keeps_its_name_in_a_table(self):
        path = self.folder / "macmon.jsonl"
        path.write_text(run("as", "macmon", "--demo=apple-m4", "-i100", "pipe", "-s2").stdout)
        header = run("export", path, "-f", "csv").stdout.splitlines()[0]
        self.assertIn("npu0.power_w", header)
        self.assertNotIn("npu1", header)


class QmassaTest(TestCase):
    def record(self, *arguments):
        path = self.folder / "q.json"
        path.write_text("old")
        process = start_link(self, "qmassa", "-x", "--force", "-t", path, *arguments)
        self.assertEqual((process.stdout.read(), process.wait(PATIENCE_S)), ("", 0))
        return path

    def test_it_writes_the_shape_of_a_real_recording_with_a_window_of_40(self):
        def shape(value):
            if isinstance(value, dict):
                return {key: shape(each) for key, each in value.items()
                        if key not in ("eng_usage", "eng_names", "clis_stats", "simulated")}
            return shape(value[0]) if isinstance(value, list) else type(value)

        real = parse_lines(captures("drm", "qmassa", "v2.0_xe_idle_reassembled.jsonl").read_text())
        version, arguments, *states = parse_lines(self.record("-n45", "-m5").read_text())
        self.assertEqual((version, arguments.keys()), ("2.1", real[1].keys()))
        self.assertEqual(shape(states[-1]), shape(real[2]))
        self.assertEqual([len(state["timestamps"]) for state in states], [*range(1, 41), *[40] * 5])
        self.assertEqual(len(states[-1]["devs_state"][0]["clis_stats"][0]["cpu_usage"]), 40)

    def test_the_command_lines_of_published_scripts(self):
        for arguments in (["-d", f"{CARD},vendor=8086,card=0", "-g"], ["-wsd", CARD],
                          ["-o", "xe=engines=pmu", "--drv-options=i915=power=msr", "-l", "log"]):
            state = parse_lines(self.record("-n1", "-m5", *arguments).read_text())[2]
            self.assertEqual([each["pci_dev"] for each in state["devs_state"]], [CARD])
        done = run("as", "qmassa", "--demo", "-xn1", "-d", "0000:77:00.0,card=0", status=2)
        self.assertIn("unknown device '0000:77:00.0'", done.stderr)

    def test_g_adds_up_the_clients_of_a_process(self):
        tree, path = self.tree(), self.folder / "q.json"
        tree.add_radeon()
        tree.add_process(7)
        tree.add_client(7)
        tree.add_client(7, fd=4)
        info = tree.root / "proc/7/fdinfo/4"
        info.write_text(info.read_text().replace("id:\t7", "id:\t8"))
        run("as", "qmassa", "--root", tree, "-xg", "-n1", "-m5", "-d", CARD, "-t", path)
        [client] = parse_lines(path.read_text())[2]["devs_state"][0]["clis_stats"]
        self.assertEqual((client["clients"], client["mem_info"][0]["vram_rss"]),
                         ([[128, 7], [128, 8]], 512 << 20))

    @reads_recordings
    def test_it_replays_and_plots_under_the_originals_names(self):
        path = self.record("-n3", "-m100")
        last = parse_lines(run("export", path).stdout)[3]
        self.assertAlmostEqual(device(last)["power_w"], 132, -1)
        self.assertIn("blender", run("as", "qmassa", "replay", "-j", path).stdout)
        run("as", "qmassa", "plot", "-j", path, "-o", self.folder / "p", "-c", "meminfo,freqs")
        self.assertEqual(sorted(each.name for each in self.folder.glob("*.svg")),
                         [f"p-{CARD}-freqs-gt0.svg", f"p-{CARD}-meminfo.svg"])


class RefusalTest(TestCase):
    def test_what_is_not_supported_is_refused_by_name(self):
        for tool, *arguments in [("intel_gpu_top", "-m"), ("macmon", "serve"), ("qmassa", "-z"),
                                 ("macmon", "--port"), ("qmassa", "-c", "power"),
                                 ("intel_gpu_top", "-s", "fast"), ("intel_gpu_top", "-d")]:
            self.assert_complaint(run("as", tool, *arguments, status=2), f"'{arguments[0]}'")
        self.assert_complaint(run("as", "nvtop", status=2), "intel_gpu_top, macmon or qmassa")
        self.assertIn("--ms-interval", run("as", "qmassa", "-h").stdout)
