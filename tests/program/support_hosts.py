"""Made-up hosts, each a script in place of its ergtop, behind a stand-in ssh or a real sshd."""

import json
import os
import pwd
import shutil
import socket
import subprocess
from pathlib import Path

from support import ERGTOP, MIB, PROJECT, wait_for

GIB = 1024 * MIB

STAND_IN_SSH = """#!/bin/sh
while [ "$1" != -- ]; do shift; done
echo "$$ $2" >> {folder}/calls
[ -e "{folder}/nodes/$2" ] || {{ echo "ssh: connect to host $2: No route to host" >&2; exit 255; }}
NODE=$2 PATH={folder}/remote:/usr/bin:/bin exec sh -c "$3"
"""


def write_script(path, text):
    """Replaces it at once, as it may be running."""
    draft = path.with_name(".draft")
    draft.write_text(text)
    draft.chmod(0o755)
    draft.replace(path)


def guide_block(start):
    """The lines of the example in docs/hosts.md whose first line begins so."""
    blocks = (PROJECT / "docs" / "hosts.md").read_text().split("\n\n")
    [block] = [each for each in blocks if each.startswith("    " + start)]
    return [line[4:] for line in block.splitlines()]


def gpu(index, load=0, user=None, job=None, gib=None, **more):
    """An H100 that draws 100 W, and 5 W more for each percent of load."""
    gib = (40 if user else 0) if gib is None else gib
    clients = [{"pid": 100 + index, "name": "train", "command_line": "train --token=hunter2",
                "user": user, "job": job, "busy_ratio": load,
                "memory_resident_bytes": {"vram": gib * GIB}}] if user else []
    return {"id": f"0000:1{index}:00.0", "index": index, "kind": "gpu", "name": "NVIDIA H100",
            "state": "active", "busy_ratio": load, "busy_method": "driver",
            "memory_used_bytes": {"vram": gib * GIB}, "memory_total_bytes": {"vram": 80 * GIB},
            "power_w": 100 + 500 * load, "energy_j": 1000, "gpu_held_s": 0, "in_total": True,
            "clients": clients, **more}


def sample_of(*gpus, **more):
    return {"format": 1, "type": "sample", "elapsed_s": 1, "interval_s": 1, "unmeasured": [],
            "power_w": sum(each.get("power_w", 0) for each in gpus), "devices": gpus, **more}


BUSY = sample_of(*(gpu(index, 0.9, "ada", "4711") for index in range(4)))
MIXED = sample_of(gpu(0, 0.8, "ada", "4711"), gpu(1, 0, "bob", "4712"), gpu(2), gpu(3))
EMPTY = sample_of(*map(gpu, range(4)))


class Cluster:
    """`env` has a PATH on which `ssh` reaches these hosts and no other."""

    def __init__(self, folder):
        self.folder = Path(folder)
        for name in "bin", "remote", "nodes":
            (self.folder / name).mkdir()
        (self.folder / "calls").touch()
        (self.folder / "bin" / "ergtop").symlink_to(ERGTOP)
        write_script(self.folder / "bin" / "ssh", STAND_IN_SSH.format(folder=self.folder))
        write_script(self.folder / "remote" / "ergtop",
                     f'#!/bin/sh\n. "{self.folder}/nodes/$NODE"\n')
        self.env = {"PATH": f"{self.folder}/bin:/usr/bin:/bin"}

    def add(self, name, script):
        write_script(self.folder / "nodes" / name, script)

    def add_sending(self, name, sample, before="", after="while sleep 1; do send || exit; done"):
        path = self.folder / "nodes" / f"{name}.json"
        write_script(path, json.dumps(sample, separators=(",", ":")) + "\n")
        self.add(name, f"send() {{ cat {path}; }}\n{before}\nsend\n{after}\n")

    def add_guides_hosts(self):
        for name, sample in ("gpu01", BUSY), ("gpu02", MIXED), ("gpu03", EMPTY):
            self.add_sending(name, sample)

    def calls(self):
        """The PID and the host of each ssh so far."""
        lines = (self.folder / "calls").read_text().splitlines()
        return [(int(line.split()[0]), line.split()[1]) for line in lines]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class RealCluster(Cluster):
    """Every name leads to one sshd on loopback, which has its own keys and settings."""

    def __init__(self, folder):
        super().__init__(folder)
        folder, self.port = self.folder, free_port()
        for key in "host_key", "user_key":
            subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / key],
                           check=True)
        (folder / "known_hosts").write_text("node " + (folder / "host_key.pub").read_text())
        (folder / "banner").write_text("Authorised users only.\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\nBanner {folder}/banner\n"
            f"PermitUserRC no\nAcceptEnv NODE\n"
            f"SetEnv HOME={folder} PATH={folder}/remote:/usr/bin:/bin\n")
        self.blocks = ""
        self.configure("none")
        write_script(folder / "bin" / "ssh", f'#!/bin/sh\necho "$$ -" >> {folder}/calls\n'
                     f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.sshd = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config",
                                      "-E", folder / "sshd.log"])
        log = folder / "sshd.log"
        wait_for(lambda: log.exists() and "listening" in log.read_text(), "sshd")

    def configure(self, name, *settings):
        """The first value of a setting holds."""
        self.blocks += "\n".join([f"Host {name}", f"SetEnv NODE={name}", *settings, ""])
        (self.folder / "ssh_config").write_text(
            f"{self.blocks}Host *\nHostName 127.0.0.1\nPort {self.port}\nHostKeyAlias node\n"
            f"User {pwd.getpwuid(os.geteuid()).pw_name}\nIdentityFile {self.folder}/user_key\n"
            f"IdentitiesOnly yes\nIdentityAgent none\nGlobalKnownHostsFile none\n"
            f"UserKnownHostsFile {self.folder}/known_hosts\nKexAlgorithms curve25519-sha256\n")

    def add(self, name, script):
        super().add(name, script)
        self.configure(name)

    def close(self):
        self.sshd.terminate()
        self.sshd.wait()
