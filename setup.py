"""Builds the program and the library with CMake, and puts them in the wheel."""
from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.install import install

BUILD = Path("build", "wheel")
# Not "lib", which `pip install --target` drops.
LIBDIR = "libexec"
LIBRARY = "libergtop.0.dylib" if sys.platform == "darwin" else "libergtop.so.0"


def read_version() -> str:
    text = Path("CMakeLists.txt").read_text(encoding="utf-8")
    [version] = re.findall(r"^project\(ergtop VERSION ([0-9.]+)", text, re.MULTILINE)
    return str(version)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class Wheel(Distribution().get_command_class("bdist_wheel")):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        """For this platform and any Python, as the binding uses ctypes."""
        return "py3", "none", super().get_tag()[2]


class Install(install):
    """The command is the program itself: a launcher would change its signals and environment."""

    def build_tree(self) -> Path:
        folder, tree = str(BUILD / "cmake"), BUILD.resolve() / "tree"
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
        shutil.rmtree(tree, ignore_errors=True)
        self.spawn(["scripts/configure", folder, *shlex.split(os.environ.get("CMAKE_ARGS", "")),
                    f"-DCMAKE_INSTALL_LIBDIR={LIBDIR}", "-DCMAKE_INSTALL_BINDIR=bin"])
        self.spawn(["cmake", "--build", folder, "--parallel", jobs, "--target", "installable"])
        self.spawn(["cmake", "--install", folder, "--prefix", str(tree), "--strip"])
        return tree

    def copy_into(self, folder: Path, *files: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copy(file, folder)

    def run(self) -> None:
        tree = self.build_tree()
        super().run()
        own = tree / LIBDIR / "ergtop"
        companions = [file for file in own.iterdir() if file.is_file()]
        self.copy_into(Path(self.install_scripts), tree / "bin" / "ergtop")
        self.copy_into(Path(self.install_data, LIBDIR, "ergtop"), *companions)
        # No one path leads from the package to the prefix, so the package has its own copies.
        self.copy_into(Path(self.install_lib, "ergtop"), tree / LIBDIR / LIBRARY,
                       tree / "bin" / "ergtop", own / "libergtop-sim.so",
                       *own.glob("ergtop-reader"), *own.glob("ergtop-variorum"))


setup(version=read_version(), distclass=NativeDistribution,
      cmdclass={"bdist_wheel": Wheel, "install": Install},
      options={"build": {"build_base": str(BUILD)}})
