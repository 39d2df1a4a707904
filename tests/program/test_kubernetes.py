"""dcgm-exporter's names, pods' names in `serve`, and the rights that the DaemonSets ask for."""

import os
import re
import subprocess

from support import CARD, ERGTOP, MIB, PROJECT, device, wait_for
from support_serve import Metrics, ServeCase, Server, serves
from support_users import needs_root

UID = "7c0e5d52-91b4-4a3e-8f26-d1a09b6c44e%d"
SECOND_CARD = "0000:0a:00.0"


def add_pod(tree, number, name, address=CARD, minor=128):
    """As a pod sees another, from a cgroup namespace of its own."""
    pid, container = 50 + number, f"{number:064x}"
    tree.add_process(pid)
    tree.add_client(pid, address=address, minor=minor)
    tree.write(f"proc/{pid}/cgroup", f"0::/../../pod{UID % number}/{container}")
    tree.link(f"var/log/containers/{name}_ml_main-{container}.log", "var/log/pods/not-mounted")


def read_dcgm(text):
    """By name, pairs of labels and value."""
    found = {}
    for name, labels, value in re.findall(r"^DCGM_FI_(\w+)\{(.*)\} (\S+)$", text, re.M):
        found.setdefault(name, []).append((dict(re.findall(r'(\w+)="(.*?)"', labels)),
                                           float(value)))
    return found


@serves
class DcgmTest(ServeCase):
    def scrape(self, *arguments, awaited=()):
        """The series, and the sample that they were made of. A late sample lacks rates."""
        server = self.serve("--names=dcgm", "-i200", *arguments)

        def both():
            sample, text = server.sample(), server.text("/metrics")
            is_one = sample["elapsed_s"] > 0.5 and server.sample() == sample
            return is_one and all(each in text for each in awaited) and (read_dcgm(text), sample)

        return wait_for(both, "a scrape between two samples")

    def assert_units(self, found, number, expected):
        for name, value in expected.items():
            [given] = [given for labels, given in found[name] if labels["gpu"] == number]
            self.assertAlmostEqual(given, value, delta=0.001 if "ACTIVE" in name else 1, msg=name)

    def test_an_h100_has_every_series_in_dcgms_units(self):
        found, sample = self.scrape("--demo=nvidia-node", "--node-name=n7", awaited=[
            'BANDWIDTH_TOTAL{gpu="2"', 'TENSOR_ACTIVE{gpu="2"'])
        gpu = device(sample, "0000:3b:00.0")
        memory = {key: gpu[f"memory_{key}_bytes"]["vram"] / MIB
                  for key in ("total", "used", "reserved")}
        expected = {
            "DEV_SM_CLOCK": gpu["frequency_hz"]["sm"] / 1e6,
            "DEV_MEM_CLOCK": gpu["frequency_hz"]["memory"] / 1e6,
            "DEV_GPU_TEMP": gpu["temperature_c"]["gpu"],
            "DEV_MEMORY_TEMP": gpu["temperature_c"]["memory"],
            "DEV_POWER_USAGE": gpu["power_w"],
            "DEV_TOTAL_ENERGY_CONSUMPTION": gpu["energy_j"] * 1000,
            "DEV_GPU_UTIL": gpu["busy_ratio"] * 100,
            "DEV_MEM_COPY_UTIL": gpu["memory_busy_ratio"] * 100,
            "DEV_FB_USED": memory["used"], "DEV_FB_RESERVED": memory["reserved"],
            "DEV_FB_FREE": memory["total"] - memory["used"] - memory["reserved"],
            "DEV_NVLINK_BANDWIDTH_TOTAL": sum(gpu["nvlink_traffic_bytes_per_s"].values()) / 1024e3,
            "PROF_GR_ENGINE_ACTIVE": gpu["activity_ratio"]["graphics"],
            "PROF_PIPE_TENSOR_ACTIVE": gpu["activity_ratio"]["tensor"],
            "PROF_DRAM_ACTIVE": gpu["activity_ratio"]["dram"],
            "PROF_PCIE_TX_BYTES": gpu["pcie_traffic_bytes_per_s"]["tx"],
            "PROF_PCIE_RX_BYTES": gpu["pcie_traffic_bytes_per_s"]["rx"],
            **dict.fromkeys(["DEV_ENC_UTIL", "DEV_DEC_UTIL", "DEV_PCIE_REPLAY_COUNTER",
                             "DEV_CORRECTABLE_REMAPPED_ROWS", "DEV_UNCORRECTABLE_REMAPPED_ROWS",
                             "DEV_ROW_REMAP_FAILURE"], 0)}
        self.assertEqual(set(found), set(expected))
        self.assert_units(found, "2", expected)
        self.assertEqual(found["DEV_GPU_TEMP"][2][0], {
            "gpu": "2", "UUID": gpu["uuid"], "pci_bus_id": "00000000:3B:00.0", "device": "nvidia2",
            "modelName": "NVIDIA H100 80GB HBM3", "Hostname": "n7", "hostname": "n7",
            "DCGM_FI_DRIVER_VERSION": gpu["driver_version"], "hpc_job": "48213"})

    def test_other_vendors_have_what_they_measure(self):
        found, sample = self.scrape("--demo=desktop")
        for number, gpu, clock, sensor in [("0", device(sample), "gt0", "temp1"),
                                           ("1", device(sample, SECOND_CARD), "sclk", "edge")]:
            self.assert_units(found, number, {
                "DEV_SM_CLOCK": gpu["frequency_hz"][clock] / 1e6, "DEV_POWER_USAGE": gpu["power_w"],
                "DEV_GPU_TEMP": gpu["temperature_c"][sensor],
                "DEV_GPU_UTIL": gpu["busy_ratio"] * 100,
                "DEV_FB_USED": gpu["memory_used_bytes"]["vram"] / MIB})
        self.assertNotIn("PROF_PIPE_TENSOR_ACTIVE", found)

    def test_a_sum_over_mig_instances_has_nothing_twice(self):
        found, _ = self.scrape("--demo=nvidia-h100-mig")
        self.assertEqual(len(found["DEV_POWER_USAGE"]), 1)
        self.assertEqual([(labels["gpu"], labels["GPU_I_ID"], labels["GPU_I_PROFILE"], used)
                          for labels, used in found["DEV_FB_USED"]],
                         [("0", "2", "3g.40gb", 30720), ("0", "3", "2g.20gb", 9400),
                          ("0", "9", "1g.10gb", 0), ("0", "10", "1g.10gb", 0)])

    def test_a_gpu_has_the_name_of_its_pod_unless_several_share_it(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_radeon(SECOND_CARD)
        add_pod(tree, 1, "alone")
        add_pod(tree, 2, "left", SECOND_CARD, 129)
        add_pod(tree, 3, "right", SECOND_CARD, 129)
        found, _ = self.scrape("--root", tree)
        self.assertEqual([[labels.get(key) for key in ("namespace", "pod", "container")]
                          for labels, _ in found["DEV_POWER_USAGE"]],
                         [["ml", "alone", "main"], [None, None, None]])

    def test_a_gpu_that_a_pod_shares_with_a_job_names_neither(self):
        tree = self.tree()
        tree.add_radeon()
        add_pod(tree, 1, "left")
        tree.add_process(60)
        tree.add_client(60)
        tree.write("proc/60/cgroup", "0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_0")
        [(labels, _)] = self.scrape("--root", tree, awaited=['slurm_job="7"'])[0]["DEV_POWER_USAGE"]
        self.assertFalse({"pod", "namespace", "container", "hpc_job"} & set(labels))


@serves
@needs_root
class DaemonSetTest(ServeCase):
    """On a made-up node whose files have the owners and modes of a real one's."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.folder.chmod(0o755)
        self.node = self.tree()
        self.node.add_radeon()
        add_pod(self.node, 1, "train-0")
        for name in "fd", "fdinfo":
            os.chown(self.node.root / "proc/51" / name, 1000, 1000)
            os.chmod(self.node.root / "proc/51" / name, 0o500)

    def start_as(self, manifest, *more):
        text = (PROJECT / "packaging" / "kubernetes" / manifest).read_text()
        user, group = (re.search(rf"runAs{kind}: (\d+)", text)[1] for kind in ("User", "Group"))
        added = re.search(r"drop: \[ALL\](?:, add: \[(.*?)\])?", text)[1] or ""
        capabilities = "-all" + "".join(f",+{name.lower()}" for name in re.findall(r"\w+", added))
        arguments = re.search(r"args: \[(.*)\]", text)[1].replace("$(NODE_NAME)", "n7")
        arguments = arguments.replace('"', "").replace(":9835", "127.0.0.1:0").split(", ")
        process = subprocess.Popen(
            ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs",
             "--inh-caps=-all", f"--bounding-set={capabilities}", ERGTOP, *arguments, "-i20",
             *map(str, more)], stderr=subprocess.PIPE, text=True)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        server = Server(process).await_sample()
        text = server.whole_text("/metrics", 'state="stale"} 1')
        return Metrics(re.sub(r"(?m)^(# \w+ )?DCGM_.*\n", "", text))

    def test_the_rights_for_amd_and_intel_find_another_users_pod(self):
        metrics = self.start_as("amd-intel.yaml", "--root", self.node, "--by=pod,container")
        self.assertEqual(metrics.names("node_info", "host"), ["n7"])
        names = {"pod_uid": UID % 1, "pod_namespace": "ml", "pod_name": "train-0"}
        self.assertEqual(metrics.value("device_holder", device=CARD, **names), 1)
        self.assertGreater(
            metrics.value("container_gpu_held_seconds_total", container_name="main", **names), 0)
