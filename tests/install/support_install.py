"""Builds in checkouts that are then deleted, and what must hold for every installed copy."""

import contextlib
import functools
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import PATIENCE_S, PROJECT, parse_json, parse_lines, wait_for

WORK = PROJECT.parent
[VERSION] = re.findall(r"project\(ergtop VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())
DROP_INS = ["intel_gpu_top", "macmon", "qmassa"]
BUILD_PATIENCE_S = 20 * PATIENCE_S

# The builds of the packages and of pip compile the same files, and so does CI's. They share objects
# if their folders are equally deep in their checkouts. gcc makes the same code with and without -g.
SHARED_OBJECTS = {"CC": "gcc", "CMAKE_C_COMPILER_LAUNCHER": "ccache",
                  "CMAKE_ARGS": "-DCMAKE_RULE_MESSAGES=OFF", "CCACHE_DIR": str(WORK / "ccache"),
                  "CCACHE_BASEDIR": str(WORK), "CCACHE_DEPEND": "1", "CCACHE_NOHASHDIR": "1",
                  "CCACHE_IGNOREOPTIONS": "-g -Werror"}

CONSUMER = f"""
cmake_minimum_required(VERSION 3.20)
project(watch C)
find_package(ergtop {VERSION} REQUIRED)
add_executable(watch watch.c)
target_link_libraries(watch ergtop::ergtop)
"""


def call(*words, status=0, env=None, **options):
    """Gives standard output. `env` adds to the environment."""
    options = {"timeout": PATIENCE_S, "stderr": subprocess.PIPE, **options}
    result = subprocess.run([str(word) for word in words], stdin=subprocess.DEVNULL, text=True,
                            stdout=subprocess.PIPE, env={**os.environ, **(env or {})}, **options)
    if result.returncode != status:
        raise AssertionError(f"{result.args} gave {result.returncode}, not {status}:\n"
                             f"{result.stdout[-4000:]}{result.stderr or ''}")
    return result.stdout


def build(*words, **options):
    output = call(*words, timeout=BUILD_PATIENCE_S, stderr=subprocess.STDOUT, **options)
    with open(WORK / "log", "a") as log:
        print("$", *words, "\n" + output, file=log)
    return output


def new_folder():
    return Path(tempfile.mkdtemp(dir=WORK))


@contextlib.contextmanager
def checkout():
    folder = shutil.copytree(PROJECT, new_folder() / "ergtop", symlinks=True)
    yield folder
    shutil.rmtree(folder)


@functools.cache
def packages():
    """The folder of what `make package` makes. The README's `make run` shares its build."""
    with checkout() as sources:
        # To name each object, CMake starts a process that takes longer than ccache does.
        (sources / "build/as/deep").mkdir(parents=True)
        (sources / "build/as/deep/CMakeCache.txt").write_text("CMAKE_RULE_MESSAGES:BOOL=OFF\n")
        build("make", "run", "BUILD=build/as/deep", cwd=sources, env=SHARED_OBJECTS)
        build("make", "package", "BUILD=build/as/deep", cwd=sources, env=SHARED_OBJECTS)
        return (sources / "build/as/deep/packages").rename(WORK / "packages")


@functools.cache
def unpacked_tarball():
    [tarball] = packages().glob("*.tar.gz")
    folder = new_folder()
    call("tar", "-xf", tarball, "-C", folder)
    [top] = folder.iterdir()
    return top


@functools.cache
def with_variorum():
    """An environment in which only ergtop-variorum can tell that cpu0 draws 123 W."""
    folder = new_folder()
    call("cc", "-shared", "-fPIC", "-DPOWER_FUNCTION=variorum_get_power_json",
         PROJECT / "tests/program/stand_in_variorum.c", "-o", folder / "libvariorum.so")
    (folder / "reply").write_text(json.dumps({"node": {"socket_0": {"power_cpu_watts": 123.0}}}))
    return {"ERGTOP_SOURCES": "variorum", "LD_LIBRARY_PATH": str(folder),
            "STAND_IN_REPLY": str(folder / "reply")}


def scrape(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE_S)) as link:
        link.request("GET", "/metrics")
        return link.getresponse().read()


class ProgramChecks:
    """For a TestCase with a `prefix`."""

    libdir = "lib"

    @property
    def program(self):
        return self.prefix / "bin/ergtop"

    def ergtop(self, *arguments, **options):
        return call(self.program, *arguments, cwd=self.folder, **options)

    def test_it_has_the_projects_version(self):
        self.assertEqual(self.ergtop("--version"), f"ergtop {VERSION}\n")

    def test_pipe_gives_a_sample(self):
        [sample] = parse_lines(self.ergtop("pipe", "--demo", "-n", 1, "-i", "200ms"))
        self.assertTrue(sample["simulated"])
        self.assertIn("gpu", [device["kind"] for device in sample["devices"]])

    def test_run_gives_the_energy_and_the_status(self):
        result = parse_json(self.ergtop("run", "--demo", "--json", "-", "--",
                                        "sh", "-c", "sleep 0.3; exit 7", status=7))
        self.assertGreater(result["energy_j"], 0)

    def test_the_program_finds_its_plug_ins(self):
        paths = self.ergtop("run", "--demo", "--regions", "--",
                            "printenv", "KOKKOS_TOOLS_LIBS", "NVTX_INJECTION64_PATH")
        self.assertEqual(paths.splitlines(),
                         [f"{self.prefix}/{self.libdir}/ergtop/libergtop-{name}.so"
                          for name in ("kokkos", "nvtx")])

    def test_the_program_finds_its_plug_in_for_kernels(self):
        path = self.ergtop("run", "--demo", "--kernels", "printenv", "CUDA_INJECTION64_PATH")
        self.assertEqual(path, f"{self.prefix}/{self.libdir}/ergtop/libergtop-cupti.so\n")

    def test_the_program_finds_its_witness(self):
        children = self.ergtop("run", "--demo", "--", "sh", "-c",
                               'grep -hs "^[0-9]* ([^)]*) . $PPID " /proc/[0-9]*/stat || true')
        self.assertIn("(signal-witness)", children)

    def test_the_program_finds_its_helper(self):
        with subprocess.Popen(["timeout", str(PATIENCE_S), self.program, "pipe", "-i", "100ms"],
                              env={**os.environ, **with_variorum()}, text=True,
                              stdout=subprocess.PIPE) as pipe:
            self.assertTrue(any(parse_json(line).get("power_w") == 123 for line in pipe.stdout))


class ServeChecks:
    """For a build that found libevent, jansson and zlib."""

    def test_a_recording_in_gzip_is_written_and_read(self):
        written = self.ergtop("pipe", "--demo", "-n", 1, "-i", "100ms", "--record", "r.jsonl.gz")
        [sample] = parse_lines(written)
        _, copy, _ = parse_lines(self.ergtop("export", "r.jsonl.gz"))
        self.assertEqual(copy["power_w"], sample["power_w"])

    def test_serve_finds_its_web_server(self):
        with subprocess.Popen(["timeout", str(PATIENCE_S), self.program, "serve", "--demo",
                               "-i", "100ms", "--listen", "127.0.0.1:0"],
                              stderr=subprocess.PIPE, text=True) as server:
            try:
                [port] = re.findall(r"http://127\.0\.0\.1:(\d+)/", server.stderr.readline())
                wait_for(lambda: b"# TYPE ergtop_" in scrape(int(port)), "the first sample")
            finally:
                server.terminate()


class TreeChecks(ProgramChecks):
    """For all that `cmake --install` gives."""

    def assert_watches(self, program):
        shared = call("ldd", program)
        [library] = re.findall(r"libergtop\.so\.0 => (.*) \(", shared)
        self.assertEqual(Path(library).resolve().parent, self.prefix / self.libdir)
        wait_for(lambda: "cpu0: 123.0 W" in call(program, env=with_variorum()), "the helper")

    def pkg_config(self, *options):
        return call("pkg-config", *options, "ergtop",
                    env={"PKG_CONFIG_PATH": f"{self.prefix}/{self.libdir}/pkgconfig"}).strip()

    def test_a_program_builds_through_pkg_config(self):
        self.assertEqual(self.pkg_config("--modversion"), VERSION)
        self.assertTrue(Path(self.pkg_config("--variable=plugindir"), "libergtop-nvtx.so").exists())
        call("cc", PROJECT / "examples/watch.c", *self.pkg_config("--cflags", "--libs").split(),
             f"-Wl,-rpath,{self.pkg_config('--variable=libdir')}", "-o", self.folder / "watch")
        self.assert_watches(self.folder / "watch")

    def test_a_program_builds_through_find_package(self):
        shutil.copy(PROJECT / "examples/watch.c", self.folder)
        (self.folder / "CMakeLists.txt").write_text(CONSUMER)
        build("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}", cwd=self.folder)
        build("cmake", "--build", "build", cwd=self.folder)
        self.assert_watches(self.folder / "build/watch")

    def test_the_drop_ins_work_and_are_off_path(self):
        self.assertEqual(os.listdir(self.prefix / "bin"), ["ergtop"])
        folder = self.prefix / self.libdir / "ergtop/compat"
        self.assertEqual(sorted(os.listdir(folder)), DROP_INS)
        for tool in DROP_INS:
            self.assertIn(f"ergtop in the place of {tool}", call(folder / tool, "-h"))

    def test_nothing_names_the_checkout_or_leads_out_of_the_tree(self):
        for path in self.prefix.rglob("*"):
            self.assertTrue(path.resolve(strict=True).is_relative_to(self.prefix), path)
            if path.is_file():
                self.assertFalse(bytes(WORK) in path.read_bytes(), path)
