"""A simulated Mac, and a scenario of one, through the whole program."""

from support import FIXTURES, TestCase, device, parse_json, parse_lines, run, samples
from support_view import ViewCase

SCENARIO = FIXTURES / "apple-format-1.scenario"


def first_with(key, *arguments):
    """A sample in which every device has answered, and the CPU has that key."""
    return next(each for each in samples(*arguments, count=10, interval="100ms")
                if key in device(each, "cpu0")
                and all(one["state"] == "active" for one in each["devices"]))


class ScenarioTest(TestCase):
    def assert_is_the_m4(self, root):
        sample = first_with("temperature_c", "--root", root)
        self.assertEqual([each["kind"] for each in sample["devices"]],
                         ["gpu", "npu", "cpu", "system"])
        self.assertTrue(sample["simulated"])
        self.assertEqual(device(sample, "cpu0")["core_count"], {"E": 6, "P": 4})
        self.assertEqual(device(sample, "system")["memory_used_bytes"], {"system": 9 << 30})
        self.assertIn("ollama", [each["name"] for each in device(sample, "gpu0")["clients"]])
        return sample

    def refusal(self, content):
        path = self.folder / "apple.scenario"
        path.write_bytes(content)
        return run("list", "--root", path, status=1).stderr

    def test_a_capture_replays_as_a_folder_and_as_one_file(self):
        folder = self.folder / "mac"
        report = run("doctor", "--demo=apple-m4", "--capture", folder).stdout
        self.assertIn(f"only the file {folder}/apple.scenario", report)
        self.assertNotIn("llama3", (folder / "apple.scenario").read_text())
        self.assert_is_the_m4(folder)
        self.assert_is_the_m4(folder / "apple.scenario")

    def test_format_1_opens(self):
        sample = self.assert_is_the_m4(SCENARIO)
        self.assertAlmostEqual(device(sample, "gpu0")["temperature_c"]["mean"], 64.559, 2)
        self.assertAlmostEqual(device(sample, "gpu0")["busy_ratio"], 0.697, 2)
        self.assertAlmostEqual(device(sample, "system")["power_w"], 31.583, 2)

    def test_it_may_have_passed_through_an_editor(self):
        path = self.folder / "pasted.txt"
        path.write_bytes(b"\xef\xbb\xbf" + SCENARIO.read_bytes().replace(b"\n", b" \r\n\r\n"))
        self.assert_is_the_m4(path)

    def test_a_bad_one_is_refused_with_the_cause(self):
        whole = SCENARIO.read_bytes()
        self.assertIn("cut short", self.refusal(whole[:whole.index(b"smc |")]))
        self.assertIn("line 7 of", self.refusal(whole.replace(b"<0000000004000000>", b"<0x>")))
        self.assertIn("newer ergtop", self.refusal(whole.replace(b"| 1\n", b"| 2\n", 1)))
        self.assertIn("UTF-8", self.refusal(whole.decode().encode("utf-16")))
        self.assertIn("2 MiB at most", self.refusal(whole + b"\n" * (2 << 20)))


class MacTest(TestCase):
    def test_run_adds_the_three_parts_and_not_the_system(self):
        path = self.folder / "result.json"
        run("run", "--demo=apple-m4", "--json", path, "sleep", "0.5")
        result = parse_json(path.read_text())
        counted = [each for each in result["devices"] if each["in_total"]]
        self.assertEqual({each["id"]: each["energy_domains"] for each in counted},
                         {"gpu0": ["gpu"], "npu0": ["ane"], "cpu0": ["core", "dram"]})
        self.assertAlmostEqual(result["energy_j"], sum(each["energy_j"] for each in counted), 2)

    def test_the_table_has_no_heading_over_nothing(self):
        self.assertNotRegex(run("--demo=apple-m4", "-i", "300ms").stdout, r"(?m)^  \w+ *$")

    def test_macmons_keys_have_their_true_meaning(self):
        lines = parse_lines(run("as", "--root", SCENARIO, "macmon", "pipe", "-s5", "-i200",
                                "--soc-info").stdout)
        line = next(each for each in lines if None not in each.values())
        self.assertAlmostEqual(line["all_power"],
                               line["cpu_power"] + line["gpu_power"] + line["ane_power"], 5)
        self.assertAlmostEqual(line["chip_power"],
                               line["all_power"] + line["ram_power"] + line["dcs_power"], 5)
        self.assertEqual(line["ecpu_usage"], [line["ecpu_freq_mhz"], line["ecpu_scaled_ratio"]])
        self.assertLess(line["gpu_usage"][1], line["gpu_active_ratio"])
        self.assertEqual([core["core_id"] for core in line["ecpu_cores"]], list(range(6)))
        self.assertEqual([tier["label"] for tier in line["cpu_tiers"]], ["E", "P"])
        self.assertEqual(line["cpu_tiers"][1]["cores"], line["pcpu_cores"])
        self.assertEqual([core["active_ratio"] for core in line["pcpu_cores"]][3], 0)
        self.assertEqual((line["soc"]["chip_name"], line["soc"]["gpu_cores"]), ("Apple M4", 10))
        self.assertEqual(line["soc"]["gpu_freqs"][:2], [0, 338])
        self.assertEqual(line["gpu_mem_in_use"], 6419382272)
        self.assertEqual(line["fans"], [{"name": "fan0", "rpm": 1785, "max_rpm": 4900}])


class MacViewTest(ViewCase):
    def test_the_overview_has_tiers_and_each_power_with_mean_and_peak(self):
        self.watch("--demo=apple-m6", "-i", "100ms", size=(92, 24))
        self.see(r"^ E +6 E-cores +\d+% .* MHz\n P +4 P-cores .*\n S +2 S-cores .*\nsys .* rpm$")
        self.see(r"^CPU +[\d.]+ W +GPU +[\d.]+ W +ANE +[\d.]+ W\n"
                 r"(mean [\d.]+ W +peak [\d.]+ W *){3}")

    def test_the_one_engine_has_no_column(self):
        self.watch("--demo=apple-m4", "-i", "100ms")
        self.see(r"LOAD +MEAN +CPU ")

    def test_a_tier_opens_its_cpu(self):
        self.replay([first_with("core_count", "--demo=apple-m6") | {"elapsed_s": 1}],
                    TERM="xterm-256color")
        self.click("S-cores")
        self.see("Apple M6")
        self.see_no("S-cores")
