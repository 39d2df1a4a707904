"""ergtop run, around real commands."""

import fcntl
import os
import pty
import re
import signal
import stat
import subprocess
import sys
import termios
import time
from pathlib import Path

from support import (CARD, PATIENCE_S, command, disk_of, parse_json, read_lines, run,
                     wait_for, without_privileges)
from support_run import RunTestCase, readers, waits_for

# The simulator's truth for --demo=arc.
ARC_W, ARC_CPU_W = 132.24, 26.9
ARC_SHARE_W = ARC_W - 38


class CommandTest(RunTestCase):
    def test_streams_and_arguments_are_untouched(self):
        result = run("run", "sh", "-c", 'cat; echo "$1" >&2; exit 3', "sh", "--json", status=3,
                     stdin=None, input="in\n")
        self.assertEqual(result.stdout, "in\n")
        self.assertRegex(result.stderr, r"\A--json\nergtop: sh -c .*\(exit status 3\)")

    def test_the_command_inherits_no_file_or_signal_setting_of_ours(self):
        probe = ["sh", "-c", "ls /proc/$$/fd; exec grep -E '^Sig(Ign|Blk)' /proc/self/status"]

        def set_up():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        alone = subprocess.check_output(probe, preexec_fn=set_up, text=True)
        measured = run("run", "--record", self.folder / "r", "--json", self.folder / "j", *probe,
                       preexec_fn=set_up)
        self.assertEqual(measured.stdout, alone)

    def test_exit_statuses_are_a_shells(self):
        script = self.folder / "script"
        script.write_text("exit 7\n")
        self.assert_complaint(run("run", "no-such-program", status=127), "command not found")
        self.assert_complaint(run("run", script, status=126), "Permission denied")
        script.chmod(0o700)
        run("run", script, status=7)
        run("run", "sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)

    def test_a_signal_reaches_the_command_and_the_results_are_written(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number.name):
                recording = self.folder / f"{number}.jsonl"
                process = self.start_run("--demo=arc", "--record", recording)
                process.send_signal(number)
                self.assertIn("Devices drew", self.finish(process, 128 + number).stderr)
                self.assertEqual(self.result()["exit_status"], 128 + number)
                self.assertEqual(read_lines(recording)[-1]["exit_status"], 128 + number)

    def test_ctrl_c_reaches_the_command_once_and_it_keeps_the_terminal(self):
        counter = ("import os, signal, time\n"
                   "seen = []\n"
                   "signal.signal(signal.SIGINT, lambda *_: seen.append(1))\n"
                   "print('ready', os.tcgetpgrp(0) == os.getpgrp(), flush=True)\n"
                   "while not seen: time.sleep(0.01)\n"
                   "time.sleep(0.3)\n"
                   "raise SystemExit(40 + len(seen))")
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        process = self.start("run", sys.executable, "-c", counter, stdin=terminal,
                             start_new_session=True,
                             preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.assertEqual(process.stdout.readline(), "ready True\n")
        os.write(keyboard, b"\x03")
        self.finish(process, 41)

    def test_with_no_sensor_the_command_is_timed_and_nothing_is_0_joules(self):
        tree = self.tree()
        tree.write("proc/stat", "cpu  1 0 1 8 0 0 0 0 0 0\ncpu0 1 0 1 8 0 0 0 0 0 0")
        summary = self.measure("--root", tree, "sleep", "0.1")
        self.assertGreaterEqual(self.result()["duration_s"], 0.1)
        self.assertEqual(self.result()["unmeasured"], ["cpu0"])
        self.assertNotIn("_j", self.json.read_text())
        self.assertRegex(summary, r"Devices drew +not measured\n +Time +\d")
        self.assertRegex(summary, r"Not measured: cpu0: .*RAPL")

    def test_the_commands_words_stay_text(self):
        summary = self.measure("true", "a\x1b[2J\"\n", b"\xff")
        self.assertNotIn("\x1b", summary)
        self.assertEqual(self.result()["command"], ["true", "a\x1b[2J\"\n", "\ufffd"])


class FiguresTest(RunTestCase):
    def test_the_result_has_the_simulators_power(self):
        summary = self.measure("--demo=arc", "sleep", "1.2")
        result = self.result()
        gpu, cpu, system = result["devices"]
        self.assertAlmostEqual(gpu["mean_power_w"] / ARC_W, 1, delta=0.01)
        self.assertAlmostEqual(result["energy_j"] / result["duration_s"] / (ARC_W + ARC_CPU_W), 1,
                               delta=0.01)
        # The stand-in goes on after the end, so the card is never seen without it.
        self.assertEqual(gpu["share_method"], "assumed_idle")
        self.assertAlmostEqual(gpu["command_energy_j"], ARC_SHARE_W * result["duration_s"],
                               delta=gpu["command_uncertainty_j"])
        self.assertLess(gpu["command_uncertainty_j"], 0.3 * gpu["command_energy_j"])
        self.assertEqual([each["in_total"] for each in (gpu, cpu, system)], [True, True, False])
        self.assertLessEqual({"id", "host", "name", "uncertainty_j", "energy_method", "busy_ratio",
                              "min_power_w", "peak_power_w", "peak_memory_bytes"}, gpu.keys())
        self.assertAlmostEqual(result["gpu_held_s"], result["duration_s"], delta=0.01)
        self.assertAlmostEqual(result["held_energy_j"] / gpu["energy_j"], 1, delta=0.01)
        self.assertEqual(result["wasted_energy_j"], 0)
        self.assertIs(result["simulated"], True)
        self.assertRegex(summary, r"SIMULATED.*\n.*\n  Devices drew .*\n  Command's share .*\+/-")

    def test_an_idle_holder_wastes_the_gpus_energy_and_no_holder_gives_no_such_figures(self):
        tree = self.tree()
        tree.write_all(tree.add_radeon(), {"gpu_busy_percent": 0})
        arguments = "run", "--root", tree, "-i100", "--json=-", "--", "sleep", "0.4"
        self.assertNotIn("gpu_held_s", run(*arguments).stdout)
        tree.add_process(50)
        tree.add_client(50)
        outcome = run(*arguments)
        result = parse_json(outcome.stdout)
        self.assertAlmostEqual(result["wasted_energy_j"] / result["energy_j"], 1, delta=0.05)
        self.assertRegex(outcome.stderr, r"Wasted +[\d.]+ J while GPUs were held but idle")

    def test_a_descendant_on_a_gpu_narrows_the_total_to_that_gpu(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_radeon("0000:0a:00.0")
        self.measure("--root", tree, "sleep", "0.3")
        self.assertEqual([each["in_total"] for each in self.result()["devices"]], [True, True])

        pid_file = self.folder / "pid"
        process = self.start_run("--root", tree, "-i", "50ms", "--record", self.folder / "r",
                                 prelude=f"sleep 60 >/dev/null 2>&1 & echo $! > {pid_file}")
        pid = int(pid_file.read_text())
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        tree.add_process(pid)
        tree.add_client(pid)
        wait_for(lambda: '"command_role":"used"' in (self.folder / "r").read_text(), "its use")
        summary = self.let_end(process).stderr
        self.assertEqual([each["in_total"] for each in self.result()["devices"]], [True, False])
        self.assertRegex(summary, r"\n1 other GPU .*not in the total")

    def test_device_chooses_what_counts(self):
        self.measure("--demo=nvidia-node", "-d", "1,2", "sleep", "0.1")
        self.assertEqual([each["in_total"] for each in self.result()["devices"]], [True, True])

    def test_repeat_gives_the_mean_and_the_spread(self):
        summary = self.measure("--demo=arc", "--repeat", 3, "sleep", "0.1")
        result = self.result()
        energies = [each["energy_j"] for each in result["repeat"]["runs"]]
        mean = sum(energies) / 3
        self.assertAlmostEqual(result["energy_j"], mean, delta=0.001)
        self.assertAlmostEqual(result["repeat"]["energy_sd_j"],
                               (sum((each - mean) ** 2 for each in energies) / 2) ** 0.5,
                               delta=0.001)
        self.assertEqual(result["unmeasured"], [])
        self.assertEqual(re.findall(r"run (\d) of 3", summary), ["1", "2", "3"])

    def test_repeat_stops_at_a_failure(self):
        result = run("run", "--repeat", 5, "sh", "-c", "echo once; exit 9", status=9)
        self.assertEqual(result.stdout, "once\n")

    def test_baseline_is_measured_first_and_is_no_part_of_the_run(self):
        summary = self.measure("--demo=radeon", "--baseline", "1s", "--source=drm", "true")
        result = self.result()
        self.assertAlmostEqual(result["devices"][0]["baseline_power_w"], 216.64, delta=0.5)
        self.assertAlmostEqual(result["energy_above_baseline_j"], 0, delta=0.5)
        self.assertIn("Above baseline", summary)

    def test_pid_follows_a_tree_until_its_last_process_ends(self):
        first, second = self.folder / "first", self.folder / "second"
        target = subprocess.Popen(["sh", "-c", f"({waits_for(second)}) & {waits_for(first)}"])
        self.addCleanup(second.touch)
        recording = self.folder / "r"
        process = self.start("run", "-p", target.pid, "-i20", "--json", self.json,
                             "--record", recording)

        def await_samples(count):
            wait_for(lambda: recording.exists() and recording.read_text().count("\n") > count,
                     "samples")

        await_samples(10)
        first.touch()
        target.wait(PATIENCE_S)
        await_samples(recording.read_text().count("\n") + 10)
        second.touch()
        self.finish(process)
        self.assertEqual(self.result()["pid"], target.pid)
        self.assertNotIn("exit_status", self.result())

    def test_a_signal_ends_pid_and_never_reaches_the_process(self):
        target = subprocess.Popen(["sleep", "60"])
        self.addCleanup(target.wait)
        self.addCleanup(target.kill)
        recording = self.folder / "r"
        process = self.start("run", "-p", target.pid, "--record", recording)
        wait_for(lambda: recording.exists() and "sample" in recording.read_text(), "a sample")
        process.terminate()
        self.assertIn("Time", self.finish(process).stderr)
        self.assertIsNone(target.poll())


class FailureTest(RunTestCase):
    def refuse(self, *arguments, words, status, **options):
        witness = self.folder / "ran"
        with self.subTest(arguments):
            self.assert_complaint(run("run", *arguments, "touch", witness, status=status,
                                      **options), words)
            self.assertFalse(witness.exists())

    def test_what_is_wrong_is_refused_before_the_command_starts(self):
        kept = self.folder / "kept.jsonl"
        run("pipe", "-n1", "-i1", "--record", kept)
        before = kept.read_bytes()
        self.refuse("--json", self.folder / "no" / "r.json", words="No such file", status=1)
        self.refuse("--record", self.folder / "no" / "r.jsonl", words="No such file", status=1)
        self.refuse("--json", self.folder, words="Is a directory", status=1)
        self.refuse("--record", kept, "--json", self.json, words="--force", status=1)
        self.refuse("--json", kept, words="is a recording", status=1)
        self.refuse("--record", "/dev/full", "--force", words="No space", status=1)
        self.refuse("--record", self.json, "--json", self.json, "--force", words="both", status=2)
        self.refuse("-d", "nothing", words="unknown device 'nothing'", status=2)
        self.refuse("--energy-period", "5s", words="1 ms to 1 s", status=2)
        self.refuse("-p", 1, words="either", status=2)
        self.refuse("--record", self.folder / "same", words="%r", status=2,
                    env={"PMI_RANK": "0", "PMI_SIZE": "2"})
        self.assertEqual(kept.read_bytes(), before)
        self.assertFalse(self.json.exists())
        self.assert_complaint(run("run", status=2), "needs either a command")

    def test_an_old_result_stays_until_there_is_a_new_one(self):
        self.json.write_text("old" * 9999)
        run("run", "--force", "--json", self.json, "no-such-program", status=127)
        self.assertEqual(self.json.read_text(), "old" * 9999)
        self.measure("--force", "true")
        self.assertEqual(self.result()["command"], ["true"])

    def test_a_disk_that_fills_loses_only_the_rest_of_the_recording(self):
        recording = self.folder / "r"
        result = run("run", "--demo=arc", "-i20", "--record", recording, "--json", "-",
                     "sh", "-c", "sleep 0.5; exit 4", status=4, preexec_fn=disk_of(9000))
        self.assertRegex(result.stderr, r"Lost: the rest of the recording .*: File too large")
        self.assertAlmostEqual(parse_json(result.stdout)["devices"][0]["mean_power_w"], ARC_W,
                               delta=2)
        self.assertEqual(read_lines(recording)[-1]["type"], "sample")

    def test_a_reader_that_dies_is_replaced(self):
        recording = self.folder / "r"
        process = self.start_run("--demo=arc", "-i50", "--record", recording)
        wait_for(lambda: recording.read_text().count("\n") > 3, "samples")
        [reader] = readers(process)
        os.kill(reader, signal.SIGKILL)
        wait_for(lambda: "bridged_energy_j" in recording.read_text(), "a new reader")
        summary = self.let_end(process).stderr
        self.assertIn("Lost: the reader of the sensors died", summary)
        self.assertRegex(summary, rf"Interpolated: [\d.]+ J of {CARD}")
        self.assertAlmostEqual(self.result()["devices"][0]["mean_power_w"] / ARC_W, 1, delta=0.02)

    def test_a_reader_that_hangs_holds_up_neither_the_command_nor_its_pipe(self):
        recording = self.folder / "r"
        process = self.start_run("--demo=arc", "-i50", "--record", recording)
        wait_for(lambda: recording.read_text().count("\n") > 3, "samples")
        [reader] = readers(process)
        os.kill(reader, signal.SIGSTOP)
        self.addCleanup(os.kill, reader, signal.SIGKILL)
        wait_for(lambda: ") T " in Path(f"/proc/{reader}/stat").read_text(), "the reader's stop")
        # The command outlives the last reading by at least this.
        time.sleep(0.1)
        self.assertIn("stopped answering", self.let_end(process).stderr)
        self.assertGreaterEqual(self.result()["devices"][0]["unmeasured_s"], 0.09)


class SharedReaderTest(RunTestCase):
    def test_runs_share_one_reader_which_outlives_the_first_and_not_the_last(self):
        runs = [self.start_run("--demo=arc", name=f"rank{rank}") for rank in range(3)]
        [reader] = [pid for process in runs for pid in readers(process)]
        self.let_end(runs[0], name="rank0")
        self.let_end(runs[1], name="rank1")
        self.assertEqual(readers(runs[2]), [])
        self.assertNotIn("Interpolated", self.let_end(runs[2], name="rank2").stderr)
        status = Path(f"/proc/{reader}/cmdline")
        wait_for(lambda: not status.exists() or not status.read_text(), "the reader's end")

    def test_another_takes_over_from_a_reader_that_is_killed(self):
        runs = [self.start_run("--demo=arc", name=f"rank{rank}") for rank in range(3)]
        [reader] = readers(runs[0])
        runs[0].kill()
        (self.folder / "rank0.end").touch()
        os.kill(reader, signal.SIGKILL)
        wait_for(lambda: readers(runs[1]) + readers(runs[2]), "a new reader")
        self.let_end(runs[1], name="rank1")
        self.let_end(runs[2], name="rank2")
        self.assertIn("energy_j", self.result("rank2"))

    def test_its_files_are_private(self):
        process = self.start_run("--demo=arc", preexec_fn=lambda: os.umask(0))
        folder = self.folder / "ergtop"
        modes = {path.suffix: stat.S_IMODE(path.stat().st_mode)
                 for path in (folder, *folder.iterdir())}
        self.assertEqual(modes, {"": 0o700, ".lock": 0o600, ".socket": 0o600})
        self.let_end(process)

    def test_a_folder_that_others_may_write_to_is_not_used(self):
        folder = self.folder / "ergtop"
        folder.mkdir()
        folder.chmod(0o777)
        subprocess.run(command("run", "--demo=arc", "true"), check=True,
                       stderr=subprocess.DEVNULL, preexec_fn=without_privileges)
        self.assertEqual(list(folder.iterdir()), [])

    def test_the_only_task_of_a_step_has_the_whole_view(self):
        step = {"SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}
        self.assertNotIn("one rank's view", run("run", "--demo=arc", "true", env=step).stderr)

    def test_only_rank_0_prints_and_says_that_it_is_one_view(self):
        for rank, expected in (("0", "one rank's view"), ("1", r"\A\Z")):
            result = run("run", "--demo=arc", "--record", self.folder / "job" / "%r.jsonl", "true",
                         env={"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": "2"})
            self.assertRegex(result.stderr, expected)
            start = read_lines(self.folder / "job" / f"{rank}.jsonl")[0]
            self.assertEqual((start["command"], start["rank"], start["ranks"]),
                             (["true"], int(rank), 2))
