"""Cost and CO2e in Python."""

import os
import re
import time
from functools import partial
from types import SimpleNamespace
from unittest import mock

import ergtop
from support import PROJECT, TestCase


class RatesTest(TestCase):
    def test_the_example_of_the_guide_gives_cost_and_co2e(self):
        guide = (PROJECT / "docs/python.md").read_text(encoding="utf-8")
        names = {"ergtop": SimpleNamespace(measure=partial(ergtop.measure, demo="arc")),
                 "train": lambda: time.sleep(0.1), "print": mock.Mock()}
        exec(re.search(r"```python\n(with ergtop.measure\(price.*?)```", guide, re.S)[1], names)
        cost, co2e_g, is_partial = names["print"].call_args.args
        facility_kwh = 1.2 * names["m"].energy_j / 3.6e6
        self.assertAlmostEqual(cost / facility_kwh, 0.30, places=4)
        self.assertAlmostEqual(co2e_g / facility_kwh, 380, places=1)
        self.assertFalse(is_partial)

    def test_the_environment_stands_in_and_nothing_is_assumed(self):
        with mock.patch.dict(os.environ, ERGTOP_PRICE="0,25 EUR"), ergtop.measure(demo="arc") as m:
            time.sleep(0.05)
        self.assertEqual((m.result["price_per_kwh"], m.result["currency"]), (0.25, "EUR"))
        self.assertIsNone(m.co2e_g)

    def test_a_bad_rate_is_named_before_the_block_runs(self):
        with self.assertRaisesRegex(ergtop.Error, "pue needs a factor from 1 to 10.*'0.5'"):
            with ergtop.measure(demo="arc", pue=0.5):
                self.fail()
