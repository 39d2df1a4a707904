"""Signals, stops and orphans under run."""

import contextlib
import ctypes
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import support
from support import PATIENCE_S, command, parse_json, reads_recordings, run, wait_for
from support_concurrent import concurrently
from support_run import RunTestCase, readers, waits_for

load_tests = concurrently

PASSED_ON = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
             signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU, signal.SIGPROF, signal.SIGVTALRM,
             signal.SIGPWR, signal.SIGIO, signal.SIGRTMIN, signal.SIGRTMAX]
# TSan runs the handlers of these two even while it holds a lock of its own, and then hangs.
if os.environ.get("ERGTOP_SANITIZE") != "thread":
    PASSED_ON += [signal.SIGABRT, signal.SIGSEGV]
# Longer than a signal is held back.
QUIET_S = 0.6
# Prints its PID, then each signal's number, until its input ends.
COUNTER = f"""
import os, select, signal, sys
if sys.argv[1:]: getattr(os, sys.argv[1])()
heard, told = os.pipe()
os.set_blocking(told, False)
signal.set_wakeup_fd(told)
for number in {[int(number) for number in PASSED_ON]}: signal.signal(number, lambda *_: None)
print(os.getpid(), flush=True)
while select.select([heard, 0], [], [])[0] != [0]: print(os.read(heard, 1)[0], flush=True)
"""


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def status_of(pid):
    """The state, the parent and the group; empty once the process has gone."""
    return read_proc(pid, "stat").rpartition(")")[2].split()[:3]


def children(process):
    return [int(name) for name in os.listdir("/proc")
            if name.isdigit() and status_of(name)[1:2] == [str(process.pid)]]


def witness_of(process):
    [pid] = [pid for pid in children(process) if read_proc(pid, "comm") == "signal-witness\n"]
    return pid


def await_state(pid, *states):
    wait_for(lambda: "".join(status_of(pid)[:1]) in states, f"state {states}")


class SignalTest(RunTestCase):
    def start_counter(self, *arguments):
        self.process = self.start("run", "--demo=arc", "--json", self.json, sys.executable, "-c",
                                  COUNTER, *arguments, stdin=subprocess.PIPE, preexec_fn=os.setpgrp)
        self.command = int(self.process.stdout.readline())

    def assert_heard(self, numbers):
        heard = [self.process.stdout.readline() for _ in numbers]
        time.sleep(QUIET_S)
        self.process.stdin.close()
        self.assertEqual(sorted(map(int, heard + self.process.stdout.readlines())), sorted(numbers))
        self.assertEqual(self.process.wait(PATIENCE_S), 0)
        self.assertEqual(self.result()["exit_status"], 0)

    def signal_job(self, order):
        job = [self.process.pid, self.command, witness_of(self.process)][::order]
        for pid in job:
            for number in PASSED_ON:
                os.kill(pid, number)
            time.sleep(0.02)

    def test_a_signal_to_the_group_comes_once(self):
        self.start_counter()
        for number in PASSED_ON:
            os.killpg(self.process.pid, number)
        self.assert_heard(PASSED_ON)

    def test_a_signal_to_each_process_comes_once_in_either_order(self):
        for order in 1, -1:
            self.start_counter()
            self.signal_job(order)
            self.assert_heard(PASSED_ON)

    def test_each_signal_to_ergtop_alone_comes_once_also_after_one_to_the_group(self):
        self.start_counter()
        os.killpg(self.process.pid, signal.SIGUSR1)
        time.sleep(QUIET_S)
        for number in PASSED_ON:
            self.process.send_signal(number)
        heard = [int(self.process.stdout.readline()) for _ in range(len(PASSED_ON) + 1)]
        self.assertCountEqual(heard, [*PASSED_ON, signal.SIGUSR1])
        self.process.send_signal(signal.SIGUSR1)
        self.assert_heard([signal.SIGUSR1])

    def test_the_two_signals_of_timeout_come_as_one(self):
        self.start_counter()
        self.process.terminate()
        time.sleep(0.01)
        os.killpg(self.process.pid, signal.SIGTERM)
        self.assert_heard([signal.SIGTERM])

    def test_a_signal_to_the_group_comes_once_if_ergtop_takes_it_late(self):
        self.start_counter()
        self.process.send_signal(signal.SIGSTOP)
        await_state(self.process.pid, "T")
        os.killpg(self.process.pid, signal.SIGUSR1)
        time.sleep(1.2)
        self.process.send_signal(signal.SIGCONT)
        self.assert_heard([signal.SIGUSR1])

    def test_a_command_that_has_left_the_group_gets_each_signal_once(self):
        self.start_counter("setsid")
        os.killpg(self.process.pid, signal.SIGTERM)
        self.assert_heard([signal.SIGTERM])
        self.start_counter("setpgrp")
        witness = witness_of(self.process)
        wait_for(lambda: status_of(witness)[2] == str(witness), "the witness to leave too")
        self.signal_job(1)
        self.assert_heard(PASSED_ON)

    def test_a_fault_of_its_own_still_ends_ergtop(self):
        self.start_counter()
        resource.prlimit(self.process.pid, resource.RLIMIT_CORE, (0, 0))
        # To a thread, as abort() sends it.
        ctypes.CDLL(None).tgkill(self.process.pid, self.process.pid, signal.SIGABRT)
        self.assertEqual(self.process.wait(PATIENCE_S), -signal.SIGABRT)

    def test_signals_are_still_passed_on_once_the_witness_is_killed(self):
        self.start_counter()
        witness = witness_of(self.process)
        os.kill(witness, signal.SIGKILL)
        await_state(witness, "")
        self.process.terminate()
        self.assert_heard([signal.SIGTERM])

    def test_the_witness_is_not_ergtop_holds_no_file_and_goes_with_it(self):
        with open(self.folder / "inherited", "w") as file:
            process = self.start_run(pass_fds=[file.fileno()])
        witness = witness_of(process)
        self.assertEqual(read_proc(witness, "cmdline").split("\0")[:2], ["signal-witness", "sh"])
        self.assertFalse(os.path.samefile(f"/proc/{witness}/exe", support.ERGTOP))

        def files(pid):
            with contextlib.suppress(OSError):
                return {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}

        own = files(process.pid) - {"/dev/null"}
        wait_for(lambda: own.isdisjoint(files(witness) or own), "it to close our files")
        process.kill()
        await_state(witness, "", "Z")
        (self.folder / "run.end").touch()


class StopTest(RunTestCase):
    def stop_over_the_end(self, pause_s):
        """Gives how long the command ran at most."""
        start = time.monotonic()
        process = self.start_run("--demo=arc", "-i50", prelude=f"echo $$ >{self.folder}/pid")
        process.send_signal(signal.SIGSTOP)
        await_state(process.pid, "T")
        time.sleep(1)  # The mean power of a command of 30 ms is unsure by 5 W.
        (self.folder / "run.end").touch()
        await_state(int((self.folder / "pid").read_text()), "Z")
        longest_s = time.monotonic() - start
        time.sleep(pause_s)
        process.send_signal(signal.SIGCONT)
        self.finish(process)
        return longest_s

    def test_the_wait_of_a_stopped_ergtop_is_not_the_commands(self):
        try:
            os.close(os.pidfd_open(os.getpid()))
        except OSError:
            self.skipTest("this kernel has no pidfd")
        longest_s = self.stop_over_the_end(3.2)
        result = self.result()
        self.assertLess(result["duration_s"], longest_s + 0.5)
        self.assertAlmostEqual(result["devices"][0]["mean_power_w"], 132.24, delta=5)
        self.assertEqual((result.get("losses"), result["unmeasured"]), (None, []))

    def test_without_a_witness_the_wait_is_reported(self):
        shutil.copy(Path(support.ERGTOP).with_name("libergtop-sim.so"), self.folder)
        with mock.patch.object(support, "ERGTOP", shutil.copy(support.ERGTOP, self.folder / "e")):
            self.stop_over_the_end(0)
        self.assertRegex(self.result()["losses"][0], "the command's end.*stopped")

    def test_a_stop_of_the_whole_job_is_no_loss(self):
        for number in signal.SIGTSTP, signal.SIGSTOP:
            process = self.start_run("--demo=arc", preexec_fn=os.setpgrp)
            os.killpg(process.pid, number)
            await_state(process.pid, "T")
            time.sleep(0.5)
            (self.folder / "run.end").touch()
            os.killpg(process.pid, signal.SIGCONT)
            self.finish(process)
            self.assertGreater(self.result()["duration_s"], 0.5)
            self.assertNotIn("losses", self.result())
            (self.folder / "run.end").unlink()


class OrphanTest(RunTestCase):
    def start_with_gpu(self, prelude=":", wrapper=()):
        self.root = self.tree()
        self.root.add_radeon()
        self.recording = self.folder / "r"
        script = f"{prelude}; touch {self.folder}/began; {waits_for(self.folder / 'run.end')}"
        process = subprocess.Popen([*wrapper, *command(
            "run", "--root", self.root, "-i50", "--record", self.recording, "sh", "-c", script)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.kill)
        wait_for((self.folder / "began").exists, "the command")
        return process

    def open_gpu(self, *pids):
        """Gives whether the GPU is then the command's."""
        for pid in pids:
            self.root.add_process(pid)
            self.root.add_client(pid)
        wait_for(lambda: all(self.recording.read_text().count(f'"pid":{pid},') > 3 for pid in pids),
                 "samples of the clients")
        return '"command_role":"used"' in self.recording.read_text()

    def test_an_orphan_is_the_commands_and_is_neither_awaited_nor_signalled(self):
        process = self.start_with_gpu(
            f"sleep 0.5; (setsid sleep 60 >/dev/null 2>&1 & echo $! >{self.folder}/pid)")
        orphan = int((self.folder / "pid").read_text())
        self.addCleanup(os.kill, orphan, signal.SIGKILL)
        self.assertTrue(self.open_gpu(orphan))
        self.let_end(process)
        self.assertEqual(status_of(orphan)[0], "S")

    def test_the_other_children_of_ergtop_are_not_the_commands(self):
        older = f"sleep 60 >/dev/null 2>&1 & echo $! >{self.folder}/pid; sleep 0.1; exec \"$@\""
        process = self.start_with_gpu(wrapper=["sh", "-c", older, "sh"])
        pid = int((self.folder / "pid").read_text())
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        self.assertFalse(self.open_gpu(pid, witness_of(process), *readers(process)))
        self.let_end(process)

    def test_an_orphan_that_ends_is_reaped_and_its_status_is_not_the_commands(self):
        process = self.start_run(prelude=f"((sleep 0.1; exit 9) & echo $! >{self.folder}/pid)")
        await_state(int((self.folder / "pid").read_text()), "")
        self.let_end(process)


class LauncherTest(RunTestCase):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        (self.folder / "job").write_text("PAUSE=1 srun app; :")
        for name in "srun", "docker":
            (self.folder / name).write_text("#!/bin/sh\nsleep $PAUSE\n")
            (self.folder / name).chmod(0o700)

    def losses(self, *words):
        environment = {"PATH": f"{self.folder}:{os.environ['PATH']}", "PAUSE": "0"}
        self.summary = run("run", "--root", self.root, "-i50", "--json", self.json, *words,
                           env=environment).stderr
        return self.result().get("losses", [])

    def test_a_launcher_is_named_once_with_the_way_to_measure_its_tasks(self):
        for words in (["srun", "app"], ["--repeat=2", self.folder / "srun"],
                      ["env", "A=1", "timeout", "9", "srun"], ["sh", "-c", "cd . && srun app"],
                      ["sh", self.folder / "job"]):
            [loss] = self.losses(*words)
            self.assertRegex(loss, "srun.*not its children.*srun ergtop run --record job/%r.jsonl")
            self.assertIn(loss, self.summary)
        self.assertIn("container", self.losses("docker", "-D", "run", "image")[0])

    @reads_recordings
    def test_one_that_ends_before_the_first_sample_is_named_also_in_a_report(self):
        if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
            self.skipTest("this kernel lists no children")
        recording = self.folder / "r"
        [loss] = self.losses("-i1m", "--record", recording, "sh", self.folder / "job")
        for form in [], ["--html=-"]:
            self.assertIn("tasks of srun", run("report", recording, *form).stdout)
        part = run("export", "--from=0s", recording).stdout
        report = run("report", "--json=-", recording, "-", input=part, stdin=None).stdout
        self.assertEqual(parse_json(report)["losses"], [loss])

    def test_what_launches_nothing_is_not(self):
        self.assertEqual(self.losses("echo", "srun") + self.losses("docker", "images"), [])
