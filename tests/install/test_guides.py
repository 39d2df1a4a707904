"""The installed man pages and completion, against --help and the library's exports."""

import os
import re
import subprocess

from support import PATIENCE_S, TestCase
from support_install import DROP_INS, VERSION, call, unpacked_tarball


def help_of(*command):
    return call(unpacked_tarball() / "bin/ergtop", *command, "--help")


def commands():
    """From the program's refusal, and not from the help that the guides are made of."""
    refusal = call(unpacked_tarball() / "bin/ergtop", "x", status=2, stderr=subprocess.STDOUT)
    return refusal.split("the choices are ")[1].strip().split(", ")


def options_of(*command):
    refusal = call(unpacked_tarball() / "bin/ergtop", *command, "--x", status=2,
                   stderr=subprocess.STDOUT)
    return refusal.split("the choices are ")[1].strip().split(", ")


def squeeze(text):
    return " ".join(text.split())


class ManTest(TestCase):
    def page(self, name):
        """As man finds it from PATH."""
        text = call("man", "--warnings", "--no-hyphenation", name, stderr=subprocess.STDOUT,
                    env={"PATH": f"{unpacked_tarball()}/bin:{os.environ['PATH']}", "MANPATH": "",
                         "MANWIDTH": "2000", "LC_ALL": "C"})
        self.assertNotRegex(text, r"warning:|@[A-Z]+@")
        self.assertIn(f"ergtop {VERSION}", text)
        return text

    def test_the_program_has_all_of_each_commands_help(self):
        page = squeeze(self.page("ergtop"))
        for command in [[], *([name] for name in commands())]:
            text = re.sub(r"(?s)Commands:.*?\n\n|Options:|^Usage:", "", help_of(*command))
            self.assertIn(squeeze(text), page.replace(" DESCRIPTION", ""))

    def test_the_library_has_every_function_that_it_exports(self):
        exports = call("nm", "--dynamic", "--defined-only", unpacked_tarball() / "lib/libergtop.so")
        page = self.page("libergtop")
        self.assertEqual(set(re.findall(r"(?m)^ {1,7}[a-z_ ]+ \*?(erg_\w+)\(.*\);$", page)),
                         set(re.findall(r" T (\w+)", exports)))
        self.assertIn("erg_monitor *monitor); Frees the monitor.", squeeze(page))


class CompletionTest(TestCase):
    def complete(self, *lines):
        """Has a real bash insert all completions at the end of each line, and gives those."""
        script = unpacked_tarball() / "share/bash-completion/completions/ergtop"
        (self.folder / "day.jsonl").touch()
        (self.folder / "job").mkdir(exist_ok=True)
        keys = f"PATH={unpacked_tarball()}/bin:$PATH; . {script}\n"
        keys += "".join(f"{line}\x1b*\x01echo \n" for line in lines) + "exit\n"
        output = subprocess.run(["bash", "--norc", "-i"], input=keys, text=True, cwd=self.folder,
                                env={**os.environ, "INPUTRC": "/dev/null", "HISTFILE": ""},
                                capture_output=True, start_new_session=True, timeout=PATIENCE_S)
        return [done.split()[len(line.split(" ")) - 1:]
                for line, done in zip(lines, output.stdout.splitlines(), strict=True)]

    def test_every_command_and_its_options_are_offered(self):
        [offered] = self.complete("ergtop ")
        self.assertCountEqual(offered, commands())
        for command in [[], *([name] for name in commands())]:
            [offered] = self.complete(" ".join(["ergtop", *command, "--"]))
            self.assertCountEqual(offered, options_of(*command))

    def test_values_and_arguments_are_offered(self):
        expected = {
            "ergtop -d 0000:03:00.0 --demo=arc pi": ["pipe"],
            "ergtop --demo pi": ["pipe"],
            "ergtop pipe -f c": ["csv"],
            "ergtop pipe --format=c": ["--format=csv"],
            "ergtop pipe --table d": ["devices"],
            "ergtop --demo=lap": ["--demo=laptop"],
            "ergtop pipe -n ": [],
            "ergtop list ": [],
            "ergtop help ru": ["run"],
            "ergtop --root ": ["job"],
            "ergtop run --json d": ["day.jsonl"],
            "ergtop report --tree d": ["day.jsonl"],
            "ergtop as ": DROP_INS,
            "ergtop run --repeat 2 printen": ["printenv"],
            "ergtop run -- printen": ["printenv"],
            "ergtop run -- cat d": ["day.jsonl"],
            "ergtop run cat --re": ["--re"],
        }
        self.assertEqual(dict(zip(expected, self.complete(*expected))), expected)
