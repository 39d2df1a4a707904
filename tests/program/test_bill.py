"""Bills from recordings, and the client of Prometheus against a server that is made up here."""

import csv
import http.server
import io
import json
import os
import threading
import unittest
from datetime import datetime, timedelta, timezone

from support import reads_recordings, run
from support_bill import BillCase, column, rows_of

START = datetime(2026, 2, 28, 22, 0, 30, tzinfo=timezone.utc)
AWKWARD = '=1+1,"<script>\x1b[2J\u202e'
TOKEN = "s3cret-t0ken"


def sample(minute, users, host="n1", booted_s=0, **more):
    """Each user's GPU draws 6 kW, and so 0.1 kWh a minute. Another draws 600 W for nobody."""
    time_s = 60 * minute
    sums = {"energy_j": 6000 * time_s, "held_energy_j": 6000 * time_s, "gpu_held_s": time_s}
    devices = [{"id": f"gpu{index}", "kind": "gpu", **sums, "clients": [
        {"pid": 5, "user": user, **sums, "wasted_energy_j": 0, "busy_s": time_s / 2}]}
        for index, user in enumerate(users)]
    devices += [{"id": "spare", "kind": "gpu", "energy_j": 600 * time_s, "gpu_held_s": 0},
                {"id": "cpu0", "kind": "cpu", "energy_j": 900 * time_s}]
    return {"format": 1, "type": "sample", "time": (START + timedelta(minutes=minute)).isoformat(),
            "monotonic_s": 1000 + time_s - booted_s, "elapsed_s": time_s, "interval_s": 60,
            "host": host, "devices": devices, **more}


def minutes(first, last, users=("ann",), **more):
    return [sample(minute, users, **more) for minute in range(first, last + 1)]


@reads_recordings
class RecordingTest(BillCase):
    def write(self, samples, name="a.jsonl"):
        (self.folder / name).write_text("".join(json.dumps(each) + "\n" for each in samples))
        return self.folder / name

    def test_each_figure_and_rate(self):
        bill = self.bill(self.write(minutes(1, 60)), "--by=user", "--price=0.25", "--carbon=400",
                         "--pue=1.5")
        self.assertEqual(rows_of(bill)["ann"], {
            "kind": "user", "name": "ann", "energy_kwh": 6, "held_gpu_h": 1, "busy_gpu_h": 0.5,
            "wasted_kwh": 0, "unheld_kwh": 0, "facility_kwh": 9, "cost": 2.25, "co2e_kg": 3.6})
        self.assertEqual(column(bill), {"ann": 6, "(not held)": 0.6})
        self.assertEqual((bill["from"], bill["duration_s"], bill["gaps"], bill["notes"]),
                         ("2026-02-28T22:00:30+00:00", 3600, [], []))

    def test_two_months_divide_the_sample_between_them_at_local_midnight(self):
        path = self.write(minutes(1, 180))
        for zone, february_kwh in ("UTC0", 11.95), ("CET-1", 5.95):
            parts = [self.bill(path, "--by=user", bound, "2026-03-01", zone=zone)
                     for bound in ("--to", "--from")]
            self.assertEqual(column(parts[0])["ann"], february_kwh)
            self.assert_rows_add_up(parts, self.bill(path, "--by=user"))
        self.assertEqual(column(self.bill(path, "--by=user", "--from=1h", "--to=1d"))["ann"], 12)

    def test_time_that_two_files_have_counts_once_and_a_file_goes_on_from_the_one_before(self):
        self.write(minutes(1, 30))
        self.write(minutes(31, 40), "b.jsonl")
        self.write(minutes(20, 60), "c.jsonl")
        bill = self.bill(self.folder, "--by=user")
        self.assertEqual((column(bill)["ann"], bill["gaps"]), (6, []))

    def test_the_lines_of_two_hosts_may_alternate(self):
        pairs = zip(minutes(1, 10), minutes(1, 10, ["bob"], host="n2"))
        bill = self.bill(self.write(each for pair in pairs for each in pair), "--by=user")
        self.assertEqual(column(bill), {"ann": 1, "bob": 1, "(not held)": 0.2})

    def test_two_machines_of_one_name_both_count(self):
        self.write(minutes(1, 10))
        self.write(minutes(1, 10, booted_s=500), "b.jsonl")
        self.assertEqual(column(self.bill(self.folder, "--by=user"))["ann"], 2)

    def test_sums_from_before_a_file_are_not_its_own_and_the_missing_time_is_named(self):
        self.write(minutes(1, 60))
        self.write(minutes(50, 60, ["bob"], host="n2"), "b.jsonl")
        bill = self.bill(self.folder, "--by=node")
        self.assertEqual(column(bill), {"n1": 6.6, "n2": 1.1})
        self.assertEqual([(gap["node"], gap["duration_s"]) for gap in bill["gaps"]], [("n2", 3000)])
        self.assert_complaint(run("report", self.folder, "--by=node", "--csv=-"), "lacks 3000 s")

    def test_a_pid_that_is_used_again_begins_from_nothing(self):
        later = minutes(11, 15, ["bob"])
        for each, own in zip(later, minutes(1, 5, ["bob"])):
            each["devices"][0]["clients"] = own["devices"][0]["clients"]
        self.assertEqual(column(self.bill(self.write(minutes(1, 10) + later), "--by=user")),
                         {"ann": 1, "bob": 0.5, "(not held)": 0.15})

    def test_simulated_files_are_left_out_of_a_real_bill(self):
        demo = self.write(minutes(1, 10, ["fake"], simulated=True), "demo.jsonl")
        self.write(minutes(1, 10))
        bill = self.bill(self.folder, "--by=user")
        self.assertEqual((list(column(bill)), bill["simulated"]), (["ann", "(not held)"], False))
        self.assertIn("SIMULATED", run("report", demo, "--by=user").stdout)

    def test_an_older_file_and_an_unmeasured_gpu_are_noted(self):
        samples = minutes(1, 10, unmeasured=["spare"])
        for each in samples:
            each["devices"] = [{"id": "gpu0", "kind": "gpu", "energy_j": 6000 * each["elapsed_s"]},
                               {"id": "spare", "kind": "gpu"}]
        bill = self.bill(self.write(samples), "--by=user")
        self.assertEqual(column(bill), {"(unknown)": 1})
        self.assertRegex(" ".join(bill["notes"]), "older ergtop.*no reading of power for 600.0 s")

    def test_a_log_without_processes_has_no_busy_hours_and_begins_at_its_first_row(self):
        log = self.folder / "gpu.csv"
        log.write_text("timestamp, index, power.draw [W], utilization.gpu [%]\n" + "".join(
            f"2026/03/01 12:{minute:02}:00.000, 0, 600.00 W, 50 %\n" for minute in range(11)))
        bill = self.bill(log, "--by=user", zone="UTC0")
        self.assertEqual(column(bill), {"(unknown)": 0.1})
        self.assertNotIn("busy_gpu_h", {**bill["total"], **bill["rows"][0]})
        self.assertEqual(bill["from"], "2026-03-01T12:00:00+00:00")
        self.assertNotIn("unheld_kwh", self.bill(log, "--by=node")["total"])

    def test_slices_of_a_gpu_add_no_energy_to_it(self):
        path = self.folder / "mig.jsonl"
        last = json.loads(run("pipe", "--demo=nvidia-h100-mig", "-n4", "-i100", "--record", path)
                          .stdout.splitlines()[-1])
        drawn_j = sum(each.get("energy_j", 0) for each in last["devices"]
                      if each["kind"] == "gpu" and each["in_total"])
        bill = self.bill(path, "--by=user")
        self.assertAlmostEqual(bill["total"]["energy_kwh"] * 3.6e6, drawn_j, delta=0.01)
        self.assertEqual(bill["rows"][0]["kind"], "user")

    def test_jobs_of_one_number_are_told_apart_by_their_users(self):
        samples = minutes(1, 10, ["ann", "bob"])
        for each in samples:
            for device in each["devices"][:2]:
                device["clients"][0]["job"] = "7"
        for name, gone in ("a", 0), ("b", 1):
            self.write(({**each, "host": name, "devices": [each["devices"][gone]]}
                        for each in samples), f"{name}.jsonl")
        self.assertEqual(sorted((row["name"], row["user"], row["energy_kwh"])
                                for row in self.bill(self.folder, "--by=job")["rows"]),
                         [("7", "ann", 1), ("7", "bob", 1)])

    def test_a_run_has_the_joules_of_its_report_also_twice_over_or_in_two_parts(self):
        path = self.folder / "run.jsonl"
        run("run", "--demo=nvidia-node", "-i100", "--record", path, "--", "sleep", "0.5")
        report = json.loads(run("report", path, "--json=-").stdout)
        drawn_j = sum(each["energy_j"] for each in report["devices"] if each["kind"] == "gpu")
        self.folder.joinpath("copy.jsonl").write_bytes(path.read_bytes())
        bill = self.bill(self.folder, "--by=user")
        self.assertAlmostEqual(bill["total"]["energy_kwh"] * 3.6e6, drawn_j, delta=0.05)
        self.assertAlmostEqual(rows_of(bill)["demo"]["energy_kwh"] * 3.6e6,
                               report["users"][0]["held_energy_j"], delta=0.05)
        parts = [self.bill(path, "--by=user", bound, "0.25s") for bound in ("--to", "--from")]
        self.assertAlmostEqual(sum(part["total"]["energy_kwh"] for part in parts) * 3.6e6, drawn_j,
                               delta=0.05)

    def test_a_name_stays_text_in_each_form(self):
        path = self.write(minutes(1, 2, [AWKWARD]))
        text, table, page = (run("report", path, "--by=user", *form).stdout
                             for form in ([], ["--csv=-"], ["--html=-"]))
        for output in text, table, page:
            self.assertNotRegex(output, "[\x1b\u202e]")
        self.assertRegex(next(csv.DictReader(io.StringIO(table)))["name"], "^'=1\\+1,\"<script>")
        self.assertNotIn("<script>", page)
        self.assertIn(AWKWARD, column(self.bill(path, "--by=user")))

    def test_a_bill_replaces_a_bill_but_no_other_result(self):
        path, names = self.write(minutes(1, 2)), ["--json=j", "--csv=c", "--html=h"]
        for _ in range(2):
            run("report", path, "--by=user", *names, cwd=self.folder)
        self.assert_complaint(run("report", path, "--json=j", cwd=self.folder, status=1), "a bill")

    def test_wrong_usage_names_the_cause(self):
        url, day = "--prometheus=unused.invalid", "2026-03-01"
        for arguments, words in ((["a", "--by=users"], "namespace"), ([url], "--from"),
                                 ([url, "--from=1d", "a"], "not from both"),
                                 ([url, "--from=1d", "--by=kernel"], "user|job"),
                                 (["a", "--by=user", "--match=a"], "--prometheus"),
                                 (["a", "--by=job", "--from", day, "--to", day], "empty")):
            self.assert_complaint(run("report", *arguments, status=2), words)
        self.assert_complaint(run("report", self.write(minutes(1, 2)), "--by=job", "--from=1d",
                                  status=1), "no sample")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        try:
            self.wfile.write(body.encode())
        except ConnectionError:
            pass

    def log_message(self, *arguments):
        pass


@reads_recordings
@unittest.skipIf(os.environ.get("ERGTOP_LIBCURL") == "0", "built without libcurl")
class ClientTest(BillCase):
    def setUp(self):
        super().setUp()
        self.server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.address = f"127.0.0.1:{self.server.server_port}"

    def ask(self, status, body, *arguments, url="http://{}", token=TOKEN):
        self.server.reply, self.server.requests = (status, body), []
        result = run("report", "--prometheus", url.format(self.address), "--from=1d", *arguments,
                     status=1, env={"ERGTOP_PROMETHEUS_TOKEN": token})
        self.assertNotIn("s3cret", result.stdout + result.stderr)
        return result

    def test_the_token_comes_from_a_file_or_else_from_the_environment(self):
        self.assert_complaint(self.ask(401, f"bad token {TOKEN}", url="{}/a/"), "401", "the token")
        self.assertEqual(self.server.requests, [("/a/api/v1/query", f"Bearer {TOKEN}")])
        file = self.folder / "token"
        file.write_text("\ufeff s3cret-2\r\n", encoding="utf-8")
        self.ask(401, "", "--token-file", file)
        self.assertEqual(self.server.requests, [("/api/v1/query", "Bearer s3cret-2")])
        file.write_text("s3cret\nX-Other: 1\n")
        self.assert_complaint(self.ask(200, "", "--token-file", file), "just the token")
        self.assert_complaint(self.ask(200, "", "--token-file", self.folder), "cannot read")
        self.assertEqual(self.server.requests, [])

    def test_a_password_is_sent_and_not_shown(self):
        self.assert_complaint(self.ask(403, "", url="http://me:s3cret@{}", token=""), self.address)
        self.assertEqual(self.server.requests, [("/api/v1/query", "Basic bWU6czNjcmV0")])
        for url in "ftp://me:s3cret@{}", "http://me:s3cret/x@{}", "http://me:s3cret#@{}":
            self.assert_complaint(self.ask(200, "", url=url), "needs an address")

    def test_no_redirect_is_followed(self):
        self.assert_complaint(self.ask(307, ""), "no redirect")
        self.assertEqual(len(self.server.requests), 1)

    def test_an_error_is_shown_as_plain_text(self):
        body = json.dumps({"status": "error", "error": "no \x1b[2J room\nat all"})
        self.assert_complaint(self.ask(422, body), "422: no ?[2J room")

    def test_a_partial_cut_foreign_or_endless_reply_fails(self):
        start = '{"status":"success","data":{"resultType":"vector","result":['
        for body, words in ((start + ']},"warnings":["store 2 is down"]}', "store 2 is down"),
                            (start + "]}}", "does not tell the time"),
                            (start, "as Prometheus does"), ("<html>Log in", "as Prometheus does"),
                            (start + '{"metric":{"a":"' + "x" * 2**22, "as Prometheus does"),
                            (start + "[" * 2**22, "as Prometheus does")):
            self.assert_complaint(self.ask(200, body), words)
