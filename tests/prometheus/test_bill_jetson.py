"""A Jetson's shared rail in the sums of `serve`, and in a bill from the real Prometheus."""

from support import wait_for
from support_bill import BillCase
from support_prometheus import Prometheus
from support_serve import ServeCase


class SharedRailTest(ServeCase, BillCase):
    def test_it_is_in_one_sum_and_the_bill_names_it(self):
        nodes = [self.serve(f"--demo=jetson-{board}")
                 for board in ("orin-nano", "agx-orin", "nano")]
        prometheus = Prometheus(self.folder, {"scrape_configs": [
            {"job_name": "ergtop", "scrape_interval": "200ms",
             "static_configs": [{"targets": [node.address for node in nodes]}]}]})
        self.addCleanup(prometheus.stop)
        wait_for(lambda: len(prometheus.query("ergtop_all_gpu_energy_joules_total")) == 3,
                 "scrapes")
        self.assertNotIn("cpu_energy_joules_total", nodes[0].text("/metrics"))
        notes = self.bill("--prometheus", prometheus.url, "--from=1d", "--by=user")["notes"]
        self.assertEqual([note for note in notes if "rail" in note], [
            f"Nodes with one rail for the GPU and the {part}, whose energy here is of both: 1."
            for part in ("CPU", "rest of the SoC")])
