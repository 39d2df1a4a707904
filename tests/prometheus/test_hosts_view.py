"""`ergtop --prometheus` under the real Prometheus, which scrapes real `serve`s."""

import re

from support import run, wait_for
from support_hosts import Cluster, guide_block
from support_prometheus import Prometheus
from support_serve import ServeCase
from support_view import ViewCase


class HostsViewTest(ServeCase, ViewCase):
    size = (120, 30)

    def start_prometheus(self, targets):
        config = {"scrape_configs": [{
            "job_name": "ergtop", "scrape_interval": "500ms",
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
        tree.add_process(200, uid=4242)
        tree.write("proc/200/cgroup", "0::/system.slice/slurmstepd.scope/job_77/step_0/user/task_0")
        tree.add_client(200, 4096)
        return self.serve("--root", tree, "-i200")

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
