"""%%ergtop in the real IPython, and results in the real pandas. `make test-notebook` runs it."""

import json
import os
import time
import unittest
from html.parser import HTMLParser

import ergtop
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from support import CARD, FIXTURES, TestCase, run
from support_jobs import example
from traitlets.config import Config

# The simulator's truth for --demo=arc.
CARD_W = 132.24
NAME = '<script>alert("$x$")</script> & \x1b[2J'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


class NotebookTest(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        cls.shell.run_cell("%load_ext ergtop\nimport ergtop, json, time").raise_error()

    def cell(self, source):
        """Gives its outcome, and what it displayed."""
        with capture_output() as self.printed:
            outcome = self.shell.run_cell(source)
        return outcome, [output.data for output in self.printed.outputs]

    def test_the_guides_cells_run(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        run("report", FIXTURES / "run-format-1.jsonl", "--json", "report.json")
        names = self.shell.user_ns
        names["solve"] = lambda: time.sleep(0.1)
        for words in "%%ergtop", "to_pandas":
            self.cell(example("python.md", words))[0].raise_error()
        self.assertEqual(names["regions"].set_index("path").calls["solve"], 1)
        self.assertIn("energy_j", names["devices"])

    def test_a_cell_is_measured_keeps_its_names_and_value_and_its_text_stays_text(self):
        outcome, [shown, *_] = self.cell(
            f"%%ergtop m --demo arc --devices {CARD}\n"
            f"with ergtop.region({NAME!r}, work={{'<b>': 10}}):\n    time.sleep(0.5)\n"
            "n = 20\nn + 1")
        measured = self.shell.user_ns["m"]
        self.assertEqual((outcome.result, self.shell.user_ns["n"]), (21, 20))
        self.assertAlmostEqual(measured.energy_j / measured.duration_s, CARD_W, delta=2)
        page = Page(shown["text/html"])
        self.assertEqual(page.tags, {"div", "table", "thead", "tbody", "tr", "th", "td", "p"})
        self.assertRegex(shown["text/plain"], r'\n"(measured|fitted|apportioned)" (was|is) ')
        for text in "SIMULATED", NAME.replace("\x1b", "\ufffd"):
            self.assertIn(text, page.texts)
            self.assertIn(text, shown["text/plain"])
        [drawn] = [text for text in page.texts if "±" in text][:1]
        self.assertAlmostEqual(float(drawn.split()[0]), measured.energy_j, delta=0.1)

        row = measured.to_pandas().set_index("name").loc[NAME]
        self.assertAlmostEqual(row["energy_per_work_j.<b>"], row.energy_j / 10, 5)
        self.assertTrue(row.simulated)
        self.assertEqual(measured.to_pandas("total").energy_j.tolist(), [measured.energy_j])

    def test_a_failing_cell_fails_and_still_shows_its_energy(self):
        for error in ZeroDivisionError, KeyboardInterrupt:
            outcome, [shown] = self.cell(f"%%ergtop --demo arc\nraise {error.__name__}")
            self.assertIsInstance(outcome.error_in_exec, error)
            self.assertIn("Devices drew", shown["text/html"])

    def test_bad_options_run_nothing(self):
        for line in "--speed 3", "2x", "--demo no-such-machine":
            outcome, shown = self.cell(f"%%ergtop {line}\nhas_run = True")
            self.assertEqual((outcome.success, shown), (False, []))
            self.assertNotIn("has_run", self.shell.user_ns)

    def test_without_a_sensor_no_figure_is_made_up(self):
        _, [shown] = self.cell(f"%%ergtop m --root {self.folder} --sources drm\npass")
        self.assertIn("not measured", shown["text/plain"])
        self.assertNotIn("energy_j", self.shell.user_ns["m"].to_pandas("total"))

    def test_several_runs_are_numbered_and_a_wrong_table_is_told_the_choices(self):
        result = json.loads((FIXTURES / "result-format-1.json").read_text())
        totals = ergtop.to_pandas({"runs": [result, result]}, "total")
        self.assertEqual(totals.run.tolist(), [1, 2])
        self.assertRaisesRegex(ValueError, "regions, devices", ergtop.to_pandas, result, "gpus")


if __name__ == "__main__":
    unittest.main()
