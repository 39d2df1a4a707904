"""Real machines' sysfs gives the figures that its files hold, and no others."""

import re
import shutil

import support_amd
from support import captures, device, run, samples
from support_real import FiguresTest, a_second_later, doctor, measurements, sample_device

# What is known of the hardware without asking its files.
INTEGRATED = ("amd-phoenix", "amd-strixpoint", "amd-vangogh", "intel-cometlake", "intel-tigerlake")
WITHOUT_A_SWITCH = ("amd-hd7870", "amd-rx580")

HWMON = [
    ("temp", "_input", "temperature_c", 1e-3),
    ("temp", "_crit", "temperature_critical_c", 1e-3),
    ("fan", "_input", "fan_rpm", 1),
    ("in", "_input", "voltage_v", 1e-3),
    ("freq", "_input", "frequency_hz", 1),
]
AMD_FILES = {
    "gpu_busy_percent": ("busy_ratio", None, 0.01),
    "mem_busy_percent": ("memory_busy_ratio", None, 0.01),
    "vcn_busy_percent": ("engine_instance_busy_ratio", "vcn", 0.01),
    **{f"mem_info_{pool}_{kind}": (f"memory_{kind}_bytes", pool, 1)
       for pool in ("vram", "gtt") for kind in ("used", "total")},
}
INTEL_CLOCKS = {
    "act": "frequency_hz", "cur": "frequency_requested_hz", "min": "frequency_min_hz",
    "max": "frequency_max_hz", "rpn": "frequency_hardware_min_hz",
    "rp0": "frequency_hardware_max_hz", "rp1": "frequency_efficient_hz",
    "rpe": "frequency_efficient_hz",
}

# From gpu_metrics. hwmon garbles the fraction, and says 3.103 and 9.087.
APU_TABLE_WATTS = {"amd-phoenix": 3.401, "amd-strixpoint": 9.839}

# A snapshot is of one instant, so its counters are moved on by these rates.
COUNTER_WATTS = {"energy1_input": 41.5, "energy2_input": 23.25}
IDLE_MS = 750


def text(file):
    return file.read_text().strip() if file.exists() else ""


class Machine:
    def __init__(self, folder):
        self.folder = folder
        [self.card] = folder.glob("card*")
        self.device = self.card / "device"
        self.hwmon = next(self.device.glob("hwmon/*"), self.device / "hwmon")
        self.uevent = dict(line.split("=") for line in text(self.device / "uevent").split("\n"))
        self.address = self.uevent["PCI_SLOT_NAME"]
        self.path = f"sys/devices/pci0000:00/{self.address}"

    def install(self, tree):
        """Puts back the links that the snapshot followed."""
        card_path = f"{self.path}/drm/{self.card.name}"
        later = {}
        for file in filter(lambda file: file.is_file(), self.card.rglob("*")):
            path = (f"{self.path}/{file.relative_to(self.device)}" if self.device in file.parents
                    else f"{card_path}/{file.relative_to(self.card)}")
            tree.write(path, file.read_bytes())
            if file.name in COUNTER_WATTS and int(text(file)):
                later[path] = int(text(file)) + int(COUNTER_WATTS[file.name] * 1e6)
            elif file.name.endswith("_residency_ms"):
                later[path] = int(text(file)) + IDLE_MS
        tree.link(f"{card_path}/device", self.path)
        tree.link(f"sys/class/drm/{self.card.name}", card_path)
        a_second_later(tree, later)
        return tree

    def channels(self, prefix, suffix):
        """The label and the number of each hwmon file of one kind."""
        for file in sorted(self.hwmon.glob(f"{prefix}*{suffix}")):
            channel = re.fullmatch(rf"({prefix}\d+){suffix}", file.name)
            if channel:
                unnamed = "card" if channel[1] in ("power1", "energy1") else channel[1]
                yield text(self.hwmon / f"{channel[1]}_label") or unnamed, int(text(file))

    def sensors(self):
        figures = {(key, label): number * factor for prefix, suffix, key, factor in HWMON
                   for label, number in self.channels(prefix, suffix) if number or prefix != "in"}
        duties = {label.replace("pwm", "fan"): duty for label, duty in self.channels("pwm", "")}
        if not any(figures.get(("fan_rpm", fan)) and not duty for fan, duty in duties.items()):
            figures.update({("fan_ratio", fan): duty / 255 for fan, duty in duties.items()})
        return figures

    def limits(self):
        figures = {}
        for kind in ("max", "cap", "crit", "rated_max"):
            for label, microwatts in self.channels("power", f"_{kind}"):
                if microwatts:
                    figures["domain_power_limit_w", f"{label}_{kind}"] = microwatts / 1e6
                if microwatts and kind in ("max", "cap"):
                    figures.setdefault(("power_limit_w", None), microwatts / 1e6)
        return figures

    def domains(self):
        """Watts by name, outermost first."""
        watts = {label: number / 1e6 for label, number in self.channels("power", "_average")}
        if self.folder.name in APU_TABLE_WATTS:
            watts["PPT"] = APU_TABLE_WATTS[self.folder.name]
        for name, rate in COUNTER_WATTS.items():
            if int(text(self.hwmon / name) or 0):
                watts[text(self.hwmon / name.replace("input", "label")) or "card"] = rate
        return watts

    def link(self):
        """Behind a switch, the function's own link is not the card's: an RX 6600 has no x16."""
        figures = {}
        if self.folder.name in WITHOUT_A_SWITCH:
            for which, key in ("current", "pcie"), ("max", "pcie_max"):
                if speed := text(self.device / f"{which}_link_speed"):
                    figures[f"{key}_transfers_per_s", None] = float(speed.split()[0]) * 1e9
                    figures[f"{key}_lanes", None] = int(text(self.device / f"{which}_link_width"))
        elif level := re.search(r"([\d.]+)GT/s, x(\d+).*\*", text(self.device / "pp_dpm_pcie")):
            figures["pcie_transfers_per_s", None] = float(level[1]) * 1e9
            figures["pcie_lanes", None] = int(level[2])
        return figures

    def amd_figures(self):
        table = self.device / "gpu_metrics"
        members = support_amd.decode(table.read_bytes()) if table.exists() else {}
        figures = support_amd.figures_of(members)
        figures.pop(("domain_power_w", "socket"), None)
        for name, (key, label, factor) in AMD_FILES.items():
            if number := text(self.device / name):
                figures[key, label] = int(number) * factor
        for clock in ("sclk", "mclk", "fclk", "socclk"):
            levels = text(self.device / f"pp_dpm_{clock}")
            for key, pattern in (("frequency_hz", r"(\d+)Mhz \*"),
                                 ("frequency_min_hz", r"(?m)^0: (\d+)"),
                                 ("frequency_max_hz", r"(\d+)Mhz[ *]*\Z")):
                if level := re.search(pattern, levels):
                    figures[key, clock] = int(level[1]) * 1e6
        return figures

    def intel_figures(self):
        """No process has the GPU open, so its load is known to be 0."""
        figures = {("busy_ratio", None): 0}
        for file in self.card.rglob("*"):
            gt = next((folder.name for folder in file.parents if re.match(r"gt\d", folder.name)),
                      "gt0")
            clock = re.fullmatch(r"(?:rps_|gt_)?(\w+?)_freq(_mhz)?", file.name.lower())
            if clock and clock[1] in INTEL_CLOCKS:
                figures[INTEL_CLOCKS[clock[1]], gt] = int(text(file)) * 1e6
            elif file.name.endswith("_residency_ms"):
                figures["idle_ratio", gt] = IDLE_MS / 1000
        return figures

    def figures(self):
        is_intel = self.uevent["PCI_ID"].startswith("8086")
        figures = self.intel_figures() if is_intel else self.amd_figures()
        figures.update({**self.sensors(), **self.limits(), **self.link()})
        for name, watts in self.domains().items():
            figures["domain_power_w", name] = watts
            figures.setdefault(("power_w", None), watts)
        return figures

    def identity(self):
        ids = ":".join(self.uevent[key] for key in ("PCI_ID", "PCI_SUBSYS_ID")).lower().split(":")
        is_integrated = self.folder.name in INTEGRATED
        return {
            **dict(zip(("pci_vendor_id", "pci_device_id", "pci_subsystem_vendor_id",
                        "pci_subsystem_device_id"), ids)),
            "pci_revision": text(self.device / "revision")[2:] or None,
            "kind": "gpu",
            "state": "active",
            "driver": self.uevent["DRIVER"],
            "vendor": {"1002": "AMD", "8086": "Intel"}[ids[0]],
            "nodes": [self.card.name],
            "form": "integrated" if is_integrated else "discrete",
            "part_of": "cpu0" if is_integrated else None,
        }


class RealMachinesTest(FiguresTest):
    def check_each(self, check):
        folders = sorted(captures("drm", "sysfs").iterdir())
        self.assertGreaterEqual(len(folders), 19)
        for folder in folders:
            with self.subTest(folder.name):
                machine = Machine(folder)
                check(machine, machine.install(self.tree(folder.name)))

    def install(self, name):
        machine = Machine(captures("drm", "sysfs", name))
        return machine, machine.install(self.tree(name))

    def check_sample(self, machine, tree):
        [sample] = samples("--root", tree)
        [gpu] = sample["devices"]
        self.assertEqual(gpu["id"], machine.address)
        self.assertEqual({key: gpu.get(key) for key in machine.identity()}, machine.identity())
        self.assert_figures(gpu, machine.figures())

        watts = next(iter(machine.domains().values()), None)
        method = "counter" if gpu["vendor"] == "Intel" else "integrated"
        self.assertEqual((sample.get("power_w"), sample.get("energy_j")), (watts, watts))
        self.assertEqual(gpu.get("energy_method"), watts and method)
        self.assertEqual(sample["unmeasured"], [] if watts else [machine.address])
        # None is being slowed, though a cold RX 7600S sets the bit for its hotspot.
        tells = [*machine.card.rglob("*_reason_status"), *machine.device.rglob("throttle/status"),
                 *machine.device.glob("gpu_metrics")]
        self.assertEqual(gpu.get("throttle"), [] if tells else None)

    def test_pipe(self):
        self.check_each(self.check_sample)

    def check_list_and_doctor(self, machine, tree):
        identity = machine.identity()
        _, row = run("list", "--root", tree).stdout.splitlines()
        self.assertEqual(row.split()[:9], [
            "0", machine.address, "gpu", identity["driver"], identity["form"], "active",
            machine.uevent["PCI_ID"].lower(), machine.card.name, identity["vendor"]])

        report = doctor(tree)
        self.assertIn(machine.address, report)
        keys = {key for key, _ in machine.figures()}
        for key, title in (("busy_ratio", "load"), ("memory_used_bytes", "used memory"),
                           ("power_w", "power by domain")):
            self.assertEqual(f"missing: {title}\n" in report, key not in keys, (title, report))

    def test_list_and_doctor(self):
        self.check_each(self.check_list_and_doctor)

    def test_a_snapshot_without_its_links_reads_the_same(self):
        machine, tree = self.install("amd-rx7800xt")
        plain = self.tree("plain")
        shutil.copytree(machine.folder, plain.root / "sys/class/drm", copy_function=shutil.copyfile)
        for folder in plain.root.rglob("*"):
            folder.chmod(0o755)
        self.assertEqual(measurements(device(samples("--root", plain)[0], machine.address)),
                         measurements(sample_device(tree, machine.address)))

    def test_names_come_from_the_system_lists(self):
        machine, tree = self.install("amd-rx580")
        self.assertEqual(text(machine.device / "revision"), "0xe7")
        tree.write("usr/share/misc/pci.ids", "1002  AMD\n\t67df  Chip [RX 470/580]\n1da2  Maker")
        tree.write("usr/share/libdrm/amdgpu.ids", "67DF,\tCF,\tRX 470\n67DF,\tE7,\tRX 580")
        gpu = sample_device(tree, machine.address)
        self.assertEqual((gpu["name"], gpu["board_maker"]), ("AMD RX 580", "Maker"))
        self.assertNotIn("product name", doctor(tree))

        tree.write_all("usr/share", {"misc/pci.ids": "", "libdrm/amdgpu.ids": ""})
        self.assertEqual(sample_device(tree, machine.address)["name"], "AMD 1002:67df")
        self.assertIn("update-pciids", doctor(tree))

    def test_kfd_finds_the_gpu_of_a_process(self):
        for name in "amd-phoenix", "amd-strixpoint", "amd-vangogh":
            with self.subTest(name):
                machine, tree = self.install(name)
                kfd = machine.folder / "kfd"
                tree.write_all("sys/class/kfd/kfd", {file.relative_to(kfd): file.read_bytes()
                                                     for file in kfd.glob("topology/nodes/*/*")})
                gpu_id = text(kfd / "topology/nodes/1/gpu_id")
                tree.write(f"sys/class/kfd/kfd/proc/700/vram_{gpu_id}", 12345678)
                tree.add_process(700)
                [client] = sample_device(tree, machine.address)["clients"]
                self.assertEqual((client["pid"], client["memory_resident_bytes"]),
                                 (700, {"gtt": 12345678}))
                self.assertNotIn("busy_ratio", client)


class RealPowercapTest(FiguresTest):
    def test_the_package_holds_the_cores_across_a_wrap(self):
        tree = self.tree()
        later = {}
        joules = {"package-0": 70.25, "core": 50.5}
        zones = sorted(captures("drm", "powercap").iterdir())
        for wraps in False, True:
            for zone in zones:
                path = f"sys/class/powercap/{zone.name.replace('_', ':')}"
                tree.write_all(path, {file.name: file.read_bytes() for file in zone.iterdir()})
                top = int(text(zone / "max_energy_range_uj"))
                first = top - 1000 if wraps else int(text(zone / "energy_uj"))
                tree.write(f"{path}/energy_uj", first)
                later[f"{path}/energy_uj"] = (first + int(joules[text(zone / "name")] * 1e6)) % top
            a_second_later(tree, later)
            [sample] = samples("--root", tree)
            self.assert_figures(device(sample, "cpu0"), {
                ("power_w", None): 70.25,
                ("domain_power_w", "package"): 70.25,
                ("domain_power_w", "core"): 50.5})
            self.assertEqual((sample["power_w"], sample["energy_j"]), (70.25, 70.25))
