"""Every screen and key of the live view, on a recording."""

import re
import unicodedata

from support import wait_for
from support_view import LONG_COMMAND, ViewCase, client, hbm_sample, sample

BAR = "[■▪·]{4,}"


class EverySize:
    def test_the_overview_gives_the_recordings_figures(self):
        self.replay()
        self.see(r"^0 .*62% .*101/400 W .*100 J")
        self.see(r"^1 .*30% .*50\.0 W .*~50\.0 J")
        self.see(r"^total .*171\.0 W +170 J")
        self.see(r"^ +101 .* 40% .*512 MiB .*~40\.0 W .*blender")
        self.quit()

    def test_tab_goes_round_the_devices_in_both_directions(self):
        self.replay()
        for key, heading in [("Tab", "^Intel Arc A770"), ("Tab", "^AMD Radeon"),
                             ("Tab", "^Core i7  cpu0"), ("Tab", "^total"), ("BTab", "^Core i7"),
                             ("Escape", "^total")]:
            self.press(key)
            self.see(heading)

    def test_the_details_of_a_device_can_all_be_reached(self):
        self.replay()
        self.press("Tab", "i")
        self.see(r"0000:03:00\.0  i915")
        self.see(r"load .* 62%")
        self.press("End")
        self.see(r"kind +gpu")

    def test_each_chart_of_a_device_comes_in_turn_with_its_latest_value(self):
        self.replay()
        self.press("}", "Tab", "v")
        for legend in ("GPU power by process", "render 62%", r"total 161\.0 W", r"vram 4\.0 GiB",
                       "throttled: pl1", "pkg 61 C", "fan1 1450 rpm", "GPU power by process"):
            self.see(legend)
            self.press(">")
        self.press("<", "<")
        self.see("fan1 1450 rpm")

    def test_a_clients_page_has_its_whole_command_line(self):
        self.replay()
        self.press("Down", "j", "Enter")
        self.see("^solver --option0")
        self.press("i")
        seen = ""
        while "vram resident" not in seen:
            screen = self.still_screen("q quit")
            seen += screen
            self.press("PageDown")
            wait_for(lambda: "vram resident" in seen or self.screen() != screen, "the next page")
        self.assertLessEqual(set(LONG_COMMAND.split()), set(seen.split()))
        self.assertRegex(seen, r"vram resident .*0\.9/1\.8 GiB")
        self.press("i", "Escape")
        self.see_selected(103)

    def test_clients_are_sorted_grouped_and_filtered(self):
        self.replay()
        self.press("c")
        self.see_pids(101, 103, 102, 102)
        for keys, pids in [("m", (103, 101, 102, 102)), ("r", (102, 102, 101, 103)),
                           ("N", (101, 102, 102, 103)), ("a", (101, 102, 102, 103, 104)),
                           ("ape", (103, 101, 102, 102)), ("pg", (101, 103, 102)),
                           ("g", ("*", 102)), ("gg/BOB", (102, 102))]:
            self.press(*keys)
            self.see_pids(*pids)
        self.press("Escape")
        self.see_pids(101, 103, 102, 102)

    def test_sideways_scrolling_reaches_the_end_of_the_command(self):
        self.replay()
        self.press(*["Right"] * 40, *"l" * 40)
        self.see(r"^ +103 .* LAST")
        self.press(*["Left"] * 40, *"h" * 40)
        self.see(r"^ +101 .*blender")

    def test_a_replay_steps_seeks_and_plays_to_its_end(self):
        self.replay()
        for keys, second in [("]", 2), ("]]", 4), ("[", 3), ("}", 63), ("}}{", 123), ("[[", 121),
                             ("$", 200), ("}", 200), ("{", 140), ("0[{", 1)]:
            self.press(*keys)
            self.see(rf"0:{second // 60:02}:{second % 60:02}$(?s:.*)^0 .* {100 + second}/400 W")
        self.press("5")
        self.see(r"0:01:4[0-2]$")
        self.press(*"+" * 8, "-", "Space")
        self.see(r"END(?s:.*)^total .*370\.0 W +34\.0 kJ")

    def test_keys_that_come_together_act_one_after_the_other(self):
        self.replay()
        for keys, second in [("$}{", 140), ("0{}", 61), ("0[]", 2), ("$]][{", 139), ("0]{}}", 121)]:
            self.tmux("send-keys", "-l", keys)
            self.see(rf"0:{second // 60:02}:{second % 60:02}$(?s:.*)^0 .* {100 + second}/400 W")

    def test_help_names_the_keys_and_the_signs(self):
        self.replay()
        self.press("?")
        self.see("Tab Shift-Tab")
        self.press("End")
        self.see("throttled")
        self.press("Escape")
        self.see("^total")


class SmallestTest(EverySize, ViewCase):
    size = (40, 10)


class LargestTest(EverySize, ViewCase):
    size = (300, 80)

    def test_every_column_and_chart_is_there_at_once(self):
        self.replay()
        self.see(r"PID +USER +JOB +GPU +MINOR +ID +.LOAD +RENDER +VIDEO +VRAM +CPU +POWER +ENERGY")
        self.see(r"101 +ada +77 +0 +128 +1 +40% +40% +- +512 MiB +50% +~40\.0 W +~512 J +blender")
        self.press("Tab")
        for title in "Engines", "Power", "Memory", "Frequency", "Temperature", "Fans":
            self.see(title)
        self.see("gt0 2100 MHz .* gt0 requested 2300 MHz")
        self.see_no("voltage|i915")
        self.press("i")
        self.see(r"i915(?s:.*)Sensors ─(?s:.*)voltage in0 +0\.875 V")

    def test_the_charts_fill_the_screen_and_share_one_time_axis(self):
        self.replay()
        self.press("$", "Tab")
        rows = re.findall(r"(?m)^.*└.*$", self.still_screen("END(?s:.*)Fans(?s:.*)q quit"))
        self.assertEqual(len(set(re.findall(r"└(-\d+ min) ─", "".join(rows)))), 1)
        starts = [[match.start() for match in re.finditer("└", row)] for row in rows]
        self.assertGreater(len(rows), 1)
        for each in starts:
            self.assertEqual(each, starts[0][:len(each)])
        self.see(r"^ +102 .*player\n(.*\n){,4}.*q quit")


class UsualTest(EverySize, ViewCase):
    def test_eight_gpus_fit_with_all_their_figures(self):
        line = sample(1)
        card = line["devices"][0]
        line["devices"][:2] = [{**card, "id": f"card{i}", "index": i} for i in range(8)]
        for width, sensors in (80, "61 C"), (100, "2100 MHz +61 C +1450 rpm"):
            self.replay([line], size=(width, 24))
            for index in range(8):
                self.see(rf"^{index} +Arc A770 +62% {BAR} +4\.0/16\.0 GiB {BAR} +101/400 W {BAR} "
                         rf"+100 J +{sensors}")
            self.see(r"^cpu0 .* 20\.0 W(?s:.*)^total(?s:.*)blender")

    def test_a_bar_has_the_colour_of_its_level_and_throttling_is_marked_without_the_clock(self):
        line = sample(1)
        card = line["devices"][0]
        line["devices"] = [{**card, "id": f"card{i}", "index": i, "busy_ratio": load}
                           for i, load in enumerate((0.59, 0.6, 0.93))]
        line["devices"][2]["throttle"] = ["pl1"]
        self.replay([line])
        for percent, colour in (59, 32), (60, 172), (93, 161):
            self.see(rf"{percent}%[^■]*\x1b\[38;5;{colour}m■", "-e")
        self.see(r"^1 .* 101/400 W.*\n2 .* !101/400 W")

    def test_temp_is_the_chips_own_or_else_names_its_sensor(self):
        line = sample(1)
        line["devices"][0]["temperature_c"] = {"memory": 80, "gpu": 55}
        line["devices"][1]["temperature_c"] = {"vrmem": 60, "mem": 70}
        self.replay([line], size=(100, 24))
        self.see(r"^0 .*Hz +55 C.*\n1 .* mem 70 C")

    def test_a_hotspot_is_named_and_explained(self):
        line = sample(1)
        line["devices"][0]["temperature_c"] = {"junction": 97, "mem": 70}
        self.replay([line], size=(80, 70))
        self.see(r"^0 .* junction 97 C")
        self.press("?")
        self.see("^ junction +the hottest spot")

    def test_a_sensors_name_leaves_room_for_the_bars(self):
        line = sample(1)
        line["devices"][0].update(temperature_c={"junction": 97},
                                  memory_used_bytes={"vram": 10 << 30})
        self.replay([line])
        bar = "[■▪·]{3}"
        self.see(rf"^0 +Arc A770 +62% {bar} 10\.0/16\.0 GiB {bar} +101/400 W {bar} "
                 "+100 J junction 97 C")

    def test_a_devices_table_has_no_column_of_another_device(self):
        line = sample(1)
        line["devices"][1]["clients"] = [client(103, "solver", "ada", 0.3, 900, "gfx", pod="web")]
        self.replay([line], size=(160, 24))
        self.see("PID +USER +JOB +POD .* RENDER +VIDEO +GFX +VRAM")
        self.press("Tab")
        self.see("PID +USER +JOB +GPU .* RENDER +VIDEO +VRAM")
        self.press("Tab")
        self.see("PID +USER +POD .*LOAD +GFX +VRAM")

    def test_a_small_legend_names_the_largest_bands_and_counts_the_rest(self):
        line = sample(1)
        line["devices"][0].update(idle_power_w=66, unattributed_power_w=0.001, clients=[
            client(100 + load, "solver", "ada", load / 100, 1) for load in (20, 9, 3, 2, 1)])
        self.replay([line], size=(120, 45))
        self.press("Tab")
        self.see(r"■ 120 solver ~20\.0 W.*\n■ 109 solver ~9\.0 W +■ idle ~66\.0 W\s+\+3")

    def test_slices_are_told_apart_and_stand_in_their_gpus_power(self):
        self.watch("--demo=nvidia-h100-mig", "-i", 200)
        self.see(r"^1 +MIG 3g\.40gb .*\n2 +MIG 2g\.20gb .*\n3 +MIG 1g\.10gb ")
        self.see(r"■ \d+ python3 +~\d+")
        self.press("Tab")
        self.see(r"2 processes(?s:.*)^NVIDIA H100(?s:.*) python3 train\.py")

    def test_power_is_stacked_by_process_or_user_and_adds_up(self):
        line = sample(1)
        line["devices"][0].update(idle_power_w=20, unattributed_power_w=11)
        line["devices"].append({"id": "npu0", "kind": "npu", "power_w": 3, "energy_j": 3})
        self.replay([line], size=(120, 35))
        for keys, title, bands in [
                ((), "process +151", {"101 blender": 40, "102 player": 30, "103 solver": 30,
                                      "unattributed": 31, "idle": 20}),
                ("gg", "user +151", {"ada": 70, "bob": 30, "unattributed": 31, "idle": 20}),
                (["Tab"], "user +101", {"ada": 40, "bob": 30, "unattributed": 11, "idle": 20})]:
            self.press(*keys)
            screen = self.still_screen(rf"GPU power by {title}\.0 W(?s:.*)idle +~(?s:.*)q quit")
            seen = re.findall(r"■ (\w[\w ]*?) +~([\d.]+) W", screen)
            self.assertEqual({name: float(watts) for name, watts in seen}, bands)

    def test_the_tree_puts_processes_under_their_parents_and_is_remembered(self):
        line = sample(1)
        blender, player, again, _ = line["devices"][0]["clients"]
        for each in blender, line["devices"][1]["clients"][0]:
            each.update(parent_pid=90, parent_name="launch")
        for each in player, again:
            each.update(parent_pid=101, parent_name="blender")
        for keys in "t", "":
            self.replay([line], size=(100, 24))
            self.press(*keys)
            self.see(r"3 processes +as a tree(?s:.*)^ +90 +launch\n +101 .* ├─ blender\n"
                     r" +102 .* │  └─ player\n +103 .* └─ solver")
            self.press("Enter", "Down", "Enter")
            self.see("^blender$")
            self.quit()

    def test_the_tree_joins_processes_through_ancestors_that_use_no_gpu(self):
        def child(pid, name, load, parent, ancestors):
            return client(pid, name, "ada", load, 1, parent_pid=parent, parent_name="sh",
                          ancestors=f"{ancestors},20 sshd,1 init")

        line = sample(1)
        line["devices"][0]["clients"] = [child(101, "first-rank", 0.9, 51, "40 mpirun,30 bash"),
                                         child(102, "second-rank", 0.8, 52, "40 mpirun,30 bash"),
                                         child(103, "data-loader", 0.7, 53, "102 second-rank")]
        line["devices"][1]["clients"][0].update(pid=104, parent_pid=1)
        self.replay([line])
        self.press("t", "c")
        self.see(r"PID.*\n +40 +mpirun\n +51 +├─ sh\n +101 .* │  └─ first-rank\n +52 +└─ sh\n"
                 r" +102 .*    └─ second-rank\n +53 +└─ sh\n +103 .* └─ data-loader\n"
                 r" +104 .*\d J solver")

    def test_a_demo_has_a_tree(self):
        self.watch("--demo=nvidia-node", "-i", 200, size=(200, 50))
        self.see("q quit")
        self.press("t")
        self.see(r"^ +\d+ +mpirun\n.* ├─ lmp ")
        self.see_no("FAN|CLIENTS")

    def test_processes_that_are_each_others_parents_are_listed_once(self):
        line = sample(1)
        line["devices"][0]["clients"] = [client(101, "hen", "ada", 0.9, 1, parent_pid=102),
                                         client(102, "egg", "ada", 0.8, 1, parent_pid=101)]
        line["devices"][1]["clients"][0]["parent_pid"] = 103
        self.replay([line])
        self.press("t")
        self.see_pids(102, 101, 103)

    def test_help_explains_the_columns_and_the_drivers_words_of_its_screen(self):
        self.replay(size=(100, 90))
        self.press("?")
        self.see(r"^ TEMP +of the chip(?s:.*)^ VRAM +its memory of this kind: the GPU's own")
        self.see_no("gt0")
        self.press("Escape", "}", "Tab", "?")
        self.see(r"^ gt0 +a part of an Intel GPU(?s:.*)^ pl1 +the limit of sustained power")

    def test_a_pool_of_any_name_is_in_the_tables_and_the_charts(self):
        self.replay([hbm_sample(1), hbm_sample(2)], size=(60, 24))
        self.see(r"^0 +Novel X1 +50% .* 24\.0/96\.0 GiB")
        self.see(r"LOAD +HBM .*\n +201 .* 4\.0 GiB ")
        self.see_no("SYSTEM")
        self.press("m")
        self.see_pids(202, 201)
        self.press("Enter", "v")
        self.see(r"hbm resident 20\.0 GiB")
        self.press("Tab")
        self.see(r"hbm 24\.0 GiB(?s:.*)96 GiB┤")

    def test_the_selection_follows_its_process(self):
        self.replay()
        self.press("Down")
        self.see_selected(101)
        self.press("]", "]")
        self.see_pids(102, 101, 103)
        self.see_selected(101)
        self.press("End", "k", "Up")
        self.see_selected(101)
        self.press("Home")
        self.see_selected(102)

    def test_a_group_counts_neither_the_cpu_nor_parallel_engines_twice(self):
        self.replay(size=(120, 24))
        self.press("g")
        self.see(r"^ +102 +bob +- +2 +0 +20% +10% +20% +192 MiB +50% +~30\.0 W +~192 J +player")
        self.press("g")
        self.see(r"^ +\* +ada +77 +2 +\* +70% .* 1\.4 GiB +100% +~70\.0 W .*blender solver")
        self.press("Home", "Enter")
        self.see_pids(101, 103)
        self.press("Escape", "g")
        self.see(r"by job(?s:.*)^ +\* +ada +77 ")

    def test_pods_and_containers_have_columns_and_groups_once_there_are_some(self):
        line = sample(1)
        for number, each in enumerate(line["devices"][0]["clients"][:3]):
            each.update(pod="7c0e5d52", pod_namespace="ml", pod_name="train-0",
                        container=f"{min(number, 1):064x}", container_name=f"part{min(number, 1)}")
        self.replay([line], size=(160, 24))
        self.see(r"NAMESPACE +POD +CONTAINER(?s:.*)^ +101 +ada +77 +ml +train-0 +part0 ")
        self.press(*"gggg")
        self.see(r"by pod(?s:.*)^ +\* +\* +\* +ml +train-0 +\* +3 ")
        self.press("g")
        self.see(r"by container(?s:.*)^ +102 +bob +- +ml +train-0 +part1 +2 ")
        self.press(*"g/part0")
        self.see_pids(101)

    def test_a_gpu_that_is_held_but_idle_says_for_how_long_and_by_whom(self):
        line = sample(4000)
        line["devices"][0].update(busy_ratio=0, held_idle_s=3725)
        line["devices"][1].update(busy_ratio=0, held_idle_s=4000)
        self.watch("replay", self.record([line]), size=(120, 24))
        self.see(r"HELD BUT IDLE\n0 .* 1:02:05 ada \(job 77\) and others\n"
                 r"1 .* >1:06:40 ada \(job 77\)$")

    def test_angle_brackets_and_s_go_through_the_columns(self):
        self.replay()
        for key, title in (">", "▼RENDER"), ("s", "▼VIDEO"), ("<", "▼RENDER"), (",", "▼LOAD"):
            self.press(key)
            self.see(title)

    def test_typing_edits_the_filter_and_presses_no_key(self):
        self.replay()
        self.press("/", "q", "é")
        self.see("No process matches(?s:.*)Filter: qé")
        self.press("BSpace", "BSpace", "1", "0", "3", "Enter")
        self.see("1 of 3 match /103")
        self.see_pids(103)

    def test_the_mouse_selects_opens_sorts_scrolls_and_seeks(self):
        self.replay(TERM="xterm-256color")
        self.click("solver --")
        self.see_selected(103)
        self.click("solver --", button=64)
        self.see_selected(101)
        self.click("solver --", button=65)
        self.see_selected(102)
        self.click("VRAM")
        self.see_pids(103, 101)
        self.click("blender$")
        self.click("blender$")
        self.see(r"lifetime load +33%")
        self.click("Esc back")
        self.click("RX 6400")
        self.see("^AMD Radeon RX 6400")
        self.click("cpu0")
        self.see("^Core i7")
        self.click("─$")
        self.see("END.*0:03:20")

    def test_a_page_outlives_its_client_and_says_so(self):
        samples = [sample(1), sample(2)]
        del samples[1]["devices"][0]["clients"][0]
        self.replay(samples)
        self.press("Enter", "]")
        self.see(r"No longer listed(?s:.*)blender(?s:.*)~512 J")

    def test_states_are_words_and_the_unknown_is_a_dash(self):
        line = {**sample(1), "unmeasured": ["asleep"]}
        states = "asleep", "resting", "stale", "lost"
        line["devices"][:2] = [{"id": state, "index": index, "kind": "gpu", "name": "Card",
                                "state": state, "clients": [{"pid": 9, "name": "quiet"}]}
                               for index, state in enumerate(states)]
        self.replay([line])
        for index, state in enumerate(states):
            self.see(rf"^{index} +Card +{state}( +-){{4}}$")
        self.see(r"^total +>171\.0 W")
        self.see(r"^ +9 +- +\d( +-){4} quiet")

    def test_wide_characters_line_up_and_no_name_acts_on_the_terminal(self):
        line = sample(1)
        line["devices"][0]["name"] = "A\x1b]2;taken\x07B"
        line["devices"][0]["clients"] = [client(101, "一二\x1b[2J\x9b三\u202e", "渲染器", 0.9, 1),
                                         client(102, "plain", "bob", 0.8, 1)]
        self.replay([line])
        self.see(r"一二\?\[2J\?三\?")
        self.assertNotIn("taken", self.tmux("display", "-p", "#{pane_title}"))
        ends = {sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in start)
                for start in re.findall(r"^ +10[12] .*? MiB", self.screen(), re.M)}
        self.assertEqual(len(ends), 1)

    def test_colour_and_signs_suit_the_terminal(self):
        for env, coloured, is_allowed in [
                ({"NO_COLOR": "1"}, False, lambda each: ord(each) >> 8 != 0x28),
                ({"LC_ALL": "C"}, True, str.isascii),
                ({"TERM": "linux"}, True, lambda each: each.encode("cp437", "ignore"))]:
            with self.subTest(env):
                self.replay(**env)
                self.press("5", "Tab", ">")
                self.see(r"\* render 62% +o video 20%")
                self.assertEqual([each for each in self.screen() if not is_allowed(each)], [])
                self.assertEqual(bool(re.search(r"\x1b\[3[0-8]", self.screen("-e"))), coloured)

    def test_it_follows_a_change_of_size_while_paused(self):
        self.replay()
        for columns, rows in (300, 80), (3, 2), (40, 10), (100, 30):
            self.tmux("resize-window", "-x", str(columns), "-y", str(rows))
            if columns >= 40:
                self.see(rf"\A.{{{columns - 7}}}0:00:01\n(.*\n){{{rows - 2}}}.*q quit")
