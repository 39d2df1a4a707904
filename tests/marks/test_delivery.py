"""Marks from where /proc, the environment or the address space is not that of `run`."""

import os
import subprocess
import sys

from support import parse_json, run
from support_marks import DRIVER, MarksTestCase, calls

REGION = ["C begin a", "C end"]
PID_NAMESPACE = ["unshare", *(["-r"] if os.geteuid() else []), "-pf", "--mount-proc"]
# A sanitizer reserves terabytes, and so cannot start under a limit.
IS_SANITIZED = bool(os.environ.get("ERGTOP_SANITIZE"))


def shell(*script):
    return "printf '%s\\n' " + " ".join(f"'{line}'" for line in script) + f" | {DRIVER}"


class DeliveryCase(MarksTestCase):
    def deliver(self, *wrapper, script=REGION, **options):
        self.printed = run("run", "--root", self.folder, "--json", self.json, *wrapper, DRIVER,
                           stdin=None, input="\n".join([*script, ""]), **options)
        return self.result()


class NamespaceTest(DeliveryCase):
    def setUp(self):
        super().setUp()
        if subprocess.run([*PID_NAMESPACE, "true"], capture_output=True).returncode:
            self.skipTest("it needs a PID namespace")

    def test_closed_descriptors_and_a_pid_namespace(self):
        closer = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
        self.assertEqual(calls(self.deliver(*closer, *PID_NAMESPACE)), {"a": 1})

    def test_processes_with_the_same_pid_in_two_namespaces_keep_their_regions_apart(self):
        one, other = (" ".join([*PID_NAMESPACE, "sh", "-c", f'"{shell(*script)}"']) for script in
                      (["C begin one", "sleep 300", "C end"],
                       ["sleep 100", "C begin other", "sleep 300", "C end"]))
        result = self.deliver("sh", "-c", f"{one} & {other}; wait", script=[])
        self.assertEqual(calls(result), {"one": 1, "other": 1})
        self.assertNotIn("region_faults", result)

    def test_a_fork_that_is_killed_there_gives_its_track_back(self):
        trace = self.folder / "trace.json"
        self.deliver("--trace", trace, *PID_NAMESPACE, script=[
            *REGION, "fork C begin killed; kill", "sleep 1000", "fork C begin next; C end"])
        tracks = {event["name"]: event["tid"]
                  for event in parse_json(trace.read_text())["traceEvents"] if event["ph"] == "X"}
        self.assertEqual(tracks["killed"], tracks["next"])

    def test_a_namespace_with_a_clean_environment_is_said_to_be_lost(self):
        result = self.deliver("-i50", *PID_NAMESPACE, "env", "-i", script=["sleep 1000", *REGION])
        self.assertRegex(result["losses"][0], "marks .* PID namespace")


class RunTest(DeliveryCase):
    def test_a_clean_environment(self):
        self.assertEqual(calls(self.deliver("env", "-i")), {"a": 1})

    def test_a_process_that_cannot_reach_run_says_so(self):
        self.deliver("env", f"ERGTOP_MARKS={self.folder}/gone:")
        self.assertIn("cannot reach 'ergtop run'", self.printed.stderr)

    def test_the_socket_gives_nothing_to_a_process_that_run_did_not_start(self):
        named = self.folder / "named"
        process = self.start_run("--root", self.folder, prelude=f'echo "$ERGTOP_MARKS" >{named}')
        socket = named.read_text().strip().partition(":")[2]
        self.drive_alone(REGION, start=[], env={"ERGTOP_MARKS": f"{self.folder}/gone:{socket}"})
        self.let_end(process)
        self.assertIn("cannot reach", self.printed.stderr)
        self.assertEqual(calls(self.result()), {})

    if not IS_SANITIZED:
        def test_a_limit_on_the_address_space(self):
            limited = ["sh", "-c", 'ulimit -v 200000; exec "$0"']
            self.assertEqual(calls(self.deliver(*limited)), {"a": 1})

        def test_threads_past_what_a_limit_leaves_are_counted(self):
            # A second arena of malloc would leave no address space for the threads' stacks.
            limited = 'ulimit -s 256; ulimit -v 80000; MALLOC_ARENA_MAX=1 exec "$0"'
            result = self.deliver("sh", "-c", limited,
                                  script=["threads 8 C begin a; sleep 300; C end"])
            self.assertEqual(calls(result)["a"] + result["region_faults"]["too_many_threads"], 8)

        def test_a_limit_that_leaves_no_room_is_said_to_be_lost(self):
            result = self.deliver("sh", "-c", 'ulimit -v 8000; exec "$0"')
            self.assertRegex(result["losses"][0], "marks .*ulimit -v")


class WorkerTest(MarksTestCase):
    def calls_in(self, pattern):
        return calls(parse_json(self.only_file(pattern).read_text()))

    def start_alone(self, *script):
        self.drive_alone(script, start=[], env={"ERGTOP_OUTPUT": "out", "ERGTOP_FILES": "json"})

    def test_a_spawned_worker_adds_to_the_files_of_its_parent(self):
        self.start_alone("C begin main", "system " + shell(*REGION), "C end")
        self.assertEqual(self.calls_in("out*"), {"main": 1, "a": 1})
        self.assertEqual(self.printed.stderr, "")

    def test_a_worker_with_an_output_of_its_own_keeps_it(self):
        self.start_alone("C begin main", "system export ERGTOP_OUTPUT=own; " + shell(*REGION),
                         "C end")
        self.assertEqual((self.calls_in("out*"), self.calls_in("own*")), ({"main": 1}, {"a": 1}))

    def test_workers_side_by_side_do_not_replace_each_others_files(self):
        second = shell("C begin b", "C end")
        (self.folder / "job").write_text(
            "mkfifo ready\n"
            f"{shell('C begin a', 'system echo >ready', 'system read line <ready', 'C end')} &\n"
            f"read line <ready; {second}; echo >ready; wait\n")
        self.start_alone("system sh job")
        self.assertEqual((self.calls_in("out.json"), self.calls_in("out-*.json")),
                         ({"a": 1}, {"b": 1}))
        self.assertIn("another process has the name", self.printed.stderr)
