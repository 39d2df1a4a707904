"""A job under a real Slurm of one node. `make test-slurm` runs it in namespaces of its own.

srun listens on every address, whatever the configuration says, so there the only one is loopback.
"""

import fcntl
import os
import socket
import struct
import subprocess
import unittest

from support import parse_json, run, wait_for
from support_jobs import example, shell, write_script
from support_run import RunTestCase

# The simulator's truth for --demo=arc.
NODE_W = 132.24 + 26.9

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
"""


def start_loopback():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        raise SystemExit("This needs a network of its own; use 'make test-slurm'.")
    set_flags, set_address, is_up = 0x8914, 0x8916, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sh22x", b"lo", is_up))
        # Slurm resolves nothing on a machine whose only address is 127.0.0.1.
        fcntl.ioctl(any_socket, set_address, struct.pack(
            "16sh2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("127.0.0.2")))
    socket.sethostname("localhost")


class SlurmTest(RunTestCase):
    def start_daemon(self, *words):
        daemon = subprocess.Popen([f"/usr/sbin/{words[0]}", *words[1:]], cwd=self.folder)
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.kill)

    def setUp(self):
        super().setUp()
        folder = self.folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.start_daemon("munged", "--foreground", "--force", "--origin=127.0.0.1",
                          *(f"--{name}={folder}/munge.{name.split('-')[0]}"
                            for name in ("socket", "key-file", "pid-file", "seed-file")))
        wait_for((folder / "munge.socket").exists, "munged")
        self.start_daemon("slurmctld", "-D")
        self.start_daemon("slurmd", "-D")
        wait_for(lambda: subprocess.getoutput("sinfo --noheader --format=%t") == "idle", "the node")

    def test_the_guides_job_of_two_steps_loses_nothing(self):
        write_script(self.folder / "prepare", "sleep 0.5")
        write_script(self.folder / "solve", "sleep 1.5")
        (self.folder / "job.sh").write_text(example("jobs.md", "#SBATCH"))
        shell("sbatch job.sh", self.folder, "--demo=arc -i100")
        wait_for(lambda: not subprocess.getoutput("squeue --noheader"), "the job")

        printed = (self.folder / "slurm-1.out").read_text()
        self.assertRegex(printed, r"(?s)Run 1 of 2: .*, job 1, step 0,.*Run 2 of 2: .*, step 1,")
        self.assertEqual(printed.count("is kept"), 1)
        steps = parse_json(run("report", self.folder / "job-1", "--json", "-").stdout)["runs"]
        self.assertEqual([step["command"] for step in steps], [["./prepare"], ["./solve"]])
        for step, least_s in zip(steps, (0.5, 1.5)):
            self.assertEqual([(each["rank"], each["exit_status"]) for each in step["ranks"]],
                             [(0, 0), (1, 0)])
            self.assertGreaterEqual(step["duration_s"], least_s)
            self.assertAlmostEqual(step["energy_j"] / step["duration_s"] / NODE_W, 1, delta=0.02)


if __name__ == "__main__":
    start_loopback()
    unittest.main(verbosity=2)
