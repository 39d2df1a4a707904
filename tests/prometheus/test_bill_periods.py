"""Bills for periods of a made-up past under the real Prometheus. Each test has its own months."""

import csv
import re
import shlex
import shutil
import tempfile
import time
import unittest
from pathlib import Path

from support import PROJECT, parse_json, run
from support_bill import BillCase, column, rows_of
from support_prometheus import HOUR_S, History, Holder, Prometheus, at
from support_serve import ServeCase

GUIDE = (PROJECT / "docs" / "bill.md").read_text()
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
HAVANA = "CST5CDT,M3.2.0/0,M11.1.0/1"
KEPT = "--storage.tsdb.retention.time=100y"
AWKWARD = '=cmd|"<b>\u202e'


def holder(start, end, watts=1000, load=1, **labels):
    return Holder(labels, at(start), at(end), watts, load)


def add_guide(history):
    history.add_start("gpu01", at("2026-02-27"), at("2026-04-02"), [
        holder("2026-02-28", "2026-03-21", 2400, 0.9, user="alice", slurm_job="4711"),
        holder("2026-03-05", "2026-03-25", 120, 0, user="carol", slurm_job="4802")],
        targets=[{"cluster": "a"}])
    bob = {"user": "bob", "pod_uid": "7f", "pod_namespace": "vision", "pod_name": "train-0"}
    history.add_start("gpu02", at("2026-02-27"), at("2026-03-10T08:00"), [
        holder("2026-03-02", "2026-03-10T08:00", 650, 0.6, **bob)], targets=[{"cluster": "a"}])
    history.add_start("gpu02", at("2026-03-10T14:00"), at("2026-04-02"), [
        holder("2026-03-10T15:00", "2026-03-28", 650, 0.6, **bob)], targets=[{"cluster": "a"}])
    now_s = int(time.time())
    history.add_start("gpu01", now_s - 30 * HOUR_S, now_s,
                      [Holder({"user": "alice", "slurm_job": "9"}, now_s - 30 * HOUR_S, now_s)])


def add_outage(history):
    """Two servers miss different scrapes, and both miss three days around the month's end."""
    outage = at("2024-01-30T01:00"), at("2024-02-02")
    holders = [holder("2024-01-25", "2024-02-05", user="long", slurm_job="7"),
               holder("2024-01-31", "2024-02-01T12:00", 500, 0, user="unseen", slurm_job="8"),
               holder("2024-01-26", "2024-01-27", user="twice", slurm_job="9"),
               holder("2024-02-03", "2024-02-04", user="twice", slurm_job="9")]
    for replica, lost in ("a", "2024-01-26"), ("b", "2024-02-03"):
        history.add_start("n1", at("2024-01-25"), at("2024-02-06"), holders,
                          [outage, (at(lost), at(lost) + 30 * HOUR_S)],
                          [{"replica": replica, "instance": f"n1-{replica}"}], gpus_id="1")
        history.start_count -= replica == "a"


def add_retention(history):
    """All before the 10th has been deleted."""
    history.add_start("n1", at("2024-03-01"), at("2024-04-12"), [
        holder("2024-03-01", "2024-04-12", user="old"),
        holder("2024-04-10T00:30", "2024-04-10T02:00", user="new")], [(0, at("2024-04-10"))])


def add_oddities(history):
    day = at("2024-06-01"), at("2024-06-02")
    for instance, user in ("a:1", AWKWARD), ("b:1", "other"):
        pod = {"pod_uid": instance, "pod_namespace": "ml", "pod_name": "p"}
        history.add_start("localhost", *day, [
            Holder({"user": user, **pod}, *day),
            Holder({"user": "other", "overflow": "true"}, *day, 10), Holder({}, *day, 1)],
            targets=[{"instance": instance}])
    history.add_start("demo", *day, [Holder({"user": "fake"}, *day)], simulated="true")
    history.add("ergtop_node_info", {"job": "ergtop", "instance": "o:1", "host": "old"}, day[1], 1)
    for job in "ergtop", "node":
        history.add("up", {"job": job, "instance": f"dead-{job}:1"}, day[1], 0)
    for port in 1, 2:
        history.add_start("n2", at("2024-07-01"), at("2024-07-02"), [],
                          targets=[{"instance": f"n2:{port}"}], gpus_id="2")
    days = at("2024-07-31"), at("2024-08-02")
    for cluster, user, watts in ("a", "ann", 1000), ("b", "bob", 500), ("é(", "bob", 250):
        history.add_start(cluster, *days, [Holder({"user": user, "slurm_job": "7"}, *days, watts)],
                          targets=[{"cluster": cluster}])
    history.add_start("n3", at("2024-11-02"), at("2024-11-05"), [])


class PeriodTest(BillCase, ServeCase):
    @classmethod
    def setUpClass(cls):
        cls.store = Path(tempfile.mkdtemp(prefix="ergtop-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.store)
        cls.history = History()
        for add in add_guide, add_outage, add_retention, add_oddities:
            add(cls.history)
        cls.history.store(cls.store)
        cls.prometheus = Prometheus(cls.store, {}, KEPT)
        cls.addClassCleanup(cls.prometheus.stop)

    def period(self, start, end, *arguments, url=None):
        return "--prometheus", url or self.prometheus.url, "--from", start, "--to", end, *arguments

    def gaps(self, bill):
        return [(gap["node"], gap["from"][:13], gap["to"][:13]) for gap in bill["gaps"]]

    def test_the_made_up_series_are_those_that_serve_gives(self):
        real = self.serve("--demo=nvidia-node").metrics()
        for name in {series.partition("{")[0] for series in self.history.series} - {"up"}:
            if not name.startswith("ergtop_pod_"):
                [(labels, _), *_] = real.select(name.removeprefix("ergtop_"))
                made_up = next(each for each in self.history.series if each.startswith(name + "{"))
                for label in "since", "serve_id":
                    self.assertEqual(label in labels, f",{label}=" in made_up, name)

    def test_months_add_up_across_an_outage_that_two_servers_scraped_around(self):
        january, february, both = (
            self.bill(*self.period(f"2024-{start}", f"2024-{end}"))
            for start, end in (("01-25", "02-01"), ("02-01", "02-06"), ("01-25", "02-06")))
        self.assertEqual(column(both), {"long": 264, "twice": 48, "unseen": 18, "(not held)": 28.8})
        self.assertEqual(column(both, "wasted_kwh")["unseen"], 18)
        self.assertEqual((both["gaps"], both["notes"], both["node_count"]), ([], [], 1))
        self.assert_rows_add_up([january, february], both)
        self.assertEqual(column(january), {"long": 120, "twice": 24, "(not held)": 12})
        self.assertEqual(self.gaps(january), [("n1", "2024-01-30T00", "2024-02-01T00")])
        self.assertRegex(*february["notes"], "has 48.00 h of nodes' time before it")

    def test_a_job_that_comes_back_is_one_row(self):
        bill = self.bill(*self.period("2024-01-01", "2024-03-01", "--by=job"))
        self.assertEqual(column(bill, "held_gpu_h"), {"7": 264, "9": 48, "8": 36})

    def test_jobs_of_one_number_are_told_apart_by_their_users(self):
        rows = self.bill(*self.period("2024-08-01", "2024-08-02", "--by=job"))["rows"]
        self.assertEqual([(row["name"], row.get("user"), row["energy_kwh"]) for row in rows],
                         [("7", "ann", 24), ("7", "bob", 18), ("(not held)", None, 7.2)])

    def test_a_match_may_name_a_target_a_host_or_a_start(self):
        [serve_id] = {re.search(r'serve_id="\w+"', each)[0] for each in self.history.series
                      if 'cluster="b"' in each and "serve_id" in each}
        for match in 'cluster="b"', 'host="b"', serve_id:
            bill = self.bill(*self.period("2024-08-01", "2024-08-02", "--match", match))
            self.assertEqual(column(bill), {"bob": 12, "(not held)": 2.4})

    def test_a_period_beyond_retention_counts_from_the_first_scrape_and_says_so(self):
        bill = self.bill(*self.period("2024-04-01", "2024-04-12"))
        self.assertEqual(column(bill), {"old": 48, "new": 1.5, "(not held)": 4.8})
        self.assertEqual(self.gaps(bill), [("n1", "2024-04-01T00", "2024-04-10T00")])
        self.assertRegex(*bill["notes"], "Left out is 1056 kWh")

    def test_a_server_with_a_low_limit_on_samples_gives_the_same_bill(self):
        shutil.copytree(self.store / "data", self.folder / "data")
        strict = Prometheus(self.folder, {}, KEPT, "--query.max-samples=100")
        self.addCleanup(strict.stop)
        for dates in ("2026-03-01", "2026-04-01"), ("2024-04-01", "2024-04-12"):
            self.assertEqual(self.bill(*self.period(*dates, url=strict.url)),
                             self.bill(*self.period(*dates)))

    def test_a_day_is_as_long_as_the_local_clocks_make_it(self):
        for zone, start, end, hours in ((BERLIN, "2026-03-29", "2026-03-30", 23),
                                        (HAVANA, "2024-11-03", "2024-11-04", 25),
                                        (HAVANA, "2026-03-08", "2026-03-09", 23)):
            bill = self.bill(*self.period(start, end), zone=zone)
            self.assertEqual(bill["duration_s"], hours * HOUR_S)
            self.assertEqual(column(bill)["(not held)"], bill["node_count"] * hours / 10)

    def test_real_nodes_leave_simulated_ones_out_and_those_without_data_are_named(self):
        bill = self.bill(*self.period("2024-06-01", "2024-06-02", "--by=node"))
        self.assertEqual(column(bill), {"localhost (a:1)": 26.664, "localhost (b:1)": 26.664})
        self.assertEqual([gap["node"] for gap in bill["gaps"]], ["dead-ergtop:1", "old"])
        self.assertEqual(bill["notes"], ["Simulated nodes are left out: 1."])
        demo = self.bill(*self.period("2024-06-01", "2024-06-02", '--match={instance=~"demo.*"}'))
        self.assertEqual((demo["simulated"], column(demo)["fake"]), (True, 24))

    def test_pods_of_one_name_stay_apart_and_the_nameless_have_their_rows(self):
        def rows(by):
            bill = self.bill(*self.period("2024-06-01", "2024-06-02", "--by", by))
            return [(row["kind"], row["name"], row["energy_kwh"]) for row in bill["rows"][:-1]]

        self.assertEqual(rows("pod"), [("pod", "ml/p", 24)] * 2 + [("unknown", "(no pod)", 0.528)])
        self.assertEqual(rows("namespace")[0], ("namespace", "ml", 48))
        self.assertEqual(rows("user"), [("user", AWKWARD, 24), ("user", "other", 24),
                                        ("others", "(others)", 0.48),
                                        ("unknown", "(unknown)", 0.048)])

    def test_two_processes_on_the_same_gpus_are_refused_with_a_remedy_that_works(self):
        period = self.period("2024-07-01", "2024-07-02")
        result = run("report", *period, status=1, env={"TZ": "UTC0"})
        self.assert_complaint(result, "n2:1", "n2:2")
        bill = self.bill(*period, *shlex.split(result.stderr.partition(" with ")[2]))
        self.assertEqual(bill["total"]["energy_kwh"], 2.4)

    def test_a_period_without_data_and_a_faulty_match_say_why(self):
        for arguments, words in ((("2020-01-01", "2020-02-01"), "how long it keeps data"),
                                 (("2090-01-01", "2090-02-01"), "in the future"),
                                 (("2024-06-01", "2024-06-03", '--match=instance="o:1"'), "newer"),
                                 (("2024-06-01", "2024-06-02", "--match=a=b"), "parse error")):
            self.assert_complaint(run("report", *self.period(*arguments), status=1), words)

    def test_time_to_come_is_no_gap(self):
        bill = self.bill(*self.period("1d", f"{time.gmtime().tm_year + 2}-01-01"))
        self.assertEqual(bill["notes"][0], "The period has not ended.")
        self.assertLessEqual(sum(gap["duration_s"] for gap in bill["gaps"]), HOUR_S + 600)

    def test_each_example_of_the_guide_runs_and_the_first_prints_what_the_guide_shows(self):
        (self.folder / "token").write_text("secret\n")
        (self.folder / "week").mkdir()
        run("pipe", "--demo=nvidia-node", "-n3", "-i20", "--record=week/a.jsonl", cwd=self.folder)
        outputs = []
        for example in re.findall(r"^    ergtop (report (?:.*\\\n)*.*)", GUIDE, re.MULTILINE):
            example = re.sub(r"https?://\S+", self.prometheus.url, example.replace("\\\n", ""))
            outputs.append(run(*shlex.split(example, comments=True), env={"TZ": BERLIN},
                               cwd=self.folder).stdout)
        self.assertGreater(len(outputs), 4)
        self.assertEqual(outputs[0], re.search(r"```text\n(.*?)```", GUIDE, re.DOTALL)[1])
        self.assertRegex(outputs[1], r"\n9 +alice +2[34]\.")
        with (self.folder / "march.csv").open() as file:
            [vision, *_] = (row for row in csv.DictReader(file) if row["kind"] == "namespace")
        bill = parse_json((self.folder / "march.json").read_text())
        self.assertEqual(float(vision["cost"]), rows_of(bill)["vision"]["cost"])
        self.assertIn("<td>vision</td>", (self.folder / "march.html").read_text())


if __name__ == "__main__":
    unittest.main()
