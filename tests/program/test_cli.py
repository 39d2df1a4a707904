"""Commands and options, wrong usage, and the table that stands in for the live view."""

import re
import shutil

from support import CARD, TestCase, device, parse_json, run, samples

SECOND_CARD = "0000:0a:00.0"
DISPLAY = "0000:00:01.0"
DISPLAY_DRIVERS = ["virtio-pci", "bochs-drm", "qxl", "vmwgfx", "hyperv_drm", "simple-framebuffer",
                   "ast", "mgag200"]


def ids(*arguments):
    [sample] = samples(*arguments)
    return [each["id"] for each in sample["devices"]]


def pids(sample):
    return sorted(client["pid"] for client in device(sample)["clients"])


class HelpTest(TestCase):
    def test_version(self):
        for option in ("--version", "-V"):
            self.assertRegex(run(option).stdout, r"\Aergtop \d+\.\d+\.\d+\n\Z")

    def test_every_command_has_help_with_examples(self):
        overview = run("--help").stdout
        self.assertRegex(overview, r"Examples:\n  ergtop ")
        commands = re.findall(r"^  (\w+)  ", overview.split("Options:")[0], re.MULTILINE)
        self.assertLessEqual({"list", "pipe", "doctor"}, set(commands))
        for name in commands:
            with self.subTest(name):
                text = run(name, "-h").stdout
                self.assertRegex(text, rf"(?s)\AUsage: ergtop {name} .*Examples:\n.*ergtop {name}")
                self.assertLessEqual(max(map(len, (overview + text).splitlines())), 80)

    def test_an_option_is_explained_for_the_command_that_was_asked_about(self):
        self.assertRegex(run("help", "serve").stdout, r"--by WHAT +give series")
        self.assertRegex(run("help", "run").stdout, r"--by WHAT +add up the regions")

    def test_help_is_a_command_too(self):
        self.assertEqual(run("help").stdout, run("--help").stdout)
        self.assertEqual(run("help", "run").stdout, run("run", "--help").stdout)

    def test_help_names_the_options_of_its_command_only(self):
        text = run("pipe", "--help").stdout
        for option in ("-i, --interval", "-n, --count", "-d, --device", "-p, --pid", "-a, --all",
                       "--record", "--force", "--source", "--root", "--demo"):
            self.assertIn(f"  {option}", text)
        self.assertNotIn("--capture", text)

    def test_help_fits_80_columns_and_names_machines_that_run_as_simulated(self):
        text = run("list", "--help").stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        machines = re.search(r"simulated machine\s+\((.*?)\)", text, re.DOTALL)[1]
        self.assertIn("laptop", machines)
        for machine in re.split(r",\s+", machines):
            with self.subTest(machine):
                self.assertIn("SIMULATED", run("list", f"--demo={machine}").stdout)


class WrongUsageTest(TestCase):
    def refuse(self, arguments, *words, status=2):
        with self.subTest(arguments):
            result = run(*arguments.split(" "), status=status)
            self.assert_complaint(result, *words)
            self.assertEqual(result.stdout, "")

    def test_an_unknown_name_gets_the_choices(self):
        self.refuse("--bogus", "'--bogus'", "--interval", "--demo")
        self.refuse("pipe -Z", "'-Z'", "--interval")
        self.refuse("lsit", "'lsit'", "list", "doctor")
        self.refuse("day.jsonl", "'day.jsonl'", "ergtop replay FILE")
        self.refuse("list -n 1", "'--count'", "only to the live view, 'pipe'")
        self.refuse("pipe -f xml", "'xml'", "jsonl")
        self.refuse("pipe --demo=mainframe", "'mainframe'", "desktop", "laptop")
        self.refuse("pipe --source drm,gpu", "'gpu'", "drm", "host")
        self.refuse("pipe --demo -d 0,7", "'7'", f"0 or {CARD}", f"1 or {SECOND_CARD}", "cpu0")
        self.refuse("pipe --demo -d 0000:03:00.1", "'0000:03:00.1'", CARD)

    def test_a_wrong_value_is_named(self):
        for value in ("0", "-5", "fast", "1,5s", "5y", "nan", "inf", "1e999", ""):
            self.refuse(f"pipe -i {value}", "--interval", f"'{value}'", "250ms")
        for value in ("0", "-1", "1.5", "2x", "18446744073709551616"):
            self.refuse(f"pipe -n {value}", "--count", f"'{value}'")
        for value in ("0", "-1", "blender", "4294967297"):
            self.refuse(f"pipe -p {value}", "--pid", f"'{value}'")
        self.refuse("pipe -i 0.5", "1 ms to 24 hours")
        self.refuse("pipe -i 25h", "1 ms to 24 hours")

    def test_a_missing_or_surplus_word_is_named(self):
        self.refuse("pipe -i", "--interval", "needs a value")
        self.refuse("pipe --record=", "--record")
        self.refuse("pipe --all=yes", "--all", "no value")
        self.refuse("list everything", "'everything'")
        self.refuse("pipe --demo laptop", "'laptop'", "--demo=MACHINE")
        self.refuse("list --demo --root /", "simulated", "root")

    def test_what_does_not_exist_is_a_failure_and_not_wrong_usage(self):
        self.refuse("pipe --demo -p 77", "process 77", status=1)
        self.refuse("list --root /dev/null", "'/dev/null'", "Not a directory", status=1)
        self.assert_complaint(run("list", "--root", self.folder / "absent", status=1), "absent")

    def test_a_complaint_stays_one_line_of_text(self):
        result = run(b"a\nb\x1b[2J\xff", status=2)
        self.assert_complaint(result, "[2J")
        self.assertNotIn("\x1b", result.stderr)


class OptionsTest(TestCase):
    def test_an_interval_has_a_unit_or_is_in_milliseconds(self):
        for text in ("120", "120ms", "0.12s", ".002m"):
            with self.subTest(text):
                [sample] = samples("--demo=arc", interval=text)
                self.assertGreaterEqual(sample["interval_s"], 0.12)
                self.assertLess(sample["interval_s"], 7.2, "as if 0.12 were minutes")

    def test_options_may_come_before_the_command(self):
        line = run("--demo=arc", "--count=1", "-i20", "pipe", "-f", "jsonl").stdout
        self.assertTrue(parse_json(line)["simulated"])

    def test_devices_are_chosen_by_id_index_or_uuid(self):
        uuid = device(samples("--demo")[0], SECOND_CARD)["uuid"]
        for name in ("1", SECOND_CARD, "0A:00.0", uuid):
            with self.subTest(name):
                self.assertEqual(ids("--demo", "-d", name), [SECOND_CARD])
        self.assertEqual(ids("--demo", "-d", "cpu0, 0,0"), [CARD, "cpu0"])
        self.assertEqual(ids("--demo", "-d", "system", "-d", "1"), [SECOND_CARD, "system"])

    def test_the_total_is_of_the_chosen_devices(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_radeon(SECOND_CARD)
        self.assertEqual(samples("--root", tree)[0]["power_w"], 200)
        self.assertEqual(samples("--root", tree, "-d", 1)[0]["power_w"], 100)

    def test_sources(self):
        self.assertEqual(ids("--demo", "--source", "drm"), [CARD, SECOND_CARD])
        self.assertEqual(ids("--demo", "--source", "host"), ["cpu0", "system"])
        self.assertEqual(ids("--demo=arc", "--source", "host,drm"), [CARD, "cpu0", "system"])

    def family(self):
        """Process 60 has no client itself, and 70 is a stranger."""
        tree = self.tree()
        tree.add_radeon()
        for pid, parent in ((50, 1), (60, 50), (61, 60), (70, 1)):
            tree.add_process(pid, parent=parent)
        for pid in (50, 61, 70):
            tree.add_client(pid)
        return tree

    def test_pid_takes_in_descendants(self):
        tree = self.family()
        self.assertEqual(pids(samples("--root", tree)[0]), [50, 61, 70])
        self.assertEqual(pids(samples("--root", tree, "-p", 50)[0]), [50, 61])
        self.assertEqual(pids(samples("--root", tree, "-p", 60)[0]), [61])

    def test_pid_ends_with_its_process(self):
        tree = self.family()
        process = self.start("pipe", "-i", 20, "--root", tree, "-p", 70)
        self.assertEqual(pids(parse_json(process.stdout.readline())), [70])
        shutil.rmtree(tree.root / "proc/70")
        self.assertEqual(self.finish(process).stderr, "")

    def test_all_adds_idle_clients(self):
        tree = self.family()
        tree.add_client(60, vram_mib=0)
        self.assertEqual(pids(samples("--root", tree)[0]), [50, 61, 70])
        self.assertEqual(pids(samples("--root", tree, "-a")[0]), [50, 60, 61, 70])


class TableTest(TestCase):
    def test_list_has_a_row_for_each_device(self):
        rows = run("list", "--demo").stdout.splitlines()
        self.assertRegex(rows[0], r"INDEX +ID +KIND +DRIVER")
        self.assertRegex(rows[1], rf"0 +{CARD} +gpu +i915 +discrete .*8086:56a0 .*Arc A770")
        self.assertRegex(rows[2], rf"1 +{SECOND_CARD} +gpu +amdgpu .*renderD129 .*7900 XTX")
        self.assertRegex(rows[3], r"cpu0 +cpu ")

    def test_list_says_so_when_it_finds_nothing(self):
        self.assertIn("ergtop doctor", run("list", "--root", self.tree()).stderr)

    def test_without_a_terminal_the_view_is_one_plain_table_for_each_sample(self):
        text = run("--demo=arc", "-i", 20).stdout
        self.assertEqual(text.count("blender"), 1)
        self.assertIn("SIMULATED", text)
        self.assertRegex(text, r"\nsys +System +12\.0/32\.0 GiB\n")
        self.assertNotIn("\x1b", text)
        self.assertEqual(run("--demo=arc", "-i", 20, "-n", 3).stdout.count("blender"), 3)

    def test_a_full_disk_is_a_failure_for_every_command(self):
        for arguments in (["--help"], ["--version"], ["list"], ["-i20"], ["doctor", "-i20"],
                          ["pipe", "-i20"]):
            with self.subTest(arguments), open("/dev/full", "w") as full:
                result = run(*arguments, "--demo", stdout=full, status=1)
                self.assert_complaint(result, "standard output", "No space left")


class NoGpuTest(TestCase):
    def test_a_display_adapter_is_no_gpu_but_list_doctor_and_all_show_it(self):
        for driver in DISPLAY_DRIVERS:
            with self.subTest(driver):
                tree = self.tree(driver)
                tree.add_card(driver, "1234:1111", DISPLAY)
                self.assertEqual(ids("--root", tree), [])
                [sample] = samples("--root", tree, "-a")
                self.assertTrue(device(sample, DISPLAY)["display_only"])
                self.assertEqual(sample["unmeasured"], [])
                self.assertRegex(run("list", "--root", tree).stdout, f"{DISPLAY} +display ")
                self.assertIn("display adapter", run("doctor", "-i20", "--root", tree).stdout)

    def test_the_demo_starts_and_says_so_where_there_is_no_gpu(self):
        server = self.tree("server")
        server.add_card("ast", "1A03:2000", DISPLAY, renders=False)
        for tree in (self.tree("empty"), server):
            result = run("--demo-if-no-gpu", "-i20", "--root", tree)
            self.assert_complaint(result, "No GPU", "--demo")
            self.assertRegex(result.stdout, "(?s)SIMULATED.*Intel.*AMD")

    def test_the_demo_never_replaces_a_gpu_and_never_comes_unasked(self):
        tree = self.tree()
        self.assertNotIn("SIMULATED", run("-i20", "--root", tree).stdout)
        tree.add_radeon()
        result = run("--demo-if-no-gpu", "-i20", "--root", tree)
        self.assertIn("amdgpu", result.stdout)
        self.assertNotIn("SIMULATED", result.stdout)
        self.assertEqual(result.stderr, "")
