"""Every command of the manual runs as it is printed, and every link leads somewhere."""

import fnmatch
import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import ERGTOP, PATIENCE_S, PROJECT, TestCase, run
from support_manual import PAGES, anchors_in, commands_in, links_in

STAND_INS = PROJECT / "tests" / "manual"
# An example finds no other program, so that none can install anything or reach another host.
TOOLS = ("as bash cat cc cp cut grep gzip head jq ld ln ls mkdir rm sed sh sleep sort tail tee "
         "wc zcat").split()
OPTIONAL_PARTS = ["JANSSON", "SQLITE", "YAJL", "LIBEVENT"]


def read_exceptions():
    """The page and the pattern of each command that tests/manual/not-run.txt lists."""
    lines = (STAND_INS / "not-run.txt").read_text().splitlines()
    return [tuple(line.split(None, 1)) for line in lines if line.startswith(" ")]


def is_match(exception, page, command):
    return exception[0] == page.name and fnmatch.fnmatchcase(command, exception[1])


EXCEPTIONS = read_exceptions()
COMMANDS = [(page, command) for page in PAGES for command in commands_in(page.read_text())]
NOT_RUN = [each for each in COMMANDS if any(is_match(entry, *each) for entry in EXCEPTIONS)]


@unittest.skipIf(any(os.environ.get(f"ERGTOP_{part}") == "0" for part in OPTIONAL_PARTS),
                 "built without an optional library")
class RunTest(TestCase):
    def shell(self, commands, folder):
        """Gives what was printed if a command fails, which is then the last that it names."""
        script = "".join(f"echo {shlex.quote('$ ' + line)}\n{line}\n" for line in commands)
        environment = {"PATH": f"{STAND_INS}/bin:{self.folder}/tools", "HOME": folder,
                       "TMPDIR": self.folder, "XDG_RUNTIME_DIR": self.folder, "ERGTOP": ERGTOP,
                       "PYTHON": sys.executable, "PROJECT": PROJECT,
                       "GITHUB_STEP_SUMMARY": "summary.md"}
        ended = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=folder,
                               env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, errors="replace", timeout=4 * PATIENCE_S)
        return ended.stdout[ended.stdout.rfind("\n$ ") + 1:] if ended.returncode else None

    def run_page(self, page):
        commands = [each[1] for each in COMMANDS if each[0] == page and each not in NOT_RUN]
        if not commands:
            return None
        recorded = re.findall(r"--record ([\w.-]+)", "\n".join(commands))
        shutil.copytree(self.folder / "home", self.folder / page.stem, symlinks=True,
                        ignore=shutil.ignore_patterns(*recorded))
        return self.shell(commands, self.folder / page.stem)

    def test_the_commands_of_each_page_run_in_their_order(self):
        (self.folder / "home").mkdir()
        (self.folder / "tools").mkdir()
        for tool in filter(shutil.which, TOOLS):
            (self.folder / "tools" / tool).symlink_to(shutil.which(tool))
        failure = self.shell(['. "$PROJECT/tests/manual/make-files"'], self.folder / "home")
        self.assertFalse(bool(failure), failure)
        pages = [page for page in PAGES if page.stem in os.environ.get("ERGTOP_PAGE", page.stem)]
        with ThreadPoolExecutor(len(pages)) as pool:
            for page, failure in zip(pages, pool.map(self.run_page, pages)):
                with self.subTest(page.name):
                    self.assertFalse(bool(failure), failure)


class NotRunTest(TestCase):
    def test_each_exception_is_needed(self):
        self.assertEqual([entry for entry in EXCEPTIONS
                          if not any(is_match(entry, *each) for each in NOT_RUN)], [])

    def test_the_tests_that_the_exceptions_name_exist(self):
        for path in re.findall(r"(?<![\w/])tests/[\w/.]*\w",
                               (STAND_INS / "not-run.txt").read_text()):
            self.assertTrue((PROJECT / path).exists(), path)

    def test_ergtop_takes_their_options(self):
        for _, command in NOT_RUN:
            for words in re.findall(r"(?:^|[ /])ergtop ((?:[a-z]+ )?-[^|>;&]*)", command):
                if command.split()[0] not in ("kubectl", "podman"):
                    run("--help", *shlex.split(words))

    def test_make_has_their_targets(self):
        rules = re.findall(r"(?m)^([a-z][\w -]*):(?!=)", (PROJECT / "Makefile").read_text())
        for page in PAGES:
            targets = re.findall(r"(?m)(?:`|^    )make ([a-z][\w-]*)", page.read_text())
            self.assertEqual(set(targets) - set(" ".join(rules).split()), set(), page.name)


class LinkTest(TestCase):
    def broken(self, source, links, folder):
        for path, anchor in links:
            target = folder / path if path else source
            if not target.exists() or (anchor and anchor not in anchors_in(target.read_text())):
                yield f"{source.relative_to(PROJECT)}: {path}#{anchor}"

    def test_each_link_between_pages_works(self):
        pages = {*PAGES, *PROJECT.glob("*.md"), *PROJECT.glob("tests/*/README.md")}
        self.assertEqual([link for page in sorted(pages) for link in
                          self.broken(page, links_in(page.read_text()), page.parent)], [])

    def test_each_page_that_the_code_names_exists(self):
        files = [path for folder in ("src", "include", "python", "packaging", "scripts", "bench")
                 for path in (PROJECT / folder).rglob("*") if path.is_file()]
        named = re.compile(r"\b(docs/[\w-]+\.md)#?([\w-]*)")
        self.assertEqual([link for path in files for link in self.broken(
            path, named.findall(path.read_text(errors="replace")), PROJECT)], [])


class ReadingTest(TestCase):
    def test_commands_are_told_from_output_and_from_other_languages(self):
        text = ("Text\n    that goes on.\n\n    a 'b'  # c\n    d \\\n      e\n\nx\n\n    $ f\n\n"
                "    g\n\n```python\nif h:\n\n    i\n```\n\n```sh\n#!/bin/sh\nj\n\nk\n```\n")
        self.assertEqual(list(commands_in(text)), ["a 'b'", "d e", "f", "j", "k"])
