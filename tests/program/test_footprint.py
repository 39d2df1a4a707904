"""Large amounts, cost and CO2e, on recordings whose figures are known."""

import json

from support import CARD, parse_json, reads_recordings, run
from support_guides import run_examples
from support_run import RunTestCase

RATES = ("--price", "0.30EUR", "--carbon", 400, "--pue", 1.25)


def recording(hours, watts=500, ends=True, beside=(), **start):
    """A run of one GPU with steady power, and a sample for each hour."""
    def sample(hour):
        end_s = 1000 + 3600 * hour
        device = {"id": CARD, "kind": "gpu", "name": "Radeon", "in_total": True,
                  "driver": "xe", "driver_version": "7",
                  "energy_j": watts * 3600 * hour, "energy_method": "counter",
                  "sensor_period_s": 0.001, "command_role": "used",
                  "command_energy_j": watts * 1800 * hour,
                  "energy_steps": [[end_s - 3600, watts * 3600 * (hour - 1)],
                                   [end_s, watts * 3600 * hour]]}
        return {"type": "sample", "host": "node1", "monotonic_s": end_s, "elapsed_s": 3600 * hour,
                "interval_s": 3600, "devices": [device, *beside],
                "unmeasured": [other["id"] for other in beside]}

    lines = [{"type": "start", "host": "node1", "command": ["app"], **start},
             *map(sample, range(1, hours + 1)), *ends * [{"type": "end", "exit_status": 0}]]
    return "".join(json.dumps({"format": 1, **line}) + "\n" for line in lines)


@reads_recordings
class ReportTest(RunTestCase):
    def report(self, text, *arguments, **options):
        path = self.folder / "r.jsonl"
        path.write_text(text)
        return run("report", path, "--json", self.json, *arguments, **options).stdout

    def test_large_amounts_are_in_kwh_and_hours(self):
        page = self.folder / "page.html"
        summary = self.report(recording(720), "--html", page)
        self.assertRegex(summary, r"Devices drew +360\.0 kWh \+/- 0\.40 J\n")
        self.assertRegex(summary, r"Time +720\.0 h\n")
        self.assertNotRegex(summary, r"\d{7}")
        for figure in ("360.0 kWh", "720.0 h", "Energy (kWh)"):
            self.assertIn(figure, page.read_text())
        self.assertAlmostEqual(self.result()["energy_j"], 360 * 3.6e6, delta=1)

    def test_cost_and_co2e_are_those_of_the_energy_times_the_pue(self):
        page = self.folder / "page.html"
        summary = self.report(recording(720), *RATES, "--html", page)
        self.assertRegex(summary, r"With facility +450\.0 kWh at a PUE of 1\.25 .*\n"
                                  r"  Cost +135\.00 EUR at 0\.30 EUR/kWh .*\n"
                                  r"  CO2e +180 kg at 400 g/kWh")
        self.assertIn("<dd>135.00 EUR</dd>", page.read_text())
        expected = {"cost": 135, "co2e_g": 180000, "facility_energy_j": 450 * 3.6e6, "pue": 1.25,
                    "command_cost": 67.5, "command_co2e_g": 90000, "price_per_kwh": 0.3}
        for key, number in expected.items():
            self.assertAlmostEqual(self.result()[key] / number, 1, places=6, msg=key)
        self.assertEqual((self.result()["currency"], self.result()["partial"]), ("EUR", False))

    def test_no_rate_is_assumed(self):
        summary = self.report(recording(2), "--carbon", 0)
        self.assertNotIn("Cost", summary)
        self.assertEqual({key: self.result().get(key) for key in ("co2e_g", "cost", "pue")},
                         {"co2e_g": 0, "cost": None, "pue": None})

    def test_an_option_comes_before_the_environment(self):
        rates = {"ERGTOP_PRICE": "9", "ERGTOP_CARBON": "100", "ERGTOP_PUE": ""}
        self.report(recording(2), "--price", 2, env=rates)
        self.assertAlmostEqual(self.result()["cost"], 2, places=5)
        self.assertAlmostEqual(self.result()["co2e_g"], 100, places=3)

    def test_a_price_may_be_typed_as_it_is_on_a_bill(self):
        for typed, shown in {"0,30": "0.300", "$0.30": "$0.300", " € 0,300 ": "€0.300",
                             ".3 EUR / kWh": "0.300 EUR", "CHF0.30": "CHF 0.300", "30p": "30.00 p",
                             "1500": "1500.00", "0": "0.00"}.items():
            with self.subTest(typed):
                summary = self.report(recording(2), "--price", typed, env={"LC_ALL": "C.UTF-8"})
                self.assertIn(f"Cost            {shown} at ", summary)

    def test_the_cost_of_a_part_is_a_least_amount(self):
        silent = {"id": "0000:04:00.0", "kind": "gpu", "command_role": "used"}
        for text in (recording(2, beside=[silent]), recording(2, ends=False),
                     recording(2, job="j", rank=0, ranks=2)):
            self.assertRegex(self.report(text, *RATES), r"Cost +at least 0\.375 EUR .* missing\n"
                                                        r"  CO2e +at least 500 g")
            self.assertTrue(self.result()["partial"])

    def test_the_methods_name_the_hardware_the_sensors_and_the_doubts(self):
        paragraph = self.report(recording(720), "--methods", *RATES)
        self.assertEqual(paragraph.count("\n"), 1)
        for words in ("1 Radeon GPU (energy counter, time resolution 1 ms; driver xe 7)",
                      "In 720.0 h these devices drew 360.0 kWh +/- 0.40 J",
                      "on 1 node", "estimated at 180.0 kWh",
                      "but not the variation between runs", "gain error", "CPUs, memory, fans",
                      "comes to 450.0 kWh", "emits 180 kg", "costs 135.00 EUR"):
            self.assertIn(words, paragraph)

    def test_the_methods_say_what_is_missing(self):
        silent = {"id": "x", "kind": "npu", "name": "\033[2J", "command_role": "used"}
        text = recording(2, beside=[silent], ends=False, job="j", rank=0, ranks=4)
        paragraph = self.report(text, "--methods", *RATES)
        for words in ("It lacks 1 ?[2J NPU", "3 of the ranks left no recording",
                      "1 of the recordings ended early", "costs at least 0.375 EUR"):
            self.assertIn(words, paragraph)

    def test_the_methods_credit_the_tool_that_measured(self):
        self.assertIn("using the output of qmassa",
                      self.report(recording(2, imported_from="qmassa"), "--methods"))

    def test_the_methods_are_never_dropped_for_another_output(self):
        refusal = run("report", "--methods", "--json", "-", self.folder, status=2)
        self.assert_complaint(refusal, "--methods")

    def test_the_examples_of_the_guide_run(self):
        program = self.folder / "train.sh"
        program.write_text("#!/bin/sh\nsleep 0.1\n")
        program.chmod(0o755)
        printed = run_examples("run.md", "Cost, CO2e and methods", self.folder)
        self.assertRegex(printed.stderr, r"Cost +0\.\d+ EUR at 0\.30 EUR/kWh")
        self.assertRegex(printed.stdout, r"Energy was measured .* PUE of 1\.2.* 380 g CO2e/kWh")


class RunTest(RunTestCase):
    def test_a_command_has_its_cost(self):
        summary = self.measure("--demo", *RATES, "sleep", 0.1)
        self.assertRegex(summary, r"Cost +0\.0000+\d{3} EUR")
        result = self.result()
        self.assertAlmostEqual(result["cost"] / result["energy_j"] * 3.6e6, 0.375, places=3)

    def test_what_was_not_measured_has_no_cost(self):
        summary = self.measure("--root", self.tree(), *RATES, "true")
        self.assertNotIn("Cost", summary)
        self.assertFalse({"cost", "co2e_g"} & self.result().keys())

    def test_a_rate_that_could_mean_something_else_is_refused_with_the_reason(self):
        for option, typed, reason in [
                ("--price", "1,500", "no comma for thousands"),
                ("--price", "1.234,5", "price of a kWh"),
                ("--price", "-bash.30", "single quotes"),
                ("--price", "/bin/sh.30", "single quotes"),
                ("--price", "job.30", "'$0.30'"),
                ("--price", "80 EUR/MWh", "price of a kWh"),
                ("--price", "-0.3", "price of a kWh"),
                ("--price", "\N{MINUS SIGN}0.3", "price of a kWh"),
                ("--price", "nan", "price of a kWh"),
                ("--price", "1e99", "price of a kWh"),
                ("--price", "1\033[2J", "price of a kWh"),
                ("--carbon", "0.4kg", "grams"),
                ("--pue", "0.8", "from 1 to 10"),
                ("--pue", "120%", "from 1 to 10")]:
            with self.subTest(typed):
                self.assert_complaint(run("run", option, typed, "true", status=2), option, reason)

    def test_a_bad_variable_is_named_and_stops_only_the_commands_that_read_it(self):
        bad = {"ERGTOP_PUE": "high"}
        self.assert_complaint(run("run", "true", status=2, env=bad), "ERGTOP_PUE", "'high'")
        parse_json(run("pipe", "--demo", "-n", 1, "-i", 20, env=bad).stdout)
