"""Helpers for the tests of bills."""

from collections import Counter

from support import TestCase, parse_json, run


def rows_of(bill):
    return {row["name"]: row for row in bill["rows"]}


def column(bill, key="energy_kwh"):
    return {row["name"]: round(row[key], 6) for row in bill["rows"] if key in row}


class BillCase(TestCase):
    def bill(self, *arguments, zone="UTC0", **options):
        """Its rows must add up to its total."""
        bill = parse_json(run("report", *arguments, "--json=-", env={"TZ": zone}, **options).stdout)
        for key in "energy_kwh", "wasted_kwh", "busy_gpu_h", "cost":
            total = bill["total"].get(key, 0)
            self.assertAlmostEqual(sum(row.get(key, 0) for row in bill["rows"]), total,
                                   delta=1e-5 * total + 1e-7, msg=key)
        return bill

    def assert_rows_add_up(self, parts, whole):
        for key in "energy_kwh", "wasted_kwh", "busy_gpu_h", "held_gpu_h":
            sums = Counter()
            for part in parts:
                sums.update({row["name"]: row.get(key, 0) for row in part["rows"]})
            self.assertEqual(sorted(sums), sorted(rows_of(whole)))
            for name, row in rows_of(whole).items():
                if key != "held_gpu_h" or row["kind"] != "unknown":
                    self.assertAlmostEqual(sums[name], row.get(key, 0), delta=1e-6, msg=(name, key))
