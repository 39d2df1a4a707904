"""What `serve` gives and ships, under the real Prometheus, promtool and systemd-analyze."""

import http.client
import json
import re
import signal
import subprocess
import unittest
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from support import ERGTOP, PATIENCE_S, PROJECT, run, wait_for
from support_serve import ServeCase, Server

PACKAGING = PROJECT / "packaging"
RULES = PACKAGING / "prometheus" / "ergtop.rules.yml"
MANUAL = (PROJECT / "docs" / "serve.md").read_text()
QUERIES = re.findall(r"```promql\n(.*?)```", MANUAL, re.DOTALL)
[JOB_QUERY] = [query for query in QUERIES if "ergtop_job_energy_joules_total" in query]
POD_QUERIES = re.findall(r"```promql\n(.*?)```", (PROJECT / "docs" / "kubernetes.md").read_text(),
                         re.DOTALL)
# Those that Grafana's dashboard 12239 draws, by `instance` and `gpu`.
DCGM_DASHBOARD_SERIES = ("DEV_GPU_TEMP", "DEV_POWER_USAGE", "DEV_SM_CLOCK", "DEV_GPU_UTIL",
                         "DEV_FB_USED", "PROF_PIPE_TENSOR_ACTIVE")

# Less than the nodes keep an ended job, and its multiples fall within the jobs' steps.
STEP_S = 50
JOBS_END_S = 600
# Between two steps of a job.
RESTART_S = 250


def check(*command, **options):
    """Gives all that it printed."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            timeout=PATIENCE_S, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


class Node(Server):
    """See node.c."""

    def order(self, order):
        print(order, file=self.process.stdin, flush=True)
        self.true_j = dict(zip(("101", "102"), map(float, self.process.stdout.readline().split())))


class Prometheus:
    def __init__(self, log):
        def find_address():
            return re.search(r'"Listening on" address=(127\.0\.0\.1:\d+)', log.read_text())

        self.address = wait_for(find_address, "Prometheus to listen")[1]
        wait_for(lambda: self.get("/-/ready")[0] == 200, "Prometheus to be ready")

    def get(self, path):
        with closing(http.client.HTTPConnection(self.address, timeout=PATIENCE_S)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, route, **parameters):
        status, body = self.get(f"/api/v1/{route}?{urlencode(parameters)}")
        assert status == 200, (parameters, body)
        return json.loads(body)["data"]

    def query(self, query, label="instance"):
        return {each["metric"].get(label): float(each["value"][1])
                for each in self.ask("query", query=query)["result"]}


class FleetTest(ServeCase):
    def spawn(self, *command, **options):
        process = subprocess.Popen(command, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start_prometheus(self, servers, pace="250ms"):
        """With the manual's configuration, but for the targets and the pace."""
        [config] = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
        config = re.sub(r"targets: .*", f"targets: {[each.address for each in servers]}", config)
        config = re.sub(r"/\S*ergtop.rules.yml", str(RULES), config)
        config = "global: {evaluation_interval: 1s}\n" + config.replace("15s", pace)
        (self.folder / "config.yml").write_text(config)
        log = self.folder / "log"
        with log.open("w") as stream:
            self.spawn("prometheus", f"--config.file={self.folder}/config.yml",
                       f"--storage.tsdb.path={self.folder}/data",
                       "--web.listen-address=127.0.0.1:0", stdin=subprocess.DEVNULL, stderr=stream)
        return Prometheus(log)

    def advance(self, prometheus, nodes):
        for node in nodes:
            node.order(STEP_S)
        now = {node.address: node.sample()["monotonic_s"] for node in nodes}
        wait_for(lambda: prometheus.query("ergtop_node_monotonic_seconds") == now, "a scrape")

    def test_the_documented_query_gives_the_true_joules_of_jobs_on_three_nodes(self):
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        nodes = [Node(self.spawn(Path(ERGTOP).with_name("prometheus_node"), model, **pipes))
                 for model in ("arc", "mi210", "h100")]
        prometheus = self.start_prometheus(nodes)
        for time_s in range(0, JOBS_END_S, STEP_S):
            if time_s == RESTART_S:
                nodes[0].order("restart")
            self.advance(prometheus, nodes)
        self.assertEqual(prometheus.query("ergtop_job_energy_joules_total"), {}, "they have ended")
        undated = "sum without (since) (max_over_time(ergtop_job_energy_joules_total[1d]))"
        self.assertEqual(prometheus.query(f"count by (instance, slurm_job) ({undated}) > 1"), {})
        found_j = prometheus.query(JOB_QUERY, "slurm_job")
        self.assertEqual(sorted(found_j), ["101", "102"])
        for job, joules in found_j.items():
            true_j = sum(node.true_j[job] for node in nodes)
            print(f"\njob {job}: {joules:.0f} J, truly {true_j:.0f} J, {joules / true_j - 1:+.2%}")
            self.assertAlmostEqual(joules, true_j, delta=0.02 * true_j)

    def test_serve_stops_only_once_its_last_joules_have_been_scraped(self):
        server = self.serve("--demo=arc")
        prometheus = self.start_prometheus([server], pace="3s")
        wait_for(lambda: sum(prometheus.query("count_over_time(up[1m]) > 0").values()), "scrapes")
        signalled_s = server.sample()["elapsed_s"]
        server.process.send_signal(signal.SIGUSR1)
        self.assertIn("after the next scrape", self.finish(server.process).stderr)
        query = f"max_over_time(ergtop_all_sampled_seconds_total[1m]) > {signalled_s}"
        wait_for(lambda: prometheus.query(query), "what was sampled up to the signal")

    def test_the_usual_signals_stop_serve_without_waiting_for_a_scrape(self):
        for number in signal.SIGINT, signal.SIGTERM:
            server = self.serve("--demo=arc")
            server.metrics()
            server.process.send_signal(number)
            self.assertNotIn("scrape", self.finish(server.process).stderr)

    def dashboard_queries(self):
        dashboard = json.loads((PACKAGING / "grafana" / "ergtop.json").read_text())
        [nodes] = [each for each in dashboard["templating"]["list"] if each["name"] == "instance"]
        values = {"$instance": nodes["allValue"], "$__range": "6h", "$__rate_interval": "1m"}
        yield re.fullmatch(r"label_values\((\w+), instance\)", nodes["query"])[1]
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                yield re.sub(r"\$\w+", lambda name: values[name[0]], target["expr"])

    def test_every_query_of_the_dashboard_and_the_manual_gives_data_and_the_rules_run(self):
        servers = [self.serve(f"--demo={machine}", "-i250", "--names=dcgm")
                   for machine in ("nvidia-node", "nvidia-l40s", "arc")]
        prometheus = self.start_prometheus(servers)
        for query in [*self.dashboard_queries(), *QUERIES, *POD_QUERIES]:
            wait_for(lambda: prometheus.query(query), f"data for {query}")
        for name in DCGM_DASHBOARD_SERIES:
            query = f'DCGM_FI_{name}{{instance="{servers[0].address}"}}'
            wait_for(lambda: sorted(prometheus.query(query, "gpu")) == list("01234567"), query)

        def health_of_rules():
            return {rule["health"] for group in prometheus.ask("rules")["groups"]
                    for rule in group["rules"]}

        wait_for(lambda: health_of_rules() == {"ok"}, "the rules to run")
        self.assertEqual(prometheus.query('ALERTS{alertstate="firing"}'), {})
        self.assertEqual(prometheus.query("resets(ergtop_energy_joules_total[1h]) > 0"), {})


class FilesTest(ServeCase):
    def lint(self, *arguments):
        server = self.serve(*arguments, "--by=user,job,pod,container,process")
        server.await_metrics(lambda now: now.value("samples_total") > 2, "some samples")
        self.assertEqual(check("promtool", "check", "metrics", input=server.text("/metrics")), "")
        self.stop(server)

    def test_promtool_accepts_the_metrics_of_every_simulated_machine(self):
        machines = re.search(r"simulated machine\s+\((.*?)\)", run("serve", "-h").stdout, re.DOTALL)
        for machine in re.split(r",\s+", machines[1]):
            with self.subTest(machine):
                self.lint(f"--demo={machine}")

    def test_promtool_accepts_awkward_names_and_a_machine_with_no_devices(self):
        tree = self.tree()
        self.lint("--root", tree)
        tree.add_radeon()
        tree.add_process(50, b'a"}\n\\\xff\r')
        tree.add_client(50)
        self.lint("--root", tree)

    def test_promtool_accepts_the_rules_and_they_alert_when_they_should(self):
        check("promtool", "check", "rules", RULES)
        check("promtool", "test", "rules", Path(__file__).with_name("rules.test.yml"))

    def test_systemd_accepts_the_unit_without_a_warning(self):
        template = (PACKAGING / "systemd" / "ergtop.service.in").read_text()
        unit = self.folder / "ergtop.service"
        unit.write_text(template.replace("@CMAKE_INSTALL_FULL_BINDIR@", str(Path(ERGTOP).parent)))
        self.assertNotIn(unit.name, check("systemd-analyze", "verify", unit))


if __name__ == "__main__":
    unittest.main()
