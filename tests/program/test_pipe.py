"""The lines of `pipe` and `--record`: their form, their schedule, and how they end."""

import os
import runpy
import signal
import socket
import time
from datetime import datetime, timezone

from support import (CARD, FIXTURES, MIB, PATIENCE_S, PROJECT, TestCase, device, disk_of,
                     parse_json, parse_lines, read_lines, run, samples, wait_for)

METRICS = {metric.key: metric for metric in
           runpy.run_path(str(PROJECT / "scripts" / "metrics_page.py"))["read_metrics"]()}


def shapes(value, path=""):
    """Every path into a JSON value, with the type that is found there."""
    found = {(path, type(value).__name__)}
    members = (value.items() if isinstance(value, dict)
               else [("[]", each) for each in value] if isinstance(value, list) else [])
    return found.union(*(shapes(member, f"{path}/{key}") for key, member in members))


class FormTest(TestCase):
    def assert_has(self, values, **expected):
        self.assertEqual({key: values.get(key) for key in expected}, expected)

    def assert_follows_table(self, values, scope, *others):
        for key in values.keys() - set(others):
            metric = METRICS[key]
            self.assertIn(scope, metric.scopes, key)
            types = {"TEXT": [str], "LIST": [list], "FLAG": [bool]}.get(metric.unit, [int, float])
            for value in values[key].values() if metric.is_per_name else [values[key]]:
                self.assertIn(type(value), types, key)
                self.assertTrue(metric.unit != "RATIO" or 0 <= value <= 1, key)

    def test_a_line_has_the_promised_keys_and_units(self):
        [sample] = samples("--demo=arc", "--command-lines", interval="1s")
        self.assertEqual(list(sample)[:2], ["format", "type"])
        self.assert_has(sample, format=1, type="sample", host="simulated", simulated=True,
                        unmeasured=[], elapsed_s=sample["interval_s"])
        self.assertGreaterEqual(sample["interval_s"], 1)
        gpu, cpu, system = sample["devices"]
        self.assert_has(gpu, id=CARD, kind="gpu", name="Intel Arc A770", driver="i915",
                        state="active", throttle=[], energy_method="counter", in_total=True)
        self.assertEqual(gpu["memory_total_bytes"]["vram"], 16384 * MIB)
        self.assertAlmostEqual(gpu["frequency_hz"]["gt0"], 2.1e9, delta=0.1e9)
        self.assertEqual(gpu["domain_power_w"], {"card": gpu["power_w"]})
        self.assertEqual(gpu["busy_ratio"], gpu["engine_busy_ratio"]["render"])
        self.assertEqual([*gpu["temperature_c"], *gpu["fan_rpm"]], ["temp1", "fan1"])
        [client] = gpu["clients"]
        self.assert_has(client, name="blender", command_line="blender -b scene.blend",
                        user="render", client_id=1,
                        memory_resident_bytes={"vram": 256 * MIB, "system": 8 * MIB})
        self.assertGreater(client["cpu_ratio"], 1)
        self.assert_has(cpu, id="cpu0", kind="cpu", in_total=True)
        self.assert_has(system, id="system", kind="system", in_total=False)
        for key in ("power_w", "energy_j"):
            self.assertAlmostEqual(sample[key], gpu[key] + cpu[key], delta=0.002)

    def test_every_value_is_of_the_type_in_the_metric_table(self):
        for machine in ("desktop", "laptop", "nvidia-h100"):
            for sample in samples(f"--demo={machine}", "-a", count=2, interval="120ms"):
                self.assert_follows_table(sample, "SAMPLE", "format", "type", "devices")
                for each in sample["devices"]:
                    self.assert_follows_table(each, "DEVICE", "clients", "corrections")
                    for client in each["clients"] + each.get("corrections", []):
                        self.assert_follows_table(client, "CLIENT")

    def test_every_key_of_format_1_is_still_written_with_its_type(self):
        path = self.folder / "now.jsonl"
        samples("--demo=arc", "--record", path, interval="1s")
        released = shapes(read_lines(FIXTURES / "recording-format-1.jsonl"))
        self.assertIn(("/[]/devices/[]/clients/[]/busy_ratio", "float"), released)
        self.assertEqual(released - shapes(read_lines(path)), set())

    def test_times_are_of_the_clocks_and_in_utc_in_any_zone(self):
        before = time.time(), time.monotonic()
        [sample] = samples(env={"TZ": "XXX-9"})
        wall = datetime.strptime(sample["time"], "%Y-%m-%dT%H:%M:%S.%fZ")
        self.assertTrue(before[0] < wall.replace(tzinfo=timezone.utc).timestamp() < time.time())
        self.assertTrue(before[1] < sample["monotonic_s"] < time.monotonic())
        self.assertEqual(sample["host"], socket.gethostname())
        self.assertNotIn("simulated", sample)

    def test_no_clients_and_no_devices_are_empty_lists(self):
        tree = self.tree()
        [sample] = samples("--root", tree)
        self.assertEqual(sample["devices"], [])
        self.assertFalse({"power_w", "energy_j"} & sample.keys())
        tree.add_radeon()
        self.assertEqual(device(samples("--root", tree)[0])["clients"], [])


class BadInputTest(TestCase):
    NAMES = {
        b'a"b': 'a"b',
        b"back\\slash\\": "back\\slash\\",
        b"a) R 1 (b": "a) R 1 (b",
        b"two\nlines\r\t": "two\nlines\r\t",
        b"\x1b[2J\x7f\xc2\x9b": "\x1b[2J\x7f\x9b",
        b"%s%n": "%s%n",
        b"\xff\xc0\xaf cut\xe2\x82": "\ufffd\ufffd\ufffd cut\ufffd\ufffd",
        "渲染é😀\u202e".encode(): "渲染é😀\u202e",
    }

    def odd_processes(self):
        tree = self.tree()
        tree.add_radeon()
        for pid, name in enumerate(self.NAMES, 50):
            tree.add_process(pid, name, [b"./run", name], uid=os.getuid())
            tree.add_client(pid)
        return tree

    def test_ancestors_are_whole_even_in_a_circle_and_with_commas(self):
        tree = self.tree()
        tree.add_radeon()
        family = (50, b"job", 40), (40, b"sh", 30), (30, b"a,b", 20), (20, b"c", 30)
        for pid, name, parent in family:
            tree.add_process(pid, name, parent=parent)
        tree.add_client(50)
        [client] = device(parse_json(run("pipe", "-n1", "-i20", "--root", tree).stdout))["clients"]
        self.assertEqual(client["ancestors"], ",".join(["30 a b,20 c"] * 10 + ["30 a b"]))

    def test_odd_names_stay_text_in_json(self):
        result = run("pipe", "-n1", "-i20", "--root", self.odd_processes())
        self.assertTrue(result.stdout[:-1].isprintable())
        clients = sorted(device(parse_json(result.stdout))["clients"], key=lambda c: c["pid"])
        self.assertEqual([(client["name"], client["command_line"]) for client in clients],
                         [(name, f"./run {name}") for name in self.NAMES.values()])

    def test_an_error_is_in_the_users_encoding(self):
        for locale, shown in ("C", "no-such-?"), ("C.UTF-8", "no-such-é"):
            result = run("pipe", "--root", "no-such-é", env={"LC_ALL": locale}, status=None)
            self.assert_complaint(result, shown)

    def test_odd_names_stay_text_in_tables(self):
        tree = self.odd_processes()
        tree.write("sys/devices/platform/gpu/uevent", b"DRIVER=x\x1b[2J\nOF_COMPATIBLE_0=\xff\a\n")
        tree.link("sys/class/drm/renderD130/device", "sys/devices/platform/gpu")
        for locale in ("C", "C.UTF-8"):
            outputs = [run(*arguments, "--root", tree, env={"LC_ALL": locale}).stdout
                       for arguments in (["-i20"], ["list"], ["doctor", "-i20"])]
            self.assertEqual(sum("./run" in row for row in outputs[0].split("\n")), len(self.NAMES))
            for output in outputs:
                self.assertIn("[2J", output)
                self.assertTrue(output.replace("\n", "").isprintable(), output)

    def test_a_bad_file_loses_one_value(self):
        tree = self.tree()
        sensor = f"{tree.add_radeon()}/hwmon/hwmon0/temp1_input"
        varying = dict.fromkeys(("energy_j", "idle_energy_j", "unattributed_energy_j",
                                 "unheld_energy_j"))
        expected = {**device(samples("--root", tree)[0]), **varying}
        del expected["temperature_c"]
        for content in (b"", b"\n", b"N/A\n", b"55\x00000\n", b"55000 C\n", b"9" * 5000, b"\xff"):
            with self.subTest(content[:20]):
                tree.write(sensor, content)
                self.assertEqual({**device(samples("--root", tree)[0]), **varying}, expected)


class ScheduleTest(TestCase):
    def test_samples_are_never_early_and_lateness_is_made_up(self):
        lines = samples("--demo=arc", count=40, interval="25ms")
        self.assertEqual(len(lines), 40)
        for number, sample in enumerate(lines, 1):
            self.assertGreaterEqual(sample["elapsed_s"], round(number * 0.025, 6))
        intervals_s = [sample["interval_s"] for sample in lines]
        self.assertAlmostEqual(sum(intervals_s), lines[-1]["elapsed_s"], delta=1e-4)
        self.assertLess(min(intervals_s), 0.025, "a loop that drifts has no short interval")

    def test_a_pause_is_one_long_interval_and_no_burst(self):
        process = self.start("pipe", "--demo=arc", "-i", 20)
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        while parse_json(process.stdout.readline())["interval_s"] < 0.3:
            continue
        for _ in range(5):
            self.assertGreaterEqual(parse_json(process.stdout.readline())["interval_s"], 0.01)

    def test_each_line_is_one_write(self):
        ours, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, its:
            ours.settimeout(PATIENCE_S)
            self.start("pipe", "--demo", "-i", 20, stdout=its)
            for _ in range(3):
                self.assertEqual(len(parse_lines(ours.recv(MIB).decode())), 1)


class EndTest(TestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "recording.jsonl"

    def has_lines(self, count):
        return self.path.exists() and self.path.read_bytes().count(b"\n") >= count

    def test_a_signal_ends_it_cleanly(self):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            with self.subTest(number):
                process = self.start("pipe", "--demo", "-i", 1, "--record", self.path,
                                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
                wait_for(lambda: self.has_lines(3), "two samples")
                process.send_signal(number)
                result = self.finish(process)
                _, *recorded, end = read_lines(self.path)
                self.assertEqual(parse_lines(result.stdout), recorded)
                self.assertEqual(end, {"format": 1, "type": "end", "exit_status": 0})
                self.assertEqual(result.stderr, "")
                self.path.unlink()

    def test_a_signal_does_not_wait_for_the_interval(self):
        process = self.start("pipe", "--demo", "-i", "1h", "--record", self.path)
        wait_for(lambda: self.has_lines(1), "the start")
        process.terminate()
        self.assertEqual(self.finish(process).stdout, "")

    def test_under_nohup_a_hangup_is_ignored(self):
        process = self.start("pipe", "--demo", "-i", 20, "-n", 10, "--record", self.path,
                             preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        wait_for(lambda: self.has_lines(1), "the start")
        process.send_signal(signal.SIGHUP)
        self.assertEqual(len(parse_lines(self.finish(process).stdout)), 10)

    def full_pipe(self):
        """Gives the two ends. The writing one does not block."""
        read_fd, write_fd = os.pipe()
        reading, writing = open(read_fd, "rb", buffering=0), open(write_fd, "wb", buffering=0)
        self.addCleanup(reading.close)
        self.addCleanup(writing.close)
        os.set_blocking(writing.fileno(), False)
        while writing.write(b" " * 4096):
            continue
        return reading, writing

    def test_a_signal_ends_it_though_the_reader_has_stopped(self):
        _, writing = self.full_pipe()
        os.set_blocking(writing.fileno(), True)
        process = self.start("pipe", "--demo", "-i", 1, "--record", self.path, stdout=writing)
        wait_for(lambda: self.has_lines(2), "a sample")
        process.terminate()
        self.finish(process)

    def test_a_slow_reader_of_a_pipe_that_does_not_block_loses_nothing(self):
        reading, writing = self.full_pipe()
        process = self.start("pipe", "--demo", "-i1", "-n20", "--record", self.path, stdout=writing)
        writing.close()
        wait_for(lambda: self.has_lines(2), "a sample")
        self.assertEqual(len(parse_lines(reading.readall().decode())), 20)
        self.finish(process)

    def test_a_closed_pipe_ends_it_quietly(self):
        process = self.start("pipe", "--demo", "-i", 5, "--record", self.path)
        process.stdout.readline()
        process.stdout.close()
        self.assertEqual(process.wait(PATIENCE_S), 0)
        self.assertEqual(process.stderr.read(), "")
        self.assertEqual(read_lines(self.path)[-1]["type"], "end")

    def test_a_full_disk_keeps_every_whole_line(self):
        earlier = '{"from": "an earlier run"}\n'
        self.path.write_text(earlier)
        with self.path.open("a") as file:
            result = run("pipe", "--demo=arc", "-i5", stdout=file, preexec_fn=disk_of(20000),
                         status=1)
        self.assert_complaint(result, "standard output")
        self.assertEqual(read_lines(self.path)[0], parse_json(earlier))
        self.assertGreater(self.path.stat().st_size, 16000)

    def test_a_full_disk_keeps_every_whole_line_of_a_recording(self):
        result = run("pipe", "--demo=arc", "-i5", "--record", self.path, preexec_fn=disk_of(20000),
                     status=1)
        self.assert_complaint(result, self.path)
        self.assertEqual(read_lines(self.path)[1:], parse_lines(result.stdout)[:-1])
        self.assertGreater(self.path.stat().st_size, 16000)

    def test_a_closed_standard_output_does_not_send_lines_into_the_recording(self):
        run("pipe", "--demo", "-i5", "--record", self.path, preexec_fn=lambda: os.close(1),
            status=1)
        self.assertEqual([line["type"] for line in read_lines(self.path)],
                         ["start", "sample", "end"])


class RecordTest(TestCase):
    def test_a_recording_is_the_samples_between_a_start_and_an_end(self):
        path = self.folder / "recording.jsonl"
        written = samples("--demo", "--record", path, count=3)
        start, *recorded, end = read_lines(path)
        self.assertEqual(recorded, written)
        self.assertEqual((start["type"], start["simulated"]), ("start", True))
        self.assertEqual(f"ergtop {start['version']}\n", run("--version").stdout)
        self.assertRegex(start["boot_id"], r"^[0-9a-f-]{36}$")
        self.assertEqual((end["type"], end["exit_status"]), ("end", 0))

    def test_only_force_overwrites_and_wrong_usage_never_does(self):
        path = self.folder / "recording.jsonl"
        precious = "precious\n" * 10000
        path.write_text(precious)
        record = ["--demo", "-i20", "--record", path]
        self.assert_complaint(run(*record, status=1), path, "--force")
        run(*record, "--force", "-d", 9, status=2)
        self.assertEqual(path.read_text(), precious)
        run(*record, "--force")
        self.assertEqual([line["type"] for line in read_lines(path)], ["start", "sample", "end"])

    def test_the_name_may_hold_host_rank_and_pid(self):
        process = self.start("pipe", "--demo", "-n1", "-i20", "--record", "%h-%r-%p-100%%.jsonl",
                             cwd=self.folder, env={**os.environ, "OMPI_COMM_WORLD_RANK": "3"})
        self.finish(process)
        self.assertEqual(os.listdir(self.folder),
                         [f"{socket.gethostname()}-3-{process.pid}-100%.jsonl"])

    def test_a_recording_that_cannot_be_made_is_a_failure(self):
        result = run("pipe", "--demo", "--record", self.folder / "absent" / "x", status=1)
        self.assert_complaint(result, "absent/x", "No such file")
