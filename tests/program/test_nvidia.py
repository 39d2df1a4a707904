"""The whole program on simulated NVIDIA machines."""

import re

from support import TestCase, device, run, samples

GPU = "0000:01:00.0"


class NvidiaTest(TestCase):
    def test_ten_seconds_give_mean_loads_and_a_process_that_ended(self):
        table = self.start("--demo=nvidia-h100", "-i", "5500ms", "-n", 2)
        lines = samples("--demo=nvidia-h100", interval="5500ms", count=2)
        self.assert_mean_loads(lines[-1], self.finish(table).stdout.split("SIMULATED")[-1])
        self.assert_accounting_reports_a_process_of_200_ms(lines)

    def assert_mean_loads(self, last, screen):
        """Each reads the driver's own lottery, whose error the line states."""
        self.assertRegex(screen, " LOAD +MEAN +SM ")
        clients = {each.get("name"): each for each in device(last, GPU)["clients"]}
        for name, truth in (("python3", 0.6), ("llama-server", 0.25)):
            margin = 2.5 * clients[name]["mean_busy_uncertainty_ratio"]
            self.assertLess(margin, 0.3)
            self.assertAlmostEqual(clients[name]["mean_busy_ratio"], truth, delta=margin)
            mean = re.search(rf"(?m)^ *\d+ [^%]+% +~(\d+)% .*{name}", screen)
            self.assertAlmostEqual(int(mean[1]) / 100, truth, delta=margin)

    def assert_accounting_reports_a_process_of_200_ms(self, lines):
        ended = [client for line in lines for client in device(line, GPU)["clients"]
                 if client.get("ended")]
        self.assertTrue(ended)
        self.assertEqual(len({client["pid"] for client in ended}), len(ended))
        for client in ended:
            self.assertAlmostEqual(client["run_time_s"], 0.2, delta=0.01)

    def test_doctor_says_what_works_and_how_to_get_the_rest(self):
        h100 = run("doctor", "-i50", "--demo=nvidia-h100").stdout
        self.assertIn("load per process works", h100)
        self.assertIn("accounting mode is on", h100)
        geforce = run("doctor", "-i50", "--demo=nvidia-geforce").stdout
        self.assertIn(f"sudo nvidia-smi -i {GPU} --accounting-mode=1", geforce)
        sliced = run("doctor", "-i50", "--demo=nvidia-h100-mig").stdout
        self.assertNotIn("load per process works", sliced)
        self.assertIn("the driver has neither under MIG", sliced)

    def test_slices_follow_their_gpu_in_order_and_have_no_power(self):
        [line] = samples("--demo=nvidia-h100-mig", "--source=nvidia", interval="200ms")
        self.assertEqual([each["id"] for each in line["devices"]],
                         [GPU] + [f"{GPU}/mig{number}.0" for number in (2, 3, 9, 10)])
        self.assertEqual(["power_w" in each for each in line["devices"]], [True] + 4 * [False])

    def test_a_capture_replays_nvmls_replies_without_the_uuid(self):
        saved = self.folder / "capture"
        run("doctor", "--demo=nvidia-h100", "--capture", saved)
        [line] = samples("--root", saved)
        gpu = device(line, GPU)
        self.assertEqual((gpu["name"], gpu["driver_version"]),
                         ("NVIDIA H100 80GB HBM3", "590.48.01"))
        self.assertAlmostEqual(gpu["busy_ratio"], 0.85, delta=0.11)
        self.assertAlmostEqual(gpu["power_w"], 605.5, delta=20)
        self.assertLessEqual({"python3", "llama-server"},
                             {client.get("name") for client in gpu["clients"]})
        self.assertNotIn("uuid", gpu)
