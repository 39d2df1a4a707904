"""An ordinary user runs a copy of the program that root has given capabilities with setcap."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from support import (ERGTOP, FIXTURES, PATIENCE_S, TestCase, device, parse_json, reads_recordings,
                     wait_for)
from support_serve import Server, serves
from support_users import USER, make_folder, make_link, needs_root

BUILD = Path(ERGTOP).parent
CAPABILITIES = "cap_dac_read_search,cap_sys_ptrace+ep"
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
ONE_SAMPLE = ["pipe", "-n1", "-i20"]
# Whatever loads this leaves a file. It needs no header, and so compiles at once.
TELLTALE = """
int creat(const char *, unsigned);
__attribute__((constructor)) static void tell(void) { creat(TOLD, 0600); }
"""


def lend(program):
    return subprocess.run(["setcap", CAPABILITIES, program]).returncode == 0


@needs_root
class LentCase(TestCase):
    """`lent` has the capabilities and `plain` has none. Root alone can read the card's load."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.folder.chmod(0o755)
        self.home = make_folder(self.folder / "home", owner=USER)
        self.vault = make_folder(self.folder / "vault", 0o700)
        self.bin = make_folder(self.folder / "bin")
        self.machine = self.tree()
        card = self.machine.root / self.machine.add_radeon()
        for sensor in "gpu_busy_percent", "hwmon/hwmon0/power1_average":
            (card / sensor).chmod(0o400)
        self.plain, self.lent = (shutil.copy(ERGTOP, self.bin / name) for name in ("plain", "lent"))
        if not (shutil.which("setcap") and lend(self.lent)
                and self.call(self.lent, "-V", status=None).returncode == 0):
            self.skipTest("it needs setcap and a mount namespace")

    def words(self, *words, env=None):
        """The made-up machine's sys/ is /sys for this command alone."""
        variables = {"HOME": self.home, "XDG_RUNTIME_DIR": self.home, **(env or {})}
        return [str(word) for word in (
            "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys && exec "$@"',
            self.machine.root / "sys", *AS_USER, "env", "-i", "PATH=/usr/bin:/bin",
            *(f"{name}={value}" for name, value in variables.items()), *words)]

    def call(self, *words, status=0, env=None):
        result = subprocess.run(self.words(*words, env=env), stdin=subprocess.DEVNULL, text=True,
                                capture_output=True, cwd=self.home, timeout=PATIENCE_S)
        self.assertIn(status, (None, result.returncode), result.stderr)
        return result

    def card(self, program, *options):
        """On a busy machine, it can be late for a sample."""
        def read():
            card = device(parse_json(self.call(program, *ONE_SAMPLE, *options).stdout))
            return card["state"] != "stale" and card

        return wait_for(read, "the card")

    def assert_denied(self, *words, **options):
        result = self.call(self.lent, *words, status=None, **options)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("Permission denied", result.stderr)


class FilesTest(LentCase):
    def test_they_open_this_machines_sensors_but_not_the_same_under_a_root(self):
        self.assertEqual(self.card(self.lent)["busy_ratio"], 0.4)
        for card in self.card(self.plain), self.card(self.lent, "--root", self.machine):
            self.assertIn("temperature_c", card)
            self.assertNotIn("power_w", card)

    def test_a_root_that_the_user_cannot_enter_stays_closed(self):
        root = shutil.copytree(self.machine.root, self.vault / "root", symlinks=True)
        self.assert_denied(*ONE_SAMPLE, "--root", root)
        self.assert_denied("--demo-if-no-gpu", "--root", root)
        self.assert_denied("run", "--root", root, "true")
        self.assert_denied("as", "intel_gpu_top", "-L", "--root", root)
        self.assert_denied("as", "intel_gpu_top", "-L", env={"ERGTOP_ROOT": root})

    @reads_recordings
    def test_a_file_that_the_user_cannot_read_stays_closed(self):
        secret = shutil.copy(FIXTURES / "run-format-1.jsonl", self.vault)
        shutil.copy(BUILD / "ergtop-reader", self.bin)
        for command in ["export"], ["report"], ["plot", "-o", "chart"], ["replay"]:
            self.assert_denied(*command, secret)

    def test_nothing_is_written_behind_a_closed_folder(self):
        inner = make_folder(self.vault / "inner", owner=USER)
        self.assert_denied(*ONE_SAMPLE, "--record", inner / "out")
        self.assert_denied("doctor", "-i20", "--capture", inner / "out")
        self.assert_denied("run", "--json", inner / "out", "true")
        self.addCleanup(shutil.rmtree, f"/tmp/ergtop-{USER}", ignore_errors=True)
        self.call(self.lent, "run", "true", env={"XDG_RUNTIME_DIR": inner})
        self.assertEqual(os.listdir(inner), [])

    def test_a_copy_with_another_users_or_groups_id_refuses_to_run(self):
        for mode in 0o4755, 0o2755:
            os.chmod(self.plain, mode)
            self.assert_complaint(self.call(self.plain, "list", status=1), "set-user-ID", "setcap")

    def test_the_library_takes_no_orders_from_the_caller_of_a_privileged_program(self):
        host = shutil.copy(BUILD / "example_kernels", self.bin)
        shutil.copy(BUILD / "libergtop.so.0", self.bin)
        env = {"ERGTOP_FILES": "json", "LD_LIBRARY_PATH": self.bin}
        self.call(host, 0, env={**env, "ERGTOP_OUTPUT": "plain"})
        lend(host)
        self.call(host, 0, env={**env, "ERGTOP_OUTPUT": "lent"})
        self.assertEqual(os.listdir(self.home), ["plain.json"])


class RunTest(LentCase):
    def test_only_the_reader_of_the_sensors_keeps_them(self):
        result = self.call(self.lent, "run", "--json=result", "sh", "-c",
                           "cat /proc/$$/status /proc/$PPID/status; sleep 0.1")
        self.assertEqual(re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", result.stdout), 6 * [16 * "0"])
        self.assertGreater(device(parse_json((self.home / "result").read_text()))["energy_j"], 0)

    def test_a_command_that_the_user_cannot_reach_is_not_run(self):
        self.call(self.lent, "run", shutil.copy("/bin/true", self.vault), status=126)

    def test_the_command_keeps_its_environment_and_can_leave_marks(self):
        env = {"LD_LIBRARY_PATH": "/a:/b", "TMPDIR": self.home, "MALLOC_ARENA_MAX": 2, "x": "Y=z"}
        plain, lent = (
            sorted(self.call(program, "run", "sh", "-c",
                             'test -w "${ERGTOP_MARKS%:*}" && '
                             "exec env -u ERGTOP_MARKS -u APPTAINERENV_ERGTOP_MARKS",
                             env=env).stdout.splitlines())
            for program in (self.plain, self.lent))
        self.assertIn("LD_LIBRARY_PATH=/a:/b", lent)
        self.assertEqual(lent, plain)


class CodeTest(LentCase):
    def setUp(self):
        super().setUp()
        self.told = self.home / "told"
        self.telltale = self.bin / "telltale.so"
        subprocess.run([os.environ.get("ERGTOP_CC", "cc"), "-shared", "-fPIC", "-xc", "-",
                        f'-DTOLD="{self.told}"', "-o", self.telltale],
                       input=TELLTALE, text=True, check=True)

    def tells(self, *words, **options):
        """A helper may tell late, so a copy that should is tried last, and waited for."""
        self.result = self.call(*words, status=None, **options)
        return self.told.exists()

    def link_programs(self, folder):
        """As a user can where fs.protected_hardlinks is off."""
        for name in "plain", "lent":
            os.link(self.bin / name, folder / name)
        return folder / "plain", folder / "lent"

    def test_no_vendors_library_comes_from_the_users_path(self):
        shutil.copy(BUILD / "ergtop-variorum", self.bin)
        self.machine.add_card("nvidia", "10DE:2330", "0000:04:00.0")
        env = {"LD_LIBRARY_PATH": self.home}
        for source, name in ("nvidia", "libnvidia-ml.so.1"), ("variorum", "libvariorum.so"):
            make_link(self.home / name, self.telltale)
            self.assertFalse(self.tells(self.lent, "list", "--source", source, env=env))
            self.tells(self.plain, "list", "--source", source, env=env)
            wait_for(self.told.exists, f"the plain copy to load {name}")
            self.told.unlink()

    def test_no_helper_comes_from_a_folder_of_the_users(self):
        plain, lent = self.link_programs(self.home)
        helper = self.home / "ergtop-variorum"
        helper.write_text(f"#!/bin/sh\n: >{self.told}\n")
        helper.chmod(0o755)
        self.assertFalse(self.tells(lent, "doctor", "-i20", "--source=variorum"))
        self.assertIn("root alone", self.result.stdout)
        self.tells(plain, "list", "--source=variorum")
        wait_for(self.told.exists, "the plain copy to start it")

    @serves
    def test_no_module_comes_from_where_a_user_could_have_put_it(self):
        shared = make_folder(self.folder / "shared", 0o1777)
        below_home = make_folder(self.home / "roots")
        leading_out = make_folder(self.folder / "leading-out")
        for folder in self.home, shared, below_home:
            os.link(self.telltale, folder / "libergtop-http.so")
        make_link(leading_out / "libergtop-http.so", self.home / "libergtop-http.so", owner=0)
        for folder in self.home, shared, below_home, leading_out:
            plain, lent = self.link_programs(folder)
            self.assertFalse(self.tells(lent, "serve", "--listen=127.0.0.1:0"))
            self.assert_complaint(self.result, "libergtop-http.so", "root alone")
            self.assertTrue(self.tells(plain, "serve", "--listen=127.0.0.1:0"))
            self.told.unlink()

    def test_the_simulator_comes_from_a_users_folder_only_once_they_are_dropped(self):
        _, lent = self.link_programs(self.home)
        shutil.copy(BUILD / "libergtop-sim.so", self.home)
        self.assertTrue(parse_json(self.call(lent, *ONE_SAMPLE, "--demo").stdout)["simulated"])
        kept = self.call(lent, "--demo-if-no-gpu", env={"ERGTOP_SOURCES": "host"}, status=1)
        self.assertRegex(kept.stderr, "libergtop-sim.so.*root alone")

    @serves
    def test_serve_works_from_roots_folder(self):
        shutil.copy(BUILD / "libergtop-http.so", self.bin)
        with subprocess.Popen(self.words(self.lent, "serve", "--listen=127.0.0.1:0", "-i20"),
                              stderr=subprocess.PIPE, text=True) as process:
            try:
                self.assertEqual(device(Server(process).await_sample().sample())["power_w"], 100)
            finally:
                process.kill()
