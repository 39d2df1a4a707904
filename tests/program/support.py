"""Helpers for the tests of the whole program, which CTest names in $ERGTOP."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
FIXTURES = PROJECT / "tests" / "fixtures"
ERGTOP = os.environ.get("ERGTOP", str(PROJECT / "build" / "ergtop"))
SANITIZED = bool(os.environ.get("ERGTOP_SANITIZE"))

reads_recordings = unittest.skipIf(os.environ.get("ERGTOP_JANSSON") == "0", "built without jansson")

# Only a hang takes this long, however loaded the machine is.
PATIENCE_S = 60

CARD = "0000:03:00.0"
MIB = 1024 * 1024


def program_for(arguments):
    """A sanitized program is slow to start, and for these it would only start the reader."""
    reader = f"{ERGTOP}-reader"
    reads_files = arguments[:1] in [("report",), ("export",), ("plot",)]
    return reader if SANITIZED and reads_files and os.path.exists(reader) else ERGTOP


def command(*arguments):
    return [program_for(arguments), *(a if isinstance(a, bytes) else str(a) for a in arguments)]


def run(*arguments, status=0, env=None, **options):
    """Runs ergtop to its end and checks its exit status, unless that is None.

    `env` adds to the environment. Output is decoded as strict UTF-8.
    """
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
    result = subprocess.run(command(*arguments), stderr=subprocess.PIPE, encoding="utf-8",
                            env={**os.environ, **(env or {})}, timeout=PATIENCE_S, **options)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{result.args} gave {result.returncode}, not {status}:\n"
                             f"{result.stderr}")
    return result


def without_privileges():
    """A `preexec_fn` after which a file's mode binds root too. For other users it does nothing."""
    pr_set_securebits, secbit_noroot = 28, 1
    ctypes.CDLL(None).prctl(pr_set_securebits, ctypes.c_ulong(secbit_noroot), 0, 0, 0)


def disk_of(size_bytes):
    """A `preexec_fn` after which no file can grow past this size, as on a disk that fills."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def _refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def _refuse_repeats(pairs):
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError(f"a key is repeated among {[key for key, _ in pairs]}")
    return members


def parse_json(text):
    """Refuses what Python would let pass: NaN, Infinity and repeated keys."""
    return json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_refuse_repeats)


def parse_lines(text):
    """The objects of JSON Lines, each of which must be whole and end in a newline."""
    *lines, rest = text.split("\n")
    if rest:
        raise AssertionError(f"the last line is cut: {rest[-80:]!r}")
    return [parse_json(line) for line in lines]


def read_lines(path):
    return parse_lines(Path(path).read_text(encoding="utf-8"))


def samples(*arguments, count=1, interval="20ms", **options):
    """What `ergtop pipe` writes."""
    return parse_lines(run("pipe", "-n", count, "-i", interval, *arguments, **options).stdout)


def device(sample, device_id=CARD):
    [found] = [each for each in sample["devices"] if each["id"] == device_id]
    return found


def wait_for(condition, what, pause_s=0.01):
    """Polls until `condition()` is true, and gives its value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(pause_s)
    return value


def captures(*parts):
    """A path in the folder of real machines' data. Skips the test if there is no such folder."""
    folder = os.environ.get("ERGTOP_CAPTURES")
    if not folder:
        raise unittest.SkipTest("ERGTOP_CAPTURES is not set")
    return Path(folder, *parts)


class Tree:
    """A machine made of plain files, for --root. Paths in it have no leading slash."""

    def __init__(self, root):
        self.root = Path(root)
        self.card_count = 0
        (self.root / "proc").mkdir(parents=True)

    def __str__(self):
        return str(self.root)

    def write(self, path, content):
        """Replaces the file at once, so that a running ergtop never reads half of it."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / ".draft"
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        draft.replace(file)

    def write_all(self, folder, files):
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def link(self, path, target):
        link = self.root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target, link.parent))

    def add_card(self, driver, pci_id, address=CARD, renders=True):
        """Adds a PCI function with DRM nodes and no sensors, and gives its folder."""
        folder = f"sys/devices/pci0000:00/{address}"
        self.write(f"{folder}/uevent", f"DRIVER={driver}\nPCI_ID={pci_id}\nPCI_SLOT_NAME={address}")
        nodes = [f"card{self.card_count}"] + renders * [f"renderD{128 + self.card_count}"]
        for node in nodes:
            self.link(f"{folder}/drm/{node}/device", folder)
            self.link(f"sys/class/drm/{node}", f"{folder}/drm/{node}")
        self.card_count += 1
        return folder

    def add_radeon(self, address=CARD):
        """Adds a card that is 40% busy, draws 100 W and uses 1 of 8 GiB, and gives its folder."""
        folder = self.add_card("amdgpu", "1002:744C", address)
        self.write_all(folder, {
            "gpu_busy_percent": 40,
            "mem_info_vram_used": 1024 * MIB,
            "mem_info_vram_total": 8192 * MIB,
            "hwmon/hwmon0/name": "amdgpu",
            "hwmon/hwmon0/power1_average": 100_000_000,
            "hwmon/hwmon0/temp1_input": 55_000,
            "hwmon/hwmon0/fan1_input": 1200,
        })
        return folder

    def add_process(self, pid, name=b"job", arguments=(b"job",), parent=1, uid=1000, started=100):
        fields = f"S {parent} 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {started} 0 0\n"
        self.write_all(f"proc/{pid}", {
            "stat": b"%d (%s) %s" % (pid, name, fields.encode()),
            "status": f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}",
            "cmdline": b"".join(argument + b"\0" for argument in arguments),
        })

    def add_client(self, pid, vram_mib=256, address=CARD, minor=128, fd=3):
        """Has a process open an amdgpu card. The client's id is the PID."""
        self.write(f"proc/{pid}/fdinfo/{fd}",
                   f"drm-driver:\tamdgpu\ndrm-client-id:\t{pid}\ndrm-pdev:\t{address}\n"
                   f"drm-resident-vram:\t{vram_mib} MiB\ndrm-engine-gfx:\t0 ns")
        self.link(f"proc/{pid}/fd/{fd}", f"dev/dri/renderD{minor}")


class TestCase(unittest.TestCase):
    """Each test has an empty temporary folder, `self.folder`."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ergtop-test-"))
        self.addCleanup(shutil.rmtree, self.folder)

    def tree(self, name="root"):
        return Tree(self.folder / name)

    def start(self, *arguments, **options):
        """Starts ergtop with its output in pipes. It is killed when the test ends."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
        process = subprocess.Popen(command(*arguments), **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        """Waits for what `start` started, and gives the output that has not been read."""
        stdout, stderr = process.communicate(timeout=PATIENCE_S)
        self.assertEqual(process.returncode, status, stderr)
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def assert_complaint(self, result, *words):
        """Standard error is one line from ergtop that holds all these words."""
        self.assertRegex(result.stderr, r"\Aergtop: [^\n]+\n\Z")
        for word in words:
            self.assertIn(str(word), result.stderr)
