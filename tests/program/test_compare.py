"""ergtop compare, on commands and on files whose figures are known."""

import json
import os
import pty
import signal

from support import CARD, FIXTURES, parse_json, reads_recordings, run, wait_for
from support_guides import run_examples
from support_jobs import write_script
from support_run import RunTestCase, waits_for
from test_footprint import recording


class CompareTestCase(RunTestCase):
    def compare(self, *arguments, **options):
        """Gives the JSON, and keeps what was printed."""
        self.json.unlink(missing_ok=True)
        self.printed = run("compare", "--json", self.json, *arguments, cwd=self.folder, **options)
        return self.result() if self.json.exists() else None


class CommandsTest(CompareTestCase):
    def setUp(self):
        super().setUp()
        self.machine = self.tree()
        self.card = self.machine.add_radeon()

    def compare(self, *arguments, **options):
        return super().compare("--root", self.machine, *arguments, **options)

    def test_commands_warm_up_and_then_take_turns(self):
        result = self.compare("--repeat", 4, "printf A >> log", "printf B >> log")
        self.assertEqual((self.folder / "log").read_text(), "BA" + "ABBAABBA")
        self.assertEqual([len(each["runs"]) for each in result["contenders"]], [4, 4])
        self.assertRegex(self.printed.stderr,
                         r"\Aergtop: warm-up 1 of 1\n(ergtop: round . of 4.*\n){4}\Z")

    def test_the_ratio_is_that_of_the_last_to_the_first_and_the_limit_fails_it(self):
        result = self.compare("--repeat", 5, "--warmup", 0, "--fail-above", "5%",
                              "sleep 0.4", "sleep 1.2", status=3)
        first, last = result["contenders"]
        self.assertAlmostEqual(first["mean_power_w"], 100, delta=1)
        self.assertAlmostEqual(result["energy_ratio"] * first["energy_j"] / last["energy_j"], 1,
                               delta=0.1)
        self.assertLess(1.05, result["energy_ratio_low"])
        self.assertLess(result["power_ratio_low"], 1)
        self.assertLess(1, result["power_ratio_high"])
        self.assertRegex(self.printed.stdout, r"B drew [\d.]+% more energy than A\.")
        self.assertIn("above the limit of +5%", self.printed.stderr)

    def test_a_command_gets_no_input_and_its_output_goes_nowhere(self):
        flood = "head -c 20000000 /dev/zero | tee /dev/stderr"
        self.compare("--repeat", 2, "--warmup", 0, "cat > input", flood, stdin=None, input="typed")
        self.assertEqual((self.folder / "input").read_text(), "")
        self.assertNotIn("\0", self.printed.stdout + self.printed.stderr)

    def test_a_failing_command_ends_it_with_its_last_words(self):
        failing = r"seq 1000 >&2; printf 'no \033[2Jluck\n' >&2; exit 3"
        self.assertIsNone(self.compare("true", failing, "--fail-above", "5%", status=1))
        self.assertRegex(self.printed.stderr,
                         r"exit status 3.*\n(ergtop: \| \d+\n){9}ergtop: \| no \?")

    def test_after_ctrl_c_the_whole_rounds_are_compared(self):
        log = self.folder / "log"
        script = f"echo >> {log}; [ $(wc -l < {log}) -lt 6 ] || {waits_for(self.folder / 'never')}"
        process = self.start("compare", "--root", self.machine, "--json", self.json, "--warmup", 0,
                             script, script, start_new_session=True)
        wait_for(lambda: log.exists() and log.stat().st_size == 6, "the third round")
        os.killpg(process.pid, signal.SIGINT)
        self.assertIn("stopped after 2 of 10 rounds",
                      self.finish(process, 128 + signal.SIGINT).stderr)
        self.assertEqual([each["run_count"] for each in self.result()["contenders"]], [2, 2])

    def test_without_sensors_time_is_compared_and_a_limit_cannot_pass(self):
        self.machine = self.tree("bare")
        result = self.compare("--repeat", 2, "--fail-above", "5%", "true", "true", status=1)
        self.assertEqual(result["verdict"], "unknown")
        self.assertEqual({"energy_ratio", "time_ratio"} & result.keys(), {"time_ratio"})

    def test_commands_shorter_than_the_sensors_period_get_a_wide_interval(self):
        result = super().compare("--demo=cray", "--repeat", 2, "--warmup", 0, "true", "true")
        self.assertEqual(result["verdict"], "unclear")
        self.assertLess(result["energy_ratio_low"], 0.8)
        self.assertIn("too short for the sensors", self.printed.stdout)

    def test_a_command_stays_text_and_keeps_its_secrets(self):
        odd = ": '|\033[2J\n`<b>` @ada' --token=hunter2"
        self.compare("--repeat", 1, "--markdown", "c.md", ": '*a*'", odd)
        markdown = (self.folder / "c.md").read_text()
        self.assertIn("| A | 1 | ` : '*a*' ` |\n| B | 1 | <code>: '&#124;?&#91;2J?&#96;&#60;b&#62;",
                      markdown)
        for text in (markdown, self.printed.stdout, self.json.read_text()):
            self.assertNotRegex(text, "\033|hunter2")

    def test_a_terminal_sees_progress_on_one_line(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.finish(self.start("compare", "--root", self.machine, "--repeat", 1, ":", ":",
                               stderr=terminal))
        seen = bytearray()
        wait_for(lambda: seen.extend(os.read(screen, 999)) or b"B, about" in seen, "progress")
        self.assertNotIn(b"\n", seen)

    def test_wrong_usage_is_named_before_anything_runs(self):
        (self.folder / "a.json").touch()
        for arguments, words in [([], "from 2 to 26"), (26 * [":"], "from 2 to 26"),
                                 ([""], "empty"),
                                 (["a.json"], "cannot be compared with a file"),
                                 ([":", "--fail-above", "0.05"], "such as 5%"),
                                 ([":", "--warmup", "-1"], "--warmup"),
                                 ([":", "--repeat", 10001], "at most 10000")]:
            with self.subTest(arguments):
                self.compare("touch ran", *arguments, status=2)
                self.assert_complaint(self.printed, words)
        self.compare("touch ran", ":", "--markdown", "no/such/folder.md", status=1)
        self.assertFalse((self.folder / "ran").exists())


def gpu(energy_j, number=0, **keys):
    return {"id": f"gpu{number}", "uuid": f"GPU-{number}", "kind": "gpu", "name": "H100",
            "in_total": True, "energy_j": energy_j, **keys}


def region(name, energy_j):
    return {"name": name, "path": ["main", name], "kind": "region", "self_energy_j": energy_j,
            "self_uncertainty_j": 1, "self_method": "fitted"}


CPU = {"id": "cpu0", "kind": "cpu", "in_total": True, "energy_j": 100,
       "energy_domains": ["package"]}


@reads_recordings
class FilesTest(CompareTestCase):
    def write(self, name, *energies_j, **keys):
        """A result of as many runs of 10 s."""
        mean_j = sum(energies_j) / len(energies_j)
        runs = [{"duration_s": 10, "energy_j": energy_j} for energy_j in energies_j]
        result = {"format": 1, "command": ["app"], "exit_status": 0, "duration_s": 10,
                  "energy_j": mean_j, "uncertainty_j": 0.1, "devices": [gpu(mean_j)],
                  "repeat": {"count": len(runs), "runs": runs} if runs[1:] else None, **keys}
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(json.dumps(result, indent=2))
        return name

    def assert_interval(self, result, low, high):
        self.assertAlmostEqual(result["energy_ratio_low"], low, places=3)
        self.assertAlmostEqual(result["energy_ratio_high"], high, places=3)

    def test_repeats_get_welchs_interval(self):
        """Each scatters by 1%, so the half width is 2.776 * 0.01 * sqrt(2 / 3)."""
        result = self.compare(self.write("a.json", 990, 1000, 1010),
                              self.write("b.json", 1089, 1100, 1111))
        self.assertEqual((result["energy_ratio"], result["verdict"], result["scatter"]),
                         (1.1, "more", "measured"))
        self.assert_interval(result, 1.0753, 1.1252)
        self.assertIn("B drew 10.0% more energy than A.", self.printed.stdout)

    def test_a_limit_fails_only_what_is_surely_above_it(self):
        files = self.write("a.json", 990, 1000, 1010), self.write("b.json", 1089, 1100, 1111)
        self.compare("--fail-above", "7.5%", *files, status=3)
        self.compare("--fail-above", "7.6%", *files)
        self.assertIn("may be above the limit", self.printed.stderr)
        self.assertEqual(self.compare("--fail-above", 0, *reversed(files))["verdict"], "less")
        self.compare("--fail-above", "5%", *files, "a.json", status=3)

    def test_single_runs_are_not_told_apart_by_what_runs_scatter(self):
        result = self.compare(self.write("a.json", 1000), self.write("b.json", 1030))
        self.assertEqual((result["verdict"], result["scatter"]), ("unclear", "assumed"))
        self.assertIn("There is no clear difference", self.printed.stdout)
        result = self.compare(self.write("a.json", 990, 1000, 1010), self.write("b.json", 1000))
        self.assertEqual(result["scatter"], "borrowed")
        self.assert_interval(result, 0.9515, 1.0509)

    def test_a_folder_holds_repeats_of_one_command(self):
        for number, energy_j in enumerate((990, 1000, 1010)):
            self.write(f"a/{number}.json", energy_j)
        self.write("b.json", 1089, 1100, 1111)
        self.assert_interval(self.compare("a", "b.json"), 1.0753, 1.1252)
        self.write("a/other.json", 5, command=["other"])
        self.compare("a", "b.json", status=1)
        self.assert_complaint(self.printed, "different commands")

    def test_other_devices_bring_their_gain_error(self):
        first = self.write("a.json", 999, 1000, 1001)
        result = self.compare(first, self.write("b.json", 1039, 1040, 1041, devices=[gpu(1040, 1)]))
        self.assertEqual(result["verdict"], "unclear")
        self.assertIn("The total of B has gpu1 (H100).", result["notes"])

    def test_a_run_that_was_seen_on_no_gpu_counts_those_of_the_other(self):
        idle = self.write("b.json", 1000, devices=[gpu(300), gpu(700, 1)], used=["cpu0"])
        result = self.compare(self.write("a.json", 1000, used=["gpu0"]), idle)
        self.assertEqual(result["energy_ratio"], 0.3)

    def test_a_part_is_never_set_against_a_whole(self):
        first = self.write("a.json", 1000, devices=[gpu(900), CPU])
        silent = gpu(None, 1, in_total=False)
        for keys in [{"devices": [gpu(900)]},
                     {"devices": [gpu(800), CPU, silent], "unmeasured": ["gpu1"]},
                     {"devices": [gpu(800), {**CPU, "energy_domains": ["package", "dram"]}]},
                     {"devices": [gpu(800, unmeasured_s=2, uncertainty_j=300), CPU],
                      "unmeasured": ["gpu0"]},
                     {"devices": [gpu(800), CPU], "rank": 0, "rank_count": 2},
                     {"devices": [gpu(800), CPU], "ranks": [{"cut_short": True}]}]:
            with self.subTest(keys):
                second = self.write("b.json", 900, **keys)
                result = self.compare("--fail-above", "5%", first, second, status=1)
                self.assertNotIn("energy_ratio", result)
                self.assertIn("cannot be compared", self.printed.stdout)

    def test_what_the_cpu_drew_does_not_pass_for_work_on_a_gpu(self):
        keys = {"devices": [gpu(None, in_total=False), CPU], "unmeasured": ["gpu0"]}
        self.compare("--fail-above", "5%", self.write("a.json", 100, used=["gpu0"], **keys),
                     "a.json", status=1)
        self.assertIn("used a GPU that was not measured", self.printed.stdout)
        self.compare("--fail-above", "5%", self.write("a.json", 100, used=[], **keys), "a.json")

    def test_a_run_that_failed_passes_no_limit(self):
        self.compare("--fail-above", "5%", self.write("a.json", 1000),
                     self.write("b.json", 10, exit_status=139), status=1)
        self.assertIn("B ended with exit status 139", self.printed.stdout)

    def test_a_neighbour_is_named_and_stays_text_in_markdown(self):
        shared = [gpu(1000, shared_with=["77", "<img>", "@ada"])]
        self.compare(self.write("a.json", 1000), self.write("b.json", 1000, devices=shared),
                     "--markdown", "-")
        self.assertIn("other processes shared gpu0 under B (PID 77 &#60;img&#62; ` @ada). `",
                      self.printed.stdout)

    def beside(self, name, share_w, time_s, neighbour_w, **keys):
        """Three runs on a GPU that idles at 40 W."""
        energy_j = (40 + share_w + neighbour_w) * time_s
        device = gpu(energy_j, **{"command_energy_j": share_w * time_s,
                                  "shared_with": ["77"] * (neighbour_w > 0), **keys})
        runs = [{"duration_s": time_s, "energy_j": energy_j * each} for each in (0.999, 1, 1.001)]
        return self.write(name, energy_j, duration_s=time_s, devices=[device],
                          repeat={"count": 3, "runs": runs})

    def test_the_interval_holds_the_ratio_without_a_neighbour(self):
        for first_w, second_w, keys in [
                (300, 300, {}), (0, 300, {}), (300, 0, {}), (20, 300, {}),
                (20, 300, {"command_energy_j": None}),
                (300, 300, {"kind": "cpu", "shared_with": None, "others_cpu_ratio": 4})]:
            with self.subTest((first_w, second_w, keys)):
                result = self.compare("--fail-above", "1%", self.beside("a.json", 150, 10, first_w,
                                                                        **keys),
                                      self.beside("b.json", 60, 13, second_w, **keys))
                for ratio in (100 * 13 / (190 * 10), result["energy_ratio"]):
                    self.assertLess(result["energy_ratio_low"], ratio)
                    self.assertLess(ratio, result["energy_ratio_high"])
                self.assertEqual(result["verdict"], "unclear" if second_w else "less")
                self.assertIn("as a server or a container does", self.printed.stdout)

    def test_a_change_that_no_neighbour_explains_stays_clear(self):
        result = self.compare(self.beside("a.json", 150, 10, 5), self.beside("b.json", 150, 9.7, 5))
        self.assertEqual(result["verdict"], "less")

    def test_a_recording_tells_whether_others_kept_the_cpu_busy(self):
        """It idles at 100 W and has 8 of its 32 CPUs busy, which add 400 W."""
        for share_w, others in (400, None), (390, None), (100, 6):
            lines = [json.loads(line) for line in recording(1).splitlines()]
            lines[1]["devices"][0].update(
                id="cpu0", kind="cpu", command_role="always", cpu_count=32, busy_ratio=0.25,
                idle_power_w=100, command_energy_j=3600 * share_w)
            (self.folder / "a.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
            methods = run("report", "a.jsonl", "--methods", "--json", "a.json", cwd=self.folder)
            [cpu] = parse_json((self.folder / "a.json").read_text())["devices"]
            self.assertEqual(cpu.get("others_cpu_ratio"), others)
            self.assertEqual("the work of other processes" in methods.stdout, bool(others))
            self.compare("a.json", "a.jsonl")
            self.assertEqual(self.printed.stdout.count("worked on cpu0"), 2 * bool(others))

    def test_the_regions_that_changed_most_come_first(self):
        before = [region("same", 500), region("solve", 400), region("gone", 100)]
        after = [region("same", 500), region("solve", 150), region("new", 20)]
        result = self.compare(self.write("a.json", 1000, regions=before),
                              self.write("b.json", 670, regions=after))
        rows = result["contenders"][1]["regions"]
        self.assertEqual([(row["path"], row["change_j"]) for row in rows],
                         [("main / solve", -250), ("main / gone", -100), ("main / new", 20)])
        self.assertRegex(self.printed.stdout,
                         r"400\.0 J +150\.0 J +-250\.0 J +\d+ J +main / solve\n")

    def test_a_recording_is_its_result_and_a_pipe_may_bring_that(self):
        for name in ("run-format-1.jsonl", "regions-format-1.jsonl"):
            stored = run("report", FIXTURES / name, "--json", "-").stdout
            result = self.compare(FIXTURES / name, "-", stdin=None, input=stored)
            self.assertAlmostEqual(result["energy_ratio"], 1, places=5)
            self.assertNotIn("different devices", self.printed.stdout)

    def test_recordings_are_read_with_the_devices_that_were_named(self):
        for name, watts in (("a.jsonl", 500), ("b.jsonl", 400)):
            (self.folder / name).write_text(recording(2, watts))
        self.assertEqual(self.compare("-d", CARD, "a.jsonl", "b.jsonl")["energy_ratio"], 0.8)

    def test_the_results_of_the_first_release_are_read(self):
        for name in ("result-format-1.json", "regions-result-format-1.json"):
            self.assertEqual(self.compare(FIXTURES / name, FIXTURES / name)["energy_ratio"], 1)

    def test_a_file_that_is_no_sound_result_is_named(self):
        good = self.write("a.json", 1000)
        (self.folder / "cut.json").write_text((self.folder / good).read_text()[:-20])
        run("compare", good, good, "--json", "c.json", cwd=self.folder)
        for name, words in [("cut.json", "line"), ("typo.json", "No such file"),
                            ("c.json", "is a comparison"),
                            (self.write("text.json", 1, energy_j="1"), "energy_j"),
                            (self.write("below.json", 1, duration_s=-1), "duration_s"),
                            (self.write("demo.json", 1, simulated=True), "simulated"),
                            (self.write("later.json", 1, format=2), "later version")]:
            with self.subTest(name):
                self.assertIsNone(self.compare(good, name, status=1))
                self.assert_complaint(self.printed, name, words)

    def test_an_output_replaces_only_an_earlier_one(self):
        files = self.write("a.json", 1000), self.write("b.json", 1000)
        for _ in range(2):
            run("compare", *files, "--json", "c.json", "--markdown", "c.md", cwd=self.folder)
        for output in ("a.json", self.write("kept.json", 5)):
            run("compare", *files, "--json", output, cwd=self.folder, status=1)
            self.assertIn("devices", parse_json((self.folder / output).read_text()))

    def test_the_examples_of_the_guide_run(self):
        machine = self.tree()
        machine.add_radeon()
        write_script(self.folder / "solver", '[ "$1" = --new ] || sleep 0.05; sleep 0.05')
        printed = [run_examples("compare.md", heading, self.folder, f"--root={machine}")
                   for heading in ("Commands", "Results and recordings", "In a pull request")]
        self.assertIn("B    10  ./solver --new", printed[0].stdout)
        self.assertIn("| B | 5 | ` branch.json ` |", (self.folder / "summary.md").read_text())
        self.assertIn("|\n\nA change is CLEAR if", (self.folder / "summary.md").read_text())
