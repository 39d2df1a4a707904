"""The ways in through pip, with Debian's setuptools and wheel and with no index."""

import functools
import os
import platform
import sys
import zipfile

from support import PATIENCE_S, PROJECT, TestCase
from support_install import (SHARED_OBJECTS, VERSION, WORK, ProgramChecks, ServeChecks, build,
                             call, checkout, new_folder, with_variorum)

USE = f"""
import ergtop, itertools
with ergtop.Monitor(0.1) as monitor:
    assert any(sample.power_w == 123 for sample in itertools.islice(monitor, {10 * PATIENCE_S}))
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libergtop" in line}})
"""


def pip(python, action, *arguments, env=None, **options):
    build(python, "-m", "pip", action, "--no-index", "--no-build-isolation", *arguments,
          env={**SHARED_OBJECTS, **(env or {})}, **options)


def new_venv():
    folder = new_folder()
    call(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    return folder


@functools.cache
def from_checkout():
    """A venv after `pip install .`, and a wheel. They share one build."""
    venv = new_venv()
    with checkout() as sources:
        pip(venv / "bin/python", "install", ".", cwd=sources)
        pip(sys.executable, "wheel", "--wheel-dir", WORK / "wheels", ".", cwd=sources)
    [wheel] = (WORK / "wheels").iterdir()
    return venv, wheel


class PipChecks(ProgramChecks, ServeChecks):
    libdir = "libexec"
    variables = {}

    @property
    def python(self):
        return self.prefix / "bin/python"

    def test_the_command_is_the_program_itself(self):
        self.assertEqual(self.program.read_bytes()[:4], b"\x7fELF")

    def test_python_finds_the_library_that_came_with_it_and_that_its_helper(self):
        loaded = call(self.python, "-c", USE, env={**with_variorum(), **self.variables})
        [library] = self.prefix.rglob("ergtop/libergtop.so.0")
        self.assertEqual(loaded, f"{library}\n")
        self.assertTrue(library.with_name("py.typed").exists())

    def test_python_has_a_program_for_its_reports_without_path(self):
        script = ('import ergtop, os, sys; program = ergtop._library.find_program(); '
                  'os.execv(program, [program, "report", sys.argv[1]])')
        trace = PROJECT / "tests/fuzz/corpus/kineto/host.json"
        self.assertIn("CALLS", call(self.python, "-c", script, trace,
                                    env={**self.variables, "PATH": ""}))

    def test_the_library_that_came_with_python_finds_its_simulator(self):
        script = 'import ergtop; next(iter(ergtop.Monitor(0.1, demo="arc")))'
        call(self.python, "-c", script, env=self.variables)


class CheckoutTest(PipChecks, TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix, _ = from_checkout()


class GitTest(PipChecks, TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = new_venv()
        with checkout() as sources:
            for words in ["init"], ["add", "."], ["commit", "-m", "All"]:
                build("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words,
                      cwd=sources)
            pip(cls.prefix / "bin/python", "install", f"git+file://{sources}")


class WheelTest(PipChecks, TestCase):
    @classmethod
    def setUpClass(cls):
        _, cls.wheel = from_checkout()
        cls.prefix = new_venv()
        pip(cls.prefix / "bin/python", "install", cls.wheel)

    def test_it_is_for_this_platform_and_any_python(self):
        tag = f"py3-none-linux_{platform.machine()}"
        self.assertEqual(self.wheel.name, f"ergtop-{VERSION}-{tag}.whl")
        facts = zipfile.Path(self.wheel, f"ergtop-{VERSION}.dist-info/WHEEL").read_text()
        self.assertIn(f"Root-Is-Purelib: false\nTag: {tag}\n", facts)

    def test_uninstalling_leaves_no_file(self):
        venv = new_venv()
        pip(venv / "bin/python", "install", self.wheel)
        build(venv / "bin/python", "-m", "pip", "uninstall", "--yes", "ergtop")
        self.assertEqual([name for _, _, names in os.walk(venv) for name in names
                          if "ergtop" in name], [])


class UserTest(PipChecks, TestCase):
    python = sys.executable

    @classmethod
    def setUpClass(cls):
        cls.prefix = new_folder()
        cls.variables = {"PYTHONUSERBASE": str(cls.prefix), "PIP_BREAK_SYSTEM_PACKAGES": "1"}
        pip(cls.python, "install", "--user", from_checkout()[1], env=cls.variables)


class TargetTest(PipChecks, TestCase):
    python = sys.executable

    @classmethod
    def setUpClass(cls):
        cls.prefix = new_folder()
        cls.variables = {"PYTHONPATH": str(cls.prefix)}
        pip(cls.python, "install", "--target", cls.prefix, from_checkout()[1])
