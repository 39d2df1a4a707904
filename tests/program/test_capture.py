"""doctor --capture, and --root on what it saved."""

import shutil
import subprocess

from support import FIXTURES, MIB, TestCase, device, disk_of, run, samples, wait_for

# The simulator's truth for --demo=arc.
ARC_LOAD = 0.62
ARC_POWER_W = 132.24
ARC_CPU_POWER_W = 26.9


def sample_on_time(*arguments):
    """One sample, or None if a busy machine has held up a read, which the sample then says."""
    [sample] = samples(*arguments)
    is_late = any("unmeasured_s" in each or each["state"] == "stale" for each in sample["devices"])
    return None if is_late else sample


class CaptureTest(TestCase):
    def setUp(self):
        super().setUp()
        self.saved = self.folder / "capture"

    def capture(self, *arguments, **options):
        return run("doctor", "-i", "50ms", "--capture", self.saved, *arguments, **options)

    def all_that_was_saved(self):
        """Names, links' targets and contents."""
        parts = []
        for path in self.saved.rglob("*"):
            parts.append(str(path.relative_to(self.saved)).encode())
            if path.is_symlink():
                parts.append(str(path.readlink()).encode())
            elif path.is_file():
                parts.append(path.read_bytes())
        return b"\n".join(parts)

    def capture_move_and_replay(self, tree):
        self.capture("--root", tree)
        moved = self.saved.rename(self.folder / "moved")
        replayed = sample_on_time("--root", moved)
        shutil.rmtree(moved)
        return replayed

    def test_a_replay_has_the_figures_of_the_machine_and_can_be_moved(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_radeon("0000:0a:00.0")
        tree.add_process(50)
        tree.add_client(50)
        live = wait_for(lambda: sample_on_time("--root", tree), "a sample on time")
        replayed = wait_for(lambda: self.capture_move_and_replay(tree), "a capture on time")

        del device(live)["clients"][0]["command_line"]
        for each in [*live["devices"], *replayed["devices"],
                     *device(live)["clients"], *device(replayed)["clients"]]:
            for key in [key for key in each if key.endswith(("energy_j", "held_s"))]:
                del each[key]
        self.assertEqual(replayed["devices"], live["devices"])
        self.assertEqual(replayed["power_w"], 200)
        self.assertNotIn("simulated", replayed)

    def test_doctor_says_the_same_of_the_replay(self):
        report = run("doctor", "--demo=arc", "--capture", self.saved).stdout
        again = run("doctor", "-i", "20ms", "--root", self.saved).stdout
        self.assertIn("engine semaphore wait", again)
        self.assertIn("SIMULATED", again)
        self.assertEqual(again, report[:report.index("\nSaved.")])

    def test_nothing_private_is_saved(self):
        tree = self.tree()
        card = tree.add_radeon()
        tree.write_all(card, {"unique_id": "5ec2e7", "serial_number": "secret-serial"})
        tree.add_process(50, b"blender", [b"blender", b"secret-scene"])
        tree.add_client(50)
        tree.add_process(60, b"secret-editor")
        fdinfo = (tree.root / "proc/50/fdinfo/3").read_text()
        battery = "sys/devices/virtual/power_supply/hid-secret-address-battery/hwmon5"
        tree.write_all(".", {
            "proc/50/fdinfo/3": fdinfo + "drm-client-name:\tsecret-title",
            "proc/sys/kernel/hostname": "secret-host",
            "proc/cpuinfo": "model name\t: Some CPU\nSerial\t\t: secret-board",
            "proc/stat": "cpu  1 0 1 8 0 0 0 0 0 0\ncpu0 1 0 1 8 0 0 0 0 0 0",
            "etc/passwd": "secret-user:x:1000:1000::/:/bin/sh",
            f"{battery}/name": "hid_secret_address_battery",
        })
        tree.link("sys/class/hwmon/hwmon5", battery)
        live = run("pipe", "-n", 1, "-i", "20ms", "--command-lines", "--root", tree).stdout
        for private in ("5ec2e7", "secret-scene", "secret-host", "secret-user"):
            self.assertIn(private, live)

        self.capture("--root", tree)
        saved = self.all_that_was_saved()
        self.assertIn(b"blender", saved)
        self.assertNotRegex(saved, b"secret|5ec2e7")

    def test_a_folder_that_holds_something_is_left_alone(self):
        self.saved.mkdir()
        (self.saved / "notes").write_text("mine")
        self.assert_complaint(self.capture("--demo", status=1), self.saved, "not empty")
        self.assertEqual([path.name for path in self.saved.iterdir()], ["notes"])

    def test_a_capture_that_does_not_fit_is_a_failure(self):
        result = self.capture("--demo", status=1, preexec_fn=disk_of(200))
        self.assert_complaint(result, self.saved, "incomplete")
        self.assertNotIn("Saved", result.stdout)

    def test_a_damaged_or_newer_capture_is_refused(self):
        self.saved.mkdir()
        for manifest, cause in (("", "damaged"), ("format 1\nfirst_ns 9\nlater_ns 1\n", "damaged"),
                                ("format 2\n", "newer")):
            with self.subTest(manifest):
                (self.saved / "ergtop-capture").write_text(manifest)
                self.assert_complaint(run("list", "--root", self.saved, status=1), cause)

    def test_format_1_still_replays_and_stays_on_its_one_interval(self):
        subprocess.run(["tar", "-xzf", FIXTURES / "capture-format-1.tar.gz", "-C", self.folder],
                       check=True)
        for sample in samples("--root", self.saved, count=2):
            gpu = device(sample)
            [client] = gpu["clients"]
            self.assertTrue(sample["simulated"])
            self.assertAlmostEqual(sample["power_w"], ARC_POWER_W + ARC_CPU_POWER_W, delta=0.5)
            self.assertAlmostEqual(gpu["power_w"], ARC_POWER_W, delta=0.5)
            self.assertAlmostEqual(gpu["busy_ratio"], ARC_LOAD, delta=0.005)
            self.assertEqual(gpu["busy_method"], "driver")
            self.assertEqual(gpu["memory_total_bytes"]["vram"], 16384 * MIB)
            self.assertEqual(client["name"], "blender")
            self.assertAlmostEqual(client["busy_ratio"], ARC_LOAD, delta=0.005)
