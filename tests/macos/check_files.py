"""What tests/macos/run has built, as Apple's own otool and nm see it."""

import os
import re
import subprocess
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MACOS_BUILD"])
SYSTEM = "/usr/lib/libSystem.B.dylib"
LIBRARY = "libergtop.dylib"
KOKKOS, NVTX = "libergtop-kokkos.so", "libergtop-nvtx.so"
SIMULATOR = "libergtop-sim.so"


def tool(name, *arguments):
    return subprocess.check_output([f"{os.environ['APPLE_TOOLS']}-{name}", *arguments], text=True,
                                   cwd=BUILD)


def header(file):
    """Its words: the magic, the CPU and its subtype, then among others the type and the flags."""
    return tool("otool", "-hv", file).splitlines()[-1].split()


def needs(file):
    return set(re.findall(r"LC_LOAD_DYLIB\n.*\n +name (\S+)", tool("otool", "-l", file)))


def borrowed(*names):
    return {f"/borrowed/lib{name}.dylib" for name in names}


def exports(file):
    return {row.split()[-1][1:] for row in tool("nm", "-gU", file).splitlines()}


def functions_in(pattern, *paths):
    return {name for path in paths for name in re.findall(rf"\b({pattern})\(", path.read_text())}


class MachOTestCase(unittest.TestCase):
    def assert_arm64(self, file, file_type):
        words = header(file)
        self.assertEqual((words[0], words[1], words[4]), ("MH_MAGIC_64", "ARM64", file_type))
        self.assertIn("NOUNDEFS", words)
        # An Apple Silicon Mac runs nothing without one.
        self.assertIn("LC_CODE_SIGNATURE", tool("otool", "-l", file))


class BareProgramTest(MachOTestCase):
    def test_without_ncurses_and_jansson_the_program_needs_only_libsystem(self):
        self.assert_arm64("ergtop", "EXECUTE")
        self.assertEqual(needs("ergtop"), {SYSTEM})


class WholeBuildTest(MachOTestCase):
    def test_the_program_itself_loads_the_libraries_for_the_live_view_and_gzip(self):
        self.assert_arm64("ergtop", "EXECUTE")
        self.assertEqual(needs("ergtop"), {SYSTEM})
        for name in borrowed("ncursesw", "z"):
            self.assertTrue(f"\0{name}\0".encode() in (BUILD / "ergtop").read_bytes(), name)

    def test_the_reader_has_the_libraries_for_files(self):
        self.assert_arm64("ergtop-reader", "EXECUTE")
        self.assertEqual(needs("ergtop-reader"),
                         {SYSTEM} | borrowed("jansson", "yajl", "sqlite3", "z"))

    def test_only_the_web_server_needs_libevent(self):
        self.assert_arm64("libergtop-http.so", "BUNDLE")
        self.assertEqual(needs("libergtop-http.so"),
                         {SYSTEM} | borrowed("event_core", "event_extra"))

    def test_what_others_load_needs_only_libsystem_and_is_never_unloaded(self):
        for file, file_type in (LIBRARY, "DYLIB"), (KOKKOS, "BUNDLE"), (NVTX, "BUNDLE"):
            with self.subTest(file):
                self.assert_arm64(file, file_type)
                self.assertEqual(needs(file), {SYSTEM})
                self.assertIn("MH_HAS_TLV_DESCRIPTORS", header(file))

    def test_the_simulator_needs_only_libsystem_and_exports_only_its_table(self):
        self.assert_arm64(SIMULATOR, "BUNDLE")
        self.assertEqual(needs(SIMULATOR), {SYSTEM})
        self.assertEqual(exports(SIMULATOR), {"ERGTOP_SIM"})

    def test_the_library_exports_what_its_header_declares(self):
        self.assertEqual(exports(LIBRARY), functions_in(r"erg_\w+", PROJECT / "include/ergtop.h"))
        self.assertEqual(tool("otool", "-D", LIBRARY).split()[-1], "@rpath/libergtop.0.dylib")

    def test_the_plug_ins_export_only_their_callbacks(self):
        callbacks = functions_in(r"kokkosp_\w+", *PROJECT.glob("plugins/kokkos/*.c"))
        self.assertIn("kokkosp_init_library", callbacks)
        self.assertEqual(exports(KOKKOS), callbacks)
        self.assertEqual(exports(NVTX), {"InitializeInjectionNvtx2"})

    def test_the_unit_tests_and_the_assertions_on_layouts_were_compiled(self):
        self.assert_arm64("tests/test_sampling", "EXECUTE")
        for source in Path(__file__).parent.glob("*.c"):
            self.assertTrue(list(BUILD.glob(f"tests/macos/**/{source.name}.o")), source.name)


if __name__ == "__main__":
    unittest.main()
