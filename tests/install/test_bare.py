"""`cmake --install` where there is only a C compiler and CMake, and the tree is then moved."""

import os
import pty
import re
import shutil
import subprocess
import sys

from support import CARD, PATIENCE_S, TestCase
from support_install import TreeChecks, build, call, checkout, new_folder

QUICKLY = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_RULE_MESSAGES=OFF"]
TOOLS = ["ar", "as", "cc", "cmake", "ld", "make", "ranlib", "sh", "uname"]
HEADERS = ["cmocka.h", "curses.h", "ncurses.h", "jansson.h", "zlib.h", "event2/event.h",
           "event2/http.h"]


def bare_environment():
    """No other program is on PATH, and no library's header can be included."""
    folder = new_folder()
    for tool in TOOLS:
        (folder / tool).symlink_to(shutil.which(tool))
    hidden = new_folder()
    for header in HEADERS:
        (hidden / header).parent.mkdir(exist_ok=True)
        (hidden / header).write_text("#error not installed\n")
    return {"PATH": str(folder), "CPATH": str(hidden)}


def unpack_sdist():
    """Building from Python's source archive also shows that nothing is missing from that."""
    folder = new_folder()
    with checkout() as sources:
        build(sys.executable, "-c", "import setuptools.build_meta as m; m.build_sdist('.')",
              cwd=sources)
        call("tar", "--strip-components=1", "-C", folder, "-xf", *sources.glob("*.tar.gz"))
    return folder


class BareTest(TreeChecks, TestCase):
    @classmethod
    def setUpClass(cls):
        cls.libdir = f"lib/{call('cc', '-print-multiarch').strip()}"
        sources, first_prefix = unpack_sdist(), new_folder() / "first place"
        bare = {"cwd": sources, "env": bare_environment()}
        cls.messages = build("cmake", "-B", "build", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
                             f"-DCMAKE_INSTALL_LIBDIR={cls.libdir}", *QUICKLY, **bare)
        build("cmake", "--build", "build", "--parallel", os.cpu_count(), **bare)
        build("cmake", "--install", "build", "--prefix", first_prefix, **bare)
        shutil.rmtree(sources)
        cls.prefix = first_prefix.rename(new_folder() / "moved")

    def test_the_build_names_the_packages_for_what_it_left_out(self):
        for package in ("libncurses-dev", "libjansson-dev", "zlib1g-dev", "libevent-dev", "scdoc",
                        "libcurl4-openssl-dev", "libcmocka-dev", "python3"):
            self.assertRegex(self.messages, f"Left out: .*{package}")

    def test_it_needs_only_the_c_library(self):
        headers = call("objdump", "-p", self.program, *self.prefix.rglob("lib*.so"))
        self.assertEqual(set(re.findall(r"NEEDED +lib(\S+)\.so", headers)) - {"m", "dl", "pthread"},
                         {"c"})

    def test_list_and_doctor_work(self):
        self.assertIn(CARD, self.ergtop("list", "--demo=arc"))
        self.assertIn(CARD, self.ergtop("doctor", "--demo=arc", "-i", "100ms"))

    def test_a_terminal_gets_the_table_again_and_again(self):
        screen, terminal = pty.openpty()
        with open(screen) as lines, subprocess.Popen(
                ["timeout", str(PATIENCE_S), self.program, "--demo=arc", "-i", "100ms"],
                stdin=terminal, stdout=terminal) as view:
            os.close(terminal)
            try:
                clients = (line for line in lines if "blender" in line)
                self.assertNotIn("\x1b", next(clients) + next(clients) + next(clients))
            finally:
                view.terminate()

    def test_a_plug_in_is_not_sought_outside_the_prefix(self):
        inner = shutil.copytree(self.prefix, self.folder / "inner", symlinks=True)
        for outside in self.folder / self.libdir / "ergtop", self.folder / "libexec/ergtop":
            shutil.copytree(inner / self.libdir / "ergtop", outside, symlinks=True)
        for plug_in in "kokkos", "nvtx":
            (inner / self.libdir / f"ergtop/libergtop-{plug_in}.so").unlink()
        self.assertIn("needs libergtop-kokkos.so",
                      call(inner / "bin/ergtop", "run", "--demo", "--regions", "true", status=1,
                           stderr=subprocess.STDOUT))
