"""All that a check does to the machine goes through here, so that a simulated one can stand in."""
from __future__ import annotations

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterator

import cuda_load
from cuda_load import Pulse
from findings import Skip
from nvml import Nvml, NvmlError

Sample = Dict[str, Any]
DEVICE_NODES = ["/dev/nvidiactl", "/dev/dxg"]
PATIENCE_S = 30
# PIDs of its own are all that a container changes for the driver.
CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc",
             "--kill-child"]


class Child:
    """A process that writes lines of JSON."""

    def __init__(self, name: str, process: subprocess.Popen, complaints: IO[bytes]) -> None:
        self.name, self.process, self.complaints = name, process, complaints

    def receive(self) -> Any:
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            status = self.process.wait()
            self.complaints.seek(0)
            complaint = self.complaints.read().decode(errors="replace").strip()[-300:]
            raise ChildProcessError(f"{self.name} ended with status {status}: {complaint}")
        return json.loads(line)


@contextmanager
def start(name: str, command: list[str], **environment: str) -> Iterator[Child]:
    with tempfile.TemporaryFile() as complaints, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints,
            env={**os.environ, **environment}) as process:
        try:
            yield Child(name, process, complaints)
        finally:
            process.terminate()


class Load:
    def __init__(self, child: Child) -> None:
        self.child = child
        self.pid = child.process.pid
        self.stretch = child.receive()  # 1 if kernels take the time that is asked of them

    def play(self, pulses: list[Pulse]) -> None:
        """Returns at once."""
        self.child.process.stdin.write(json.dumps(pulses).encode() + b"\n")
        self.child.process.stdin.flush()

    def finish(self) -> list[Pulse]:
        """Waits for the pulses, and gives them as they really were."""
        return [Pulse(*pulse) for pulse in self.child.receive()]


def open_nvml(index: int) -> Nvml:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
        return Nvml(lambda name: getattr(library, name, None), index)
    except (OSError, NvmlError) as error:
        if any(map(os.path.exists, DEVICE_NODES)):
            raise
        raise Skip(f"needs NVIDIA hardware and its driver ({error})") from error


class Machine:
    def __init__(self, build: Path, nvml: Nvml) -> None:
        self.build = build
        self.nvml = nvml

    def now_s(self) -> float:
        return time.monotonic()

    def wall_s(self) -> float:
        return time.time()

    def cpu_s(self) -> float:
        """Of this process, and of the children that have ended."""
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    def sleep_until(self, deadline_s: float) -> None:
        time.sleep(max(deadline_s - self.now_s(), 0))

    def sleep(self, duration_s: float) -> None:
        self.sleep_until(self.now_s() + duration_s)

    def time_s(self, action: Callable[[], object]) -> float:
        start_s = self.now_s()
        action()
        return self.now_s() - start_s

    def ticks(self, period_s: float, end_s: float) -> Iterator[float]:
        """Wakes once a period until the end, leaving out the ticks that slow work has missed."""
        due_s = self.now_s() + period_s / 2
        while due_s < end_s:
            self.sleep_until(due_s)
            yield self.now_s()
            due_s = max(due_s + period_s, self.now_s())
        self.sleep_until(end_s)

    def smi(self, *arguments: str) -> str:
        return subprocess.run(["nvidia-smi", *arguments, "-i", str(self.nvml.index)], check=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                              timeout=PATIENCE_S).stdout

    @contextmanager
    def load(self, memory_mib: int = 256) -> Iterator[Load]:
        """A process that holds the GPU, or its first MIG slice, and is idle until it plays."""
        with start("the load", [sys.executable, "-B", cuda_load.__file__, str(memory_mib)],
                   **self.cuda_environment()) as child:
            yield Load(child)

    def can_make_container(self) -> bool:
        return bool(shutil.which(CONTAINER[0])) and not subprocess.run(
            [*CONTAINER, "true"], stderr=subprocess.DEVNULL, check=False).returncode

    def load_command(self) -> list[str]:
        return [sys.executable, "-B", cuda_load.__file__, "256"]

    @contextmanager
    def measured_load(self, in_container: bool) -> Iterator[tuple[Load, Sample]]:
        """A load under `ergtop run`, and the result, which is filled in at the end."""
        result: Sample = {}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "result.json")
            command = [*(CONTAINER if in_container else []), str(self.build / "ergtop"), "run",
                       "--json", str(path), "-d", self.nvml.uuid(), "--", *self.load_command()]
            with start("ergtop run", command, XDG_RUNTIME_DIR=folder,
                       **self.cuda_environment()) as child:
                yield Load(child), result
                child.process.stdin.close()
                child.process.wait(PATIENCE_S)
            result.update(json.loads(path.read_text()))

    def cuda_environment(self) -> dict[str, str]:
        uuid = self.nvml.text("nvmlDeviceGetUUID", [*self.nvml.slices(), self.nvml.device][0])
        return {"CUDA_VISIBLE_DEVICES": uuid, "CUDA_CACHE_DISABLE": "1"}

    def run_marked(self, alone_s: float, loop_s: float, *options: str) -> Sample:
        """The result of `ergtop run` for marked_load.py, on this GPU alone."""
        here = Path(__file__).resolve().parent
        command = [str(self.build / "ergtop"), "run", "--json", "-", "-d", self.nvml.uuid(),
                   *options, sys.executable, "-B", str(here / "marked_load.py"),
                   str(alone_s), str(loop_s)]
        with start("ergtop run", command, PYTHONPATH=str(here.parents[1] / "python"),
                   ERGTOP_LIBRARY=str(self.build / "libergtop.so"),
                   **self.cuda_environment()) as child:
            result = child.receive()
            if result["exit_status"]:
                child.receive()  # raises, with the load's last words
        return result

    def kernels_command(self, count: int, kernel_s: float) -> list[str]:
        return [sys.executable, "-B", str(Path(__file__).with_name("kernel_load.py")), str(count),
                str(kernel_s)]

    def time_kernels(self, count: int, kernel_s: float) -> float:
        """The seconds that kernel_load.py takes without ergtop."""
        with start("the load", self.kernels_command(count, kernel_s),
                   **self.cuda_environment()) as child:
            return child.receive()

    def trace_kernels(self, count: int, kernel_s: float, *options: str) -> tuple[float, Sample]:
        """The same under `ergtop run --kernels`, and its result."""
        command = [str(self.build / "ergtop"), "run", "--json", "-", "-d", self.nvml.uuid(),
                   "--kernels", *options, *self.kernels_command(count, kernel_s)]
        with start("ergtop run", command, **self.cuda_environment()) as child:
            took_s = child.receive()
            return took_s, child.receive()  # after a failure, this raises with its last words

    @contextmanager
    def pipe(self, interval_s: float, *options: str) -> Iterator[list[Sample]]:
        """The lines of `ergtop pipe --all`, as a list that has the first one, and grows."""
        errors: list[Exception] = []

        def collect() -> None:
            try:
                while True:
                    samples.append(child.receive())
            except (OSError, ValueError) as error:
                errors.append(error)

        with start("ergtop", [str(self.build / "ergtop"), "pipe", "--all", *options,
                              "-i", f"{interval_s * 1e3:.0f}ms"]) as child:
            samples = [child.receive()]
            threading.Thread(target=collect, daemon=True).start()
            yield samples
            if errors:
                raise errors[0]

    @contextmanager
    def sampler(self, demo: bytes | None = None) -> Iterator[Callable[[], None]]:
        """A function that takes one sample of this GPU through libergtop."""
        library = ctypes.CDLL(str(self.build / "libergtop.so"))
        monitor, snapshot = ctypes.c_void_p(), ctypes.c_void_p()

        def call(name: str, *arguments: object) -> None:
            if error := getattr(library, name)(*arguments):
                raise OSError(-error, f"{name}: {os.strerror(-error)}")

        def sample() -> None:
            call("erg_monitor_sample", monitor, ctypes.byref(snapshot))
            library.erg_snapshot_free(snapshot)

        call("erg_monitor_new", ctypes.byref(monitor))
        try:
            call("erg_monitor_set_demo", monitor, demo)
            call("erg_monitor_set_devices", monitor, self.nvml.uuid().encode())
            call("erg_monitor_start", monitor)
            yield sample
        finally:
            library.erg_monitor_free(monitor)

    def gpu_in(self, samples: list[Sample]) -> list[Sample]:
        """This GPU in each of ergtop's lines."""
        uuid = self.nvml.uuid()
        found = [device for sample in samples for device in sample["devices"]
                 if device.get("uuid") == uuid]
        if not found or len(found) != len(samples):
            raise LookupError(f"{len(found)} of ergtop's {len(samples)} lines have the GPU")
        return found
