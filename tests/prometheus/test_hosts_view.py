"""`ergtop --prometheus` under the real Prometheus, which scrapes real `serve`s."""

import os
import re
import signal
import time

from support import run, wait_for
from support_hosts import Cluster, guide_block
from support_prometheus import Prometheus
from support_serve import ServeCase
from support_view import ViewCase


class HostsViewTest(ServeCase, ViewCase):
    size = (120, 30)

    def start_prometheus(self, targets, **more):
        config = {"scrape_configs": [{
            "job_name": "ergtop", "scrape_interval": "500ms", **more,
            "static_configs": [{"targets": [address], "labels": {"instance": instance}}
                               for instance, address in targets.items()]}]}
        prometheus = Prometheus(self.folder, config)
        self.addCleanup(prometheus.stop)
        return prometheus

    def serve_radeons(self):
        """Of three idle cards, job 77 holds the first, and someone unseen the second."""
        tree = self.tree()
        for number, used_mib in enumerate([4096, 4096, 10]):
            card = tree.add_radeon(f"0000:0{3 + number}:00.0")
            tree.write_all(card, {"gpu_busy_percent": 0, "mem_info_vram_used": used_mib << 20})
        tree.write("proc/sys/kernel/hostname", "radeons")
        tree.write("proc/sys/kernel/random/boot_id", "1234")
        tree.add_process(200, uid=4242)
        tree.write("proc/200/cgroup", "0::/system.slice/slurmstepd.scope/job_77/step_0/user/task_0")
        tree.add_client(200, 4096)
        return self.serve("--root", tree, "-i200")

    def test_an_older_node_is_marked_a_twin_counts_once_and_a_stop_leaves_no_old_figures(self):
        radeons, old = self.serve_radeons(), self.serve("--demo=arc", "-i200")
        lacking = {"source_labels": ["instance", "__name__"], "action": "drop",
                   "regex": "old;ergtop_(all_.*|device_holder|.*held.*)"}
        prometheus = self.start_prometheus(
            {"a": radeons.address, "a.ib": radeons.address, "old": old.address},
            metric_relabel_configs=[lacking])
        wait_for(lambda: len(prometheus.query("ergtop_node_power_watts")) == 3, "the scrapes")
        process = self.start("--prometheus", prometheus.url, "-i", "250ms", "-n", "1000")
        text = "".join(process.stdout.readline() for _ in range(6))
        self.assertRegex(text, r"2 hosts  1 of 4 GPUs free\n.*\na(\.ib)? +(ok|same)")
        self.assertRegex(text, r"same +it is the machine that counts as a(?s:.*)\nold +older +0/1")

        process.send_signal(signal.SIGSTOP)
        self.stop(old)
        time.sleep(3.5)
        os.set_blocking(process.stdout.fileno(), False)
        process.stdout.buffer.read()
        os.set_blocking(process.stdout.fileno(), True)
        process.send_signal(signal.SIGCONT)
        rows = (line for line in process.stdout if line.startswith("old "))
        self.assertRegex(next(rows), "slow +asking Prometheus again")
        self.assertRegex(next(row for row in rows if "slow" not in row), "down")

    def test_namesakes_at_two_addresses_keep_their_rows(self):
        address = self.serve("--demo=arc", "-i200").address
        prometheus = self.start_prometheus({"127.0.0.2:9835": address, "127.0.0.3:9835": address})
        wait_for(lambda: len(prometheus.query("ergtop_node_power_watts")) == 2, "the scrapes")
        text = run("--prometheus", prometheus.url, "-i", "100ms", "-n", "5").stdout
        rows = re.findall(r"^(\S+) +(?:ok|down)", text, re.M)
        self.assertEqual(rows, rows[:2] * 5)
        self.assertRegex(" ".join(rows[:2]), r"^127\.0\.0\.[23] simulated$")

    def test_the_list_and_a_host_follow_the_scrapes(self):
        h100, gone = self.serve("--demo=nvidia-h100-mig", "-i200"), self.serve("--demo=arc")
        self.stop(gone)
        prometheus = self.start_prometheus({"gpu01:9835": h100.address, "gpu03:9835": gone.address,
                                            "127.0.0.2:9835": self.serve_radeons().address})
        url = prometheus.url
        wait_for(lambda: len(prometheus.query("up")) == 3, "the first scrapes")
        [line] = guide_block("ergtop --prometheus")
        self.open_shell(line.replace("http://localhost:9090", url), **Cluster(self.folder).env)
        self.see(r"SIMULATED  2 of 3 hosts up  1 of 4 GPUs free.*\n.*\n"
                 r"gpu01 +ok +0/1 +# +H100.* demo,render *\ngpu03 +down +Prometheus cannot.*\n"
                 r"radeons +ok +1/3 +oo\. .* 8\.0/24\.0 GiB +>?300 W +4242 +77")

        self.watch("--prometheus", url, "-i", "250ms")
        self.see("radeons")
        self.press("End", "Enter")
        self.see(r"\Aergtop  radeons(?s:.*)^0 .* 4\.0/8\.0 GiB.* 55 C(?s:.*) 4242 +77 ")
        self.press("Escape")
        self.stop(h100)
        self.see("^gpu01 +down")
        self.assertEqual(re.findall(r"^\w+ +(?:ok|down)", run("--prometheus", url).stdout, re.M),
                         ["gpu01    down", "gpu03    down", "radeons  ok"])
        self.assertIn("1 host  1 of 3 GPUs free",
                      run("--prometheus", url, "--match", '{instance=~"127.*"}').stdout)
        self.assert_complaint(run("--prometheus", url, "--match", 'job="x"', status=1), "no series")
        prometheus.stop()
        self.see(r"0 of 3 hosts up(?s:.*)^radeons +slow")
        self.quit()
        self.assert_complaint(run("--prometheus", url, status=1), url)
