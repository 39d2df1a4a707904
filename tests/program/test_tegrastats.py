"""Logs of tegrastats, and what the outputs make of a rail that the GPU shares."""

from support import device, parse_lines, run
from support_import import ImportCase

HEAD = "RAM 2048/8192MB (lfb 5x4MB) SWAP 1/64MB (cached 0MB) CPU [10%@729,off,30%@729] "
ORIN_NX = "VDD_IN {2}mW/1mW VDD_CPU_GPU_CV {0}mW/1mW VDD_SOC {1}mW/1mW"
# The rails, the GPU's id, and the watts of the GPU, the CPU and the system.
BOARDS = {
    "jetson-nano": ("POM_5V_IN {2}/1 POM_5V_GPU {0}/1 POM_5V_CPU {1}/1", "gpu0", (4, 2, 9)),
    "jetson-agx-xavier": ("GPU {0}/1 CPU {1}/1 SOC {1}/1 CV 0/0 VDDRQ {1}/1 SYS5V {2}/1",
                          "gpu0", (4, 2, 19)),
    "jetson-orin-nx": (ORIN_NX, "gpu+cpu", (4, None, 9)),
    "jetson-agx-orin": ("VDD_GPU_SOC {0}mW/1mW VDD_CPU_CV {1}mW/1mW VIN_SYS_5V0 {2}mW/1mW "
                        "NC 0mW/0mW VDDQ_VDD2_1V8AO {1}mW/1mW NC 0mW/0mW", "gpu+soc", (4, 2, 15)),
    "thor": ("VDD_GPU {0}mW/1mW/1mW VDD_CPU_SOC_MSS {1}mW/1mW/1mW VIN_SYS_5V0 {1}mW/1mW/1mW "
             "VIN {2}mW/1mW/1mW", "gpu0", (4, 2, 9)),
}


def log(rails, middle="GR3D_FREQ 14%@[407,407] CPU@-5.5C GPU@69.5C ", dated=True):
    """Every power rises evenly from 0 over 10 s, so its energy is 5 s of its last figure."""
    return "".join(f"03-01-2026 09:12:{10 + i} " * dated + HEAD + middle +
                   rails.format(400 * i, 200 * i, 900 * i) + "\n" for i in range(11))


class TegrastatsTest(ImportCase):
    def energies(self, text, *arguments):
        devices = self.report(self.write(text), *arguments)["devices"]
        return {found["id"]: found.get("energy_j") for found in devices}

    def test_each_boards_rails_count_once(self):
        for name, (rails, gpu, powers_w) in BOARDS.items():
            with self.subTest(name):
                expected = {key: watts and 5 * watts
                            for key, watts in zip((gpu, "cpu0", "system"), powers_w)}
                self.assertEqual(self.energies(log(rails)), expected)
                self.assertEqual(self.energies(log(rails, dated=False), "-i", "1s"), expected)

    def test_a_log_without_times_gets_no_date(self):
        samples = self.samples(self.write(log(ORIN_NX, dated=False)), "-i", "1s")
        self.assertEqual({sample.get("time") for sample in samples}, {None})

    def test_a_log_and_the_board_give_the_same_devices(self):
        for name, (rails, gpu, _) in list(BOARDS.items())[:-1]:
            live = parse_lines(run("pipe", f"--demo={name}", "-i", "20ms", "-n", "1").stdout)[-1]
            logged = self.samples(self.write(log(rails)))[-1]
            for key in gpu, "cpu0", "system":
                self.assertEqual(device(logged, key).get("energy_domains"),
                                 device(live, key).get("energy_domains"))

    def test_the_other_fields(self):
        sample = self.assert_survives_saving(log(ORIN_NX))[-1]
        gpu, cpu = device(sample, "gpu+cpu"), device(sample, "cpu0")
        self.assertEqual((gpu["busy_ratio"], gpu["frequency_hz"], gpu["temperature_c"]),
                         (0.14, {"graphics": 407e6}, {"gpu": 69.5}))
        self.assertEqual((cpu["busy_ratio"], cpu["temperature_c"]), (0.2, {"cpu": -5.5}))
        self.assertEqual(device(sample, "system")["memory_used_bytes"], {"system": 2 << 30})
        off = self.samples(self.write(log(ORIN_NX, "GR3D_FREQ @[314,314] gpu@-256C ")))[-1]
        self.assertFalse({"busy_ratio", "temperature_c"} & set(device(off, "gpu+cpu")))

    def test_an_unknown_boards_rails_are_not_added(self):
        text = log("VDD_IN {2}mW/1mW VDD_CORE {0}mW/1mW")
        self.assertEqual(set(self.energies(text).values()), {None})
        self.assertEqual(device(self.samples(self.write(text))[-1], "system")["domain_power_w"],
                         {"VDD_IN": 9, "VDD_CORE": 4})

    def test_a_cut_figure_is_no_power(self):
        text = log(ORIN_NX)
        last = self.samples(self.write(text[:text.rindex("00mW/1mW VDD_SOC")]))[-1]
        self.assertNotIn("power_w", device(last, "gpu+cpu"))

    def test_refusals_name_the_cause(self):
        two_boards = log(ORIN_NX) + log(BOARDS["thor"][0]).replace(":12:", ":13:")
        for text, cause in (log(ORIN_NX, dated=False), "-i 1s"), (two_boards, "another board"):
            self.assertIn(cause, run("report", self.write(text), status=1).stderr)

    def test_a_shared_rail_is_called_so(self):
        path = self.write(log(ORIN_NX))
        self.assertIn("gpu+cpu is one rail for the GPU and the CPU", run("report", path).stdout)
        self.assertNotIn("such as CPUs", run("report", "--methods", path).stdout)
