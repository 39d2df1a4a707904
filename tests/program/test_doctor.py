"""Each missing reading has its cause and its remedy."""

import re

from support import CARD, TestCase, device, run, samples, without_privileges

RAPL = "sys/class/powercap/intel-rapl:0"


class DoctorTest(TestCase):
    def setUp(self):
        super().setUp()
        self.machine = self.tree()

    def examine(self, *arguments):
        result = run("doctor", "-i20", "--root", self.machine, *arguments,
                     preexec_fn=without_privileges)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def forbid(self, path):
        file = self.machine.root / path
        self.addCleanup(file.chmod, file.stat().st_mode)
        file.chmod(0)

    def assert_explains(self, report, missing, cause, remedy):
        self.assertRegex(report, rf"missing: {missing}.*\n(  missing: .*\n)*"
                                 rf"    cause: .*{cause}.*\n   remedy: .*{remedy}")

    def test_what_can_be_read_is_listed(self):
        self.machine.add_radeon()
        self.assertRegex(re.sub(r"\s+", " ", self.examine()),
                         rf"{CARD} .*\(amdgpu\) read: load, .*used memory, .*power, .*fan speed")

    def test_no_gpu(self):
        self.assert_explains(self.examine(), "a GPU", "/sys/class/drm", "driver")
        self.assertRegex(self.examine(), r"^No GPU was found\..*\n\nWhat to do\n  To see a GPU.*\n"
                                         r".*lspci(.*\n)+    ergtop --demo\n\nDetails")
        self.assertIn("  checked: no GPU of NVIDIA's is on the PCI bus\n", self.examine())
        self.assertNotIn("missing: an NVIDIA", self.examine())

    def test_the_verdict_counts_gpus_and_not_their_slices(self):
        for machine, verdict in ("nvidia-h100-mig", "1 GPU was"), ("nvidia-node", "8 GPUs were"):
            self.assertRegex(run("doctor", "-i2s", f"--demo={machine}").stdout,
                             rf"^SIMULATED: {verdict} found, and \w+ energy is measured")

    def test_a_device_is_named_by_its_node_or_as_nvidia_smi_spells_it(self):
        self.machine.add_radeon()
        self.machine.add_radeon("0000:0a:00.0")
        for name in "card1", "/dev/dri/card1", "00000000:0A:00.0":
            self.assertEqual(re.findall(r"^0000:\S+", self.examine("-d", name), re.MULTILINE),
                             ["0000:0a:00.0"])

    def test_rapl_that_only_root_may_read_is_not_measured_and_never_zero(self):
        self.machine.write("proc/stat", "cpu  1 0 1 8 0 0 0 0 0 0\ncpu0 1 0 1 8 0 0 0 0 0 0")
        self.machine.write_all(RAPL, {"name": "package-0", "energy_uj": 5000,
                                      "max_energy_range_uj": 262143328850})
        self.forbid(f"{RAPL}/energy_uj")
        self.assert_explains(self.examine(), "power", "energy_uj.*[Pp]ermission",
                             "setcap cap_perfmon.*/etc/udev/rules.d/")
        [sample] = samples("--root", self.machine, preexec_fn=without_privileges)
        self.assertEqual(sample["unmeasured"], ["cpu0"])
        self.assertFalse({"power_w", "energy_j"} & {*sample, *device(sample, "cpu0")})

    def test_another_users_processes(self):
        self.machine.add_radeon()
        self.machine.add_process(50)
        self.machine.add_client(50)
        self.forbid("proc/50/fd")
        self.assert_explains(self.examine(), "", "process", "sudo.*CAP_SYS_PTRACE")

    def test_a_sensor_that_is_forbidden_or_garbled(self):
        hwmon = f"{self.machine.add_radeon()}/hwmon/hwmon0"
        self.machine.write(f"{hwmon}/temp1_input", "warm")
        self.forbid(f"{hwmon}/fan1_input")
        report = self.examine()
        self.assert_explains(report, r"temperature \(temp1\)", f"/{hwmon}/temp1_input", "")
        self.assert_explains(report, r"fan speed \(fan1\)", "fan1_input.*[Pp]ermission", "sudo")

    def test_a_sleeping_gpu_is_left_asleep(self):
        card = self.machine.add_radeon()
        self.machine.write_all(card, {"power/runtime_status": "suspended", "power/control": "auto"})
        report = self.examine()
        self.assertRegex(report, "^1 GPU was found asleep")
        self.assertIn("asleep and was not woken", report)
        self.assertNotIn("temperature", report)

    def test_device_narrows_the_report(self):
        self.machine.add_radeon()
        self.machine.add_radeon("0000:0a:00.0")
        self.assertEqual(re.findall(r"^0000:\S+", self.examine("-d", 0), re.MULTILINE), [CARD])

    def test_every_gap_of_this_machine_ends_in_a_remedy(self):
        report = run("doctor", "-i20").stdout
        self.assertIn("\nsystem ", report)
        for block in report.split("\n\n"):
            fields = " ".join(re.findall(r"^ +(missing|cause|remedy): ", block, re.MULTILINE))
            self.assertRegex(fields, r"^(((missing )+cause )+remedy ?)*$")
