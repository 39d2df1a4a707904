"""Many hosts in one view, through a stand-in for ssh."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import unittest

from support import ERGTOP, PATIENCE_S, TestCase, reads_recordings, run, wait_for
from support_concurrent import concurrently
from support_hosts import (BUSY, EMPTY, MIXED, Cluster, gpu, guide_block, is_running, sample_of)
from support_view import ViewCase

load_tests = concurrently


def rows_of(text):
    """The cells of each row, by its first."""
    rows = [re.split(r"  +", line) for line in text.splitlines()[2:]]
    return {row[0]: row[1:] for row in rows}


@reads_recordings
class HostsCase(TestCase):
    def setUp(self):
        super().setUp()
        self.cluster = Cluster(self.folder)
        self.cluster.add_guides_hosts()

    def run_hosts(self, hosts, *options, **more):
        return run("--host", hosts, *options, env=self.cluster.env, cwd=self.folder, **more)

    def rows(self, hosts, *options, **more):
        return rows_of(self.run_hosts(hosts, *options, **more).stdout)

    def shell(self, line):
        return subprocess.run(["bash", "-c", line], env={**os.environ, **self.cluster.env},
                              cwd=self.folder, text=True, capture_output=True, check=True,
                              timeout=PATIENCE_S).stdout


class GuideTest(HostsCase):
    def test_the_table_is_as_the_guide_prints_it(self):
        line, *table = guide_block("$ ergtop --host")
        self.assertEqual(self.shell(line[2:]).splitlines(), table)

    def test_each_way_to_name_the_hosts_gives_the_same(self):
        (self.folder / "hosts.txt").write_text("gpu01\ngpu02\ngpu03\n")
        [text] = {self.shell(line) for line in guide_block("ergtop --host gpu01")}
        self.assertIn("3 hosts  6 of 12 GPUs free", text)

    def test_the_program_may_lie_elsewhere(self):
        (self.folder / "hosts.txt").write_text("gpu03\n")
        (self.folder / ".local").mkdir()
        (self.folder / "remote").rename(self.folder / ".local" / "bin")
        self.assertIn("--remote-ergtop", self.rows("hosts.txt", status=1)["gpu03"][1])
        [line] = guide_block("ergtop --host hosts.txt --remote")
        self.assertIn("4 of 4 GPUs free", self.shell(f"HOME={self.folder} {line}"))


class NamesTest(HostsCase):
    def names(self, hosts, *options):
        return list(self.rows(hosts, *options, status=None))[:-1]

    def test_ranges_keep_their_zeros_and_no_host_comes_twice(self):
        self.assertEqual(self.names("n[08-10],r[1,3]c[9-10]", "--host", "n09, ada@n1,::1"),
                         ["::1", "ada@n1", "n08", "n09", "n10", "r1c9", "r1c10", "r3c9", "r3c10"])

    def test_a_file_may_be_as_people_and_their_tools_write_it(self):
        (self.folder / "nodes.txt").write_bytes(
            "\ufeff# GPUs\r\n\r\n  n1  # new\r\nn2, 'n3';\r\nn4 slots=4\r\nn5:8\r\nn5:8\r\n"
            "[gpus]\r\nn[6:7] ansible_user=ada\r\n[gpus:vars]\r\nuser=ada\r\n[more]\r\n- n8\r\n"
            "127.0.0.9\tn9.local n9".encode())
        self.assertEqual(self.names("nodes.txt"), ["127.0.0.9", *(f"n{n}" for n in range(1, 9))])

    def test_in_a_list_only_a_slash_makes_a_file(self):
        (self.folder / "gpu01").write_text("n1\n")
        self.assertEqual(self.names("gpu01,gpu02"), ["gpu01", "gpu02"])
        self.assertEqual(self.names("./gpu01,gpu02"), ["gpu02", "n1"])

    def test_each_use_of_the_option_may_name_a_file(self):
        (self.folder / "a.txt").write_text("[1-2]n\n[gpus] ; a title\n")
        (self.folder / "b.txt").write_text("n3\n")
        self.assertEqual(self.names("a.txt", "--host", "b.txt", "--host", "n4"),
                         ["1n", "2n", "n3", "n4"])

    def test_what_is_no_name_is_refused_before_any_ssh_runs(self):
        (self.folder / "table").write_text("gpu01\ngpu02,8\n")
        (self.folder / "wide").write_text("gpu01\n", encoding="utf-16")
        (self.folder / "empty").write_text("# none\n")
        for hosts, *words in [
                ("gpu01,-V", "-V", "dash"), ("ada@-V", "dash"), ("a;b", "no host's name"),
                ("$(true)", "no host's name"), ("a:2222", "port"), ("n[3-1]", "range"),
                ("n[1-", "range"), ("n[1-999999999]", "1024"), ("n" * 300, "255"),
                ("table", "line 2", "'8'"), ("wide", "UTF-8"), ("empty", "no host"),
                ("./none", "No such file")]:
            self.assert_complaint(self.run_hosts(hosts, status=2), *words)
        self.assert_complaint(self.run_hosts("gpu01", "--record", "r", status=2), "--record")
        self.assertEqual(self.cluster.calls(), [])


class FiguresTest(HostsCase):
    def test_only_a_gpu_that_is_known_to_be_unheld_is_free(self):
        unseen = gpu(1, gib=12)
        hung = {"id": "hung", "kind": "gpu", "state": "stale"}
        blind = {"id": "blind", "kind": "gpu", "state": "active", "busy_ratio": 0,
                 "busy_method": "visible_clients"}
        display = {"id": "bmc", "kind": "gpu", "display_only": True}
        part = gpu(7, 0, "bob", gib=0.25, id="mig", part_of=gpu(4)["id"])
        x_server = gpu(5, 0, "root", gib=0.004)
        self.cluster.add_sending("n", sample_of(gpu(0), unseen, gpu(2, 0.5), gpu(3, 0, "ada"),
                                                gpu(4), part, hung, blind, display, x_server))
        row = self.rows("n")["n"]
        self.assertEqual((row[1], row[2], row[-1]), ("2/8", ".o#oo??.", "ada,bob"))

    def test_a_machine_counts_once_under_any_name_and_its_namesakes_count_too(self):
        def booted(second):
            return {**EMPTY, "host": "localhost", "monotonic_s": 100 + second,
                    "time": f"2026-03-01T12:00:{second:02}.005Z"}
        known = sample_of(gpu(0, uuid="GPU-1"), host="node")
        for name, sample in {"a": known, "a.ib": known, "b": booted(1), "b.ib": booted(2),
                             "c": {**booted(1), "monotonic_s": 7},
                             "d": sample_of(gpu(0, uuid="GPU-2"), host="node")}.items():
            self.cluster.add_sending(name, sample)
        text = self.run_hosts("a,a.ib,b,b.ib,c,d").stdout
        self.assertIn("4 hosts  10 of 10 GPUs free", text)
        self.assertEqual(rows_of(text)["total"][-1], "1000 W")
        self.assertEqual(rows_of(text)["b.ib"], ["same", "it is the machine that counts as b"])

    def test_a_failure_is_told_by_its_cause(self):
        self.cluster.add("crashing", "echo Welcome; exit 139")
        self.cluster.add("unlinked", "echo cannot load shared libraries >&2; exit 127")
        rows = self.rows("crashing,unlinked", status=1)
        self.assertEqual(rows["crashing"][1], "ergtop ended there with status 139")
        self.assertEqual(rows["unlinked"][1], "cannot load shared libraries")
        rows = self.rows("gpu01", "--remote-ergtop", "/no/ergtop", status=1)
        self.assertRegex(rows["gpu01"][1], "/no/ergtop: (not found|No such file)")

    @unittest.skipUnless(sys.platform == "linux", "its poll() tells of a reader that has gone")
    def test_a_hosts_program_ends_with_the_connection_however_long_the_interval(self):
        process = self.start("pipe", "--demo=arc", "-i", "1h")
        process.stdout.close()
        self.assertEqual(process.wait(PATIENCE_S), 0)

    def test_options_reach_the_real_program_as_they_were_written(self):
        self.cluster.add("n", f'exec {ERGTOP} "$@"')
        text = self.run_hosts("n", "--demo=nvidia-node", "-d", "0,1", "-i", "50ms", "-n2").stdout
        self.assertEqual(len(re.findall(r"SIMULATED.*\n.*\nn +ok +0/2 +## +H100", text)), 2,
                         text)
        self.assertIn("'it's $HOME'", self.rows("n", "--demo=it's $HOME", status=1)["n"][1])

    def test_an_older_host_is_shown_and_marked(self):
        old = json.loads(json.dumps(MIXED).replace("gpu_held_s", "unknown_key"))
        self.cluster.add_sending("n", old, before='case "$*" in *command-lines*) exit 2;; esac')
        self.assertEqual(self.rows("n", "--command-lines")["n"][:3], ["older", "2/4", "#o.."])

    def test_what_a_host_sends_cannot_harm_the_terminal_or_the_others(self):
        add = self.cluster.add
        self.cluster.add_sending("chatty", EMPTY, before="echo Welcome; echo '{}'; printf 'hi '")
        self.cluster.add_sending("odd", sample_of(gpu(0, 1, "\x1b[2Jeve\n")))
        self.cluster.add_sending("wordy", sample_of(gpu(0, 1, "w" * 100_000)))
        self.cluster.add_sending("newer", {**EMPTY, "format": 2})
        add("endless", "exec cat /dev/zero")
        add("closed", "echo This account is not available.")
        add("failing", r"printf 'Hello\n\033[2Jno driver\r\n' >&2; exit 1")
        rows = self.rows("chatty,odd,wordy,newer,endless,closed,failing")
        self.assertEqual(rows["chatty"][:2], ["ok", "4/4"])
        self.assertEqual(rows["odd"][-1], "?[2Jeve?")
        self.assertEqual(rows["wordy"][-1], "w" * 127)
        self.assertIn("use a newer ergtop", rows["newer"][1])
        self.assertEqual(rows["endless"], ["down", "it sent 4 MiB without a sample"])
        self.assertEqual(rows["closed"], ["down", "This account is not available."])
        self.assertEqual(rows["failing"], ["down", "?[2Jno driver"])

    def test_samples_that_lag_are_slow_and_a_wrong_date_is_no_matter(self):
        self.cluster.add_sending("lagging", {**EMPTY, "monotonic_s": 5})
        self.cluster.add_sending("misdated", {**EMPTY, "time": "2001-01-01T00:00:00Z"})
        process = self.start("--host", "lagging,misdated", "-n", "100",
                             env={**os.environ, **self.cluster.env})
        next(line for line in process.stdout if re.match("lagging +slow +no new sample", line))
        self.assertRegex(process.stdout.readline(), "misdated +ok +4/4")

    @unittest.skipUnless(sys.platform == "linux", "it needs /proc")
    def test_no_ssh_outlives_the_program(self):
        self.cluster.add("hung", "exec sleep 100")
        for count, number in enumerate([signal.SIGTERM, signal.SIGKILL], 1):
            process = self.start("--host", "hung", env={**os.environ, **self.cluster.env})
            wait_for(lambda: len(self.cluster.calls()) == count, "ssh")
            process.send_signal(number)
            wait_for(lambda: not is_running(self.cluster.calls()[-1][0]), "the end of ssh")


class ScreenTest(HostsCase, ViewCase):
    def watch_hosts(self, hosts):
        self.watch("--host", hosts, TERM="xterm-256color", **self.cluster.env)

    def test_the_list_sorts_filters_groups_and_opens_a_host(self):
        self.watch_hosts("gpu[01-04]")
        self.see("3 of 4 hosts up  6 of 12 GPUs free")
        self.press("f")
        self.see(r"gpu03 .*\ngpu02 .*\ngpu01 .*\ngpu04 +down")
        self.press("/", "bob", "Enter")
        self.see(r"1 host  2 of 4 GPUs free  /bob.*\n.*\ngpu02 .*\ntotal")
        self.press("Escape")
        self.see("gpu04")
        self.press("g")
        self.see(r"^ada +5 +0 +0 +H100 +88% +200/400 GiB +2700 W 4711 +gpu\[01-02\]\n"
                 r"bob +1 +1 +0 +H100 +0% .* 100 W 4712 +gpu02")
        self.press("g", "j", "Enter")
        self.see(r"job 4712.*\n.*\ngpu02 .*\ntotal")
        self.press("Enter")
        self.see(r"\Aergtop  gpu02  2 processes(?s:.*)500.0 W(?s:.*) 101 +bob")
        self.press("Escape")
        self.see("job 4712")
        self.quit()

    def test_the_load_has_a_bar_in_80_columns(self):
        name = "gpu-node-017"
        self.cluster.add_sending(name, sample_of(*(gpu(i, 0.9, "ada", "4711") for i in range(8))))
        self.watch_hosts(name)
        self.see(rf"^{name} .* 90% ■■■")

    def test_holders_that_cannot_be_seen_are_a_group_and_a_filter_finds_free_models(self):
        self.cluster.add_sending("n", sample_of(gpu(0, gib=12), gpu(1, name="NVIDIA L40")))
        self.watch_hosts("gpu03,n")
        self.see("2 hosts  5 of 6")
        self.press("g")
        self.see(r"^- +1 +1 +0 +H100 .* 100 W +n *$")
        self.press("Enter")
        self.see(r"1 host  1 of 2 .*\n.*\nn +ok")
        self.press("g", "g", "/", "l40", "Enter")
        self.see(r"1 host  1 of 2 GPUs free  /l40")
        self.quit()

    def test_a_host_that_stalls_or_dies_loses_its_figures_until_it_is_back(self):
        flag = self.folder / "die"
        self.cluster.add_sending("n", EMPTY, after=f"until rm {flag} 2>&-; do sleep 0.2; done")
        self.watch_hosts("gpu01,n")
        self.see(r"^n +slow +no new sample for \d+ s\ntotal +0/4 .*>2200 W")
        self.click("^n ")
        self.see(r"38;5;31mn ", "-e")
        self.click("^n ")
        self.see(r"\Aergtop  n  slow.*\nOld figures")
        self.cluster.add("n", "echo gone >&2")
        flag.touch()
        self.see("Old figures. It is down: gone")
        self.cluster.add_sending("n", BUSY)
        self.see(r"\Aergtop  n  4 processes.*\nGPU")
        self.quit()


def dated(sample, host, second):
    return {**sample, "host": host, "elapsed_s": second, "monotonic_s": second,
            "time": f"2026-03-01T12:{second // 60:02}:{second % 60:02}Z", "energy_j": 100 * second}


def lines_of(samples):
    return "".join(json.dumps(each) + "\n" for each in samples)


class JobCase(HostsCase):
    def setUp(self):
        """Two ranks share gpu01's GPUs, two have one each of gpu02's, and gpu03 ends early."""
        super().setUp()
        (self.folder / "job").mkdir()
        ranks = [("gpu01", BUSY, 100), ("gpu01", BUSY, 100), ("gpu03", EMPTY, 10),
                 *(("gpu02", sample_of(gpu(index, 1, "ada")), 100) for index in range(2))]
        for rank, (host, sample, length_s) in enumerate(ranks):
            (self.folder / "job" / f"{rank}.jsonl").write_text(
                lines_of(dated(sample, host, second + 1) for second in range(length_s)))


class JobTextTest(JobCase):
    def test_each_host_of_a_folder_has_its_last_sample_and_no_gpu_counts_twice(self):
        [line] = guide_block("ergtop replay job/")
        rows = rows_of(self.shell(line))
        self.assertEqual([rows[host][1] for host in ("gpu01", "gpu02", "gpu03")],
                         ["0/4", "0/2", "4/4"])
        self.assertEqual(rows["gpu02"][6:8], ["1200 W", "11.0 kJ"])
        self.assertEqual(rows["total"][-2:], ["3800 W", "22.0 kJ"])

    def test_ranks_and_steps_that_have_ended_keep_their_energy(self):
        """Each GPU draws 600 W, the first for 20 s in two steps, and the second for 5 s."""
        for name, index, start, end in [("first", 0, 0, 10), ("beside", 0, 0, 9),
                                        ("short", 1, 0, 5), ("next", 0, 50, 60)]:
            samples = [{**dated(sample_of(gpu(index, 1, energy_j=600 * (second - start))),
                                "gpu04", second), "energy_j": 600 * (second - start)}
                       for second in range(start + 1, end + 1)]
            (self.folder / "job" / f"{name}.jsonl").write_text(lines_of(samples))
        rows = rows_of(run("replay", self.folder / "job").stdout)
        self.assertEqual(rows["gpu04"][6:8], ["600 W", "15.0 kJ"])

    def test_a_pipe_of_two_hosts_gives_the_list_with_or_without_a_screen(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        env = {**os.environ, "TERM": "xterm", "XDG_CONFIG_HOME": str(self.folder)}
        with subprocess.Popen([ERGTOP, "replay", "-"], stdin=subprocess.PIPE, stdout=theirs,
                              env=env, start_new_session=True) as process:
            samples = [dated(BUSY, "gpu01", 1), dated(EMPTY, "gpu03", 1)]
            os.write(process.stdin.fileno(), lines_of(samples).encode())
            shown = b""
            while b"GPUs free" not in shown and select.select([ours], [], [], PATIENCE_S)[0]:
                shown += os.read(ours, 1 << 16)
            process.kill()
        self.assertIn(b"4 of 8 GPUs free", shown)


class ReplayScreenTest(JobCase, ViewCase):
    def test_the_hosts_of_a_folder_play_side_by_side(self):
        self.watch("replay", self.folder / "job")
        self.see("q quit")
        self.press("Space", "0")
        self.see("3 hosts.*PAUSED.*12:00:01")
        self.press("}")
        self.see(r"2 of 3 hosts up.*12:01:01(?s:.*)^gpu01 .* 6.1 kJ(?s:.*)^gpu03 +ended +1.0 kJ$")
        self.press("Enter", "[")
        self.see(r"\Aergtop  gpu01 .*12:01:00(?s:.*)2400 W┤\S{15}")
        self.press("$")
        self.see("END.*12:01:40")
        self.tmux("send-keys", "-l", "}{")
        self.see("12:00:40")
        self.quit()

    def test_the_guides_pipe_is_live(self):
        self.cluster.add("gpu02", f'exec {ERGTOP} "$@" --demo=arc')
        (self.folder / "bin" / "ssh").write_text(
            f'#!/bin/sh\nNODE=$2; shift 2; NODE=$NODE PATH={self.folder}/remote exec "$@"\n')
        [line] = guide_block("ssh -n gpu02")
        self.open_shell(f"{line}; echo status $?; read", **self.cluster.env)
        self.see(r"live +0:00:0[2-9](?s:.*)Arc A770")
        self.press("0")
        self.see("replay x1")
        self.quit()

    def test_a_pipe_tells_when_it_stalls_gains_a_host_and_ends(self):
        os.mkfifo(self.folder / "fifo")
        self.watch("replay", self.folder / "fifo")
        with open(self.folder / "fifo", "w", buffering=1) as pipe:
            pipe.write(lines_of([dated(BUSY, "gpu01", 1)]))
            self.see(r"gpu01.*live(?s:.*)Old figures. No sample has come for \d+ s")
            pipe.write(lines_of([dated(BUSY, "gpu01", 2), dated(EMPTY, "gpu03", 900)]))
            self.see("2 hosts  4 of 8 GPUs free.*live")
        self.see("END")
        self.quit()

    def test_a_pipe_without_a_sample_is_an_error(self):
        self.open_shell(f"echo hello | {ERGTOP} replay -; echo status $?; read")
        self.see(r"ergtop: 'standard input' is no recording(?s:.*)status 1")
