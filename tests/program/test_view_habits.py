"""The live view on a machine: its terminal, its preferences and its notices."""

import gzip
import json
import os
import re
import signal
from pathlib import Path

from support import (ERGTOP, FIXTURES, TestCase, read_lines, reads_recordings, run, wait_for,
                     without_privileges)
from support_view import LONG_COMMAND, ViewCase, client, hbm_sample, sample


class LiveTest(ViewCase):
    def test_a_pause_holds_the_screen_while_the_recording_goes_on(self):
        path = self.folder / "seen.jsonl"
        self.watch("--demo=arc", "-i", 100, "--record", path)
        self.see(r"SIMULATED(?s:.*)^0 +Arc A770 +62%(?s:.*)blender")
        self.press("Space")
        frozen = self.still_screen("PAUSED(?s:.*)q quit")
        count = path.read_text().count("\n")
        wait_for(lambda: path.read_text().count("\n") > count + 3, "more samples")
        self.assertEqual(self.screen(), frozen)
        self.press("Space", "+", "+", "-")
        self.see("every 250 ms")
        wait_for(lambda: '"interval_s":0.2' in path.read_text(), "a longer interval")
        self.quit()
        self.assertEqual(read_lines(path)[-1]["type"], "end")

    def test_idle_clients_come_and_go_with_a(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_process(7, b"dozer", [b"dozer"])
        tree.add_client(7, vram_mib=0)
        self.watch("--root", tree, "-i", 50)
        self.see("No process to show")
        self.press("a")
        self.see("dozer")
        self.press("A")
        self.see_no("dozer")

    def test_the_tree_names_a_parent_that_uses_no_gpu(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_process(6, b"torchrun")
        tree.add_process(7, b"worker", [b"worker"], parent=6)
        tree.add_client(7)
        self.watch("--root", tree, "-i", 50)
        self.see("worker")
        self.press("t")
        self.see(r"^ +6 +torchrun\n +7 .* └─ worker")

    def test_keys_answer_while_a_driver_hangs(self):
        tree = self.tree()
        load = tree.root / tree.add_radeon() / "gpu_busy_percent"
        load.unlink()
        os.mkfifo(load)
        self.watch("--root", tree, "-i", 200)
        self.see("^0 .* stale")
        self.press("Tab")
        self.see("stale, no answer")
        self.quit()

    def test_with_no_gpu_it_says_why_and_names_the_demo(self):
        self.watch("--root", self.tree(), "-i", 50)
        self.see("No GPU.*--demo(?s:.*)/sys/class/drm")

    def test_a_gpu_that_was_not_chosen_is_not_called_missing(self):
        self.watch("--demo", "-d", "cpu0", "-i", 50)
        self.assertNotIn("No GPU", self.see("^cpu0 .* W").string)

    def test_one_line_names_what_a_permission_would_add(self):
        tree = self.tree()
        tree.add_radeon()
        tree.add_process(7)
        tree.add_client(7)
        tree.write("proc/stat", "cpu  1 0 1 9 0 0 0 0\ncpu0 1 0 1 9 0 0 0 0")
        zone = "sys/class/powercap/intel-rapl:0"
        tree.write_all(zone, {"name": "package-0", "energy_uj": 1, "max_energy_range_uj": 10**11})
        for path in "proc/7/fd", f"{zone}/energy_uj":
            (tree.root / path).chmod(0)
        self.addCleanup((tree.root / "proc/7/fd").chmod, 0o700)
        unprivileged = ["setpriv", "--securebits=+noroot"] if os.geteuid() == 0 else []
        self.watch("--root", tree, "-i", 50, prefix=unprivileged)
        hint = "^sudo would add other users' processes, CPU energy; or see 'ergtop doctor'$"
        self.see(hint)
        self.assertRegex(run("--root", tree, "-i", 50, preexec_fn=without_privileges).stdout,
                         f"(?m){hint}")

    def test_sudo_is_not_advised_in_a_container(self):
        capture = self.folder / "capture"
        run("doctor", "--demo=arc", "-i20", "--capture", capture)
        manifest = capture / "ergtop-capture"
        manifest.write_text(manifest.read_text().replace("hides_processes 0", "hides_processes 1"))
        self.assertRegex(run("--root", capture, "-i20").stdout,
                         "(?m)^hidden here: other users' processes; see 'ergtop doctor'$")

    def test_a_terminal_that_cannot_be_driven_is_named(self):
        for name in "dumb", "no-such-terminal":
            self.watch("--demo", TERM=name)
            self.see(f"cannot drive a terminal of type '{name}'(?s:.*)^status 1")


class TerminalTest(ViewCase):
    def start_in_shell(self):
        """In an interactive shell, which can stop and continue it. Gives its PID."""
        self.open_shell("PS1='ready ' exec sh -i", TERM="xterm-256color")
        self.see("^ready")
        self.enter(f"cd {self.folder}; stty -g > before")
        self.enter(f"sh -c 'echo $$ > pid; exec {ERGTOP} --demo -i 100'")
        self.see("blender|gnome-shell")
        self.assertEqual(self.modes(), "1 0 1")
        return int((self.folder / "pid").read_text())

    def enter(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def modes(self):
        flags = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"
        return self.tmux("display", "-p", flags).strip()

    def assert_restored(self):
        wait_for(lambda: self.modes() == "0 1 0", "the usual screen, the cursor and no mouse")
        self.enter("stty -g | cmp - before && echo same $((6 * 7))")
        self.see("same 42")

    def test_it_is_restored_after_q_and_control_c(self):
        for key in "q", "C-c":
            self.start_in_shell()
            self.press(key)
            self.assert_restored()

    def test_it_is_restored_after_sigterm(self):
        os.kill(self.start_in_shell(), signal.SIGTERM)
        self.assert_restored()

    def test_it_is_restored_while_stopped_and_then_taken_again(self):
        self.start_in_shell()
        self.press("C-z")
        self.assert_restored()
        self.enter("fg")
        self.see("SIMULATED")
        self.press("Tab")
        self.see("^Intel Arc A770")

    def test_it_exits_when_the_terminal_hangs_up_even_without_the_signal(self):
        for trap in "", "trap '' HUP;":
            self.open_shell(f"{trap} echo $$ > {self.folder}/pid; exec {ERGTOP} --demo -i 10m",
                            ASAN_OPTIONS="detect_leaks=0")
            self.see("q quit")
            status = Path("/proc", (self.folder / "pid").read_text().strip(), "status")
            self.tmux("kill-server")
            wait_for(lambda: has_ended(status), "its end")


def has_ended(status):
    try:
        return "zombie" in status.read_text()
    except OSError:
        return True


class PreferencesTest(ViewCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "config/ergtop/view.conf"

    def store(self, content):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(content)

    def test_choices_last_and_an_untouched_view_writes_nothing(self):
        self.replay()
        self.quit()
        self.assertFalse(self.path.exists())
        self.replay()
        self.press(*"mrgac")
        self.quit()
        self.assertEqual(self.path.read_text(), (FIXTURES / "view-format-1.conf").read_text())

    def test_the_first_format_opens_however_it_was_saved(self):
        clean = (FIXTURES / "view-format-1.conf").read_bytes()
        retyped = clean.replace(b" = ", b"=").replace(b"show", b"SHOW").replace(b"\n", b" \r\n")
        for content in clean, b"\xef\xbb\xbf# mine\r\n\r\n" + retyped + b"later = 1":
            self.store(content)
            self.replay()
            self.see("by process(?s:.*)▲VRAM")
            self.see_pids(104, 102, 101, 103)
            self.see_no("^total|damaged")

    def test_a_damaged_file_gives_the_defaults_and_one_message_and_is_kept(self):
        for content, cause in [(b"group = user\nsort = ???\n", "line 2"), (b"\0\1", "it is not"),
                               (b"format = 2\n", "line 1"), (b"#" * 5000, "it is longer")]:
            self.store(content)
            self.watch("--demo", "-i", 50)
            self.see(f"defaults, as view.conf is damaged: {cause}(?s:.*)▼LOAD")
            self.see_no("by user")
            self.press("g")
            self.see_no("damaged")
            self.quit()
            self.assertEqual(self.path.with_suffix(".conf.old").read_bytes(), content)
            self.assertIn("group = process", self.path.read_text())

    def test_all_holds_for_one_run(self):
        self.watch("--demo", "-i", 50, "--all")
        self.see("with idle")
        self.press("g")
        self.quit()
        self.assertIn("idle = hide", self.path.read_text())


@reads_recordings
class ReplayFileTest(ViewCase):
    def test_damage_is_told_of_and_passed_over_in_both_directions(self):
        path = self.record([sample(1), {"type": "what"}, {"format": 1, "type": "end"}, sample(2)])
        with path.open("a") as file:
            file.write('{"format":1,"type":"sam')
        self.watch("replay", path)
        self.see("skipped . damaged line.*")
        self.see("END.*0:00:02")
        self.press("[")
        self.see("PAUSED.*0:00:01")
        self.quit()

    def test_part_of_a_packed_recording_replays_from_standard_input(self):
        path = self.record(map(sample, range(1, 100)))
        path.write_bytes(gzip.compress(path.read_bytes()))
        self.open_shell(f"{ERGTOP} replay - --from 20s --to 30s < {path}")
        self.see("0:00:2")
        self.press("$")
        self.see(r"END.*0:00:30(?s:.*)130/400 W")


@reads_recordings
class ReplayWithoutTerminalTest(TestCase):
    def test_it_prints_the_last_sample(self):
        text = run("replay", FIXTURES / "recording-format-1.jsonl").stdout
        self.assertRegex(text, r"(?s)\Aergtop +SIMULATED.* in 0:00:03.*blender")

    def table(self, line):
        path = self.folder / "recording.jsonl"
        path.write_text(json.dumps(line) + "\n")
        return run("replay", "--command-lines", path).stdout

    def test_every_device_and_client_is_listed_and_nothing_is_cut(self):
        line = sample(5)
        card, second_card, cpu = line["devices"]
        user, name, sensor = "user" * 9, "Card" * 12, "a-sensor-with-a-long-id"
        crowd = [client(1000 + i, f"task{i}.", user, 0, 0, cpu_ratio=1234) for i in range(700)]
        cards = [{**card, "id": f"card{i}", "index": i, "name": name, "clients": []}
                 for i in range(2, 100)]
        line["unmeasured"] = [each["id"] for each in cards]
        line["devices"] = [card, {**second_card, "clients": second_card["clients"] + crowd},
                           *cards, {**cpu, "id": sensor}]
        text = self.table(line)
        for index in range(2, 100):
            self.assertRegex(text, rf"\n{index} +{name} +62% +4\.0/16\.0 GiB +105/400 W +500 J ")
        self.assertRegex(text, rf"\n{sensor} +Core i7 +7% .*\ntotal +>175\.0 W +>850 J\n")
        self.assertIn(f"not measured: {' '.join(line['unmeasured'])}\n", text)
        rows = re.findall(rf"(?m)^1\d+ +{user} .* 123400% .* task\d+\.$", text)
        self.assertEqual(len(rows), len(crowd))
        for part in LONG_COMMAND + "\n", " sleeper\n", "video 20%", "throttled by pl1":
            self.assertIn(part, text)

    def test_a_pool_of_any_name_is_shown(self):
        text = self.table(hbm_sample(1))
        self.assertRegex(text, r"\n0 +Novel X1 +50% +24\.0/96\.0 GiB ")
        self.assertRegex(text, r" HBM +CPU .*\n(.*\n)* *202 .* 20\.0 GiB +50% .* trainer\n")

    def test_the_clients_of_a_display_adapter_are_listed(self):
        line = sample(1)
        line["devices"] = [{**line["devices"][0], "display_only": True}]
        self.assertRegex(self.table(line), "(?s)No GPU to show.*blender.*display only")

    def test_a_file_that_cannot_be_replayed_is_named_with_the_cause(self):
        path = self.folder / "file"
        self.assert_complaint(run("replay", path, status=1), path, "No such file")
        for content, cause in [("", "is empty"), ("words\n", "is no recording"),
                               ('{"format":1,"type":"start"}\n', "no whole sample"),
                               ('{"format":99,"type":"sample"}\n', "newer ergtop")]:
            path.write_text(content)
            self.assert_complaint(run("replay", path, status=1), path, cause)
        self.assert_complaint(run("replay", status=2), "needs a recording")
