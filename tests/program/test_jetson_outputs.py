"""What the outputs make of a Jetson, and of a rail that its GPU shares."""

import csv
import re

from support import TestCase, parse_json, parse_lines, read_lines, reads_recordings, run


class OtherToolsFormatsTest(TestCase):
    def test_macmon_gives_a_power_only_where_it_has_a_rail_of_its_own(self):
        for board, known in ("agx-xavier", {"gpu", "cpu", "all"}), ("agx-orin", {"cpu"}), \
                            ("orin-nano", set()):
            with self.subTest(board):
                done = run("as", "macmon", f"--demo=jetson-{board}", "-i20", "pipe", "-s1")
                [line] = parse_lines(done.stdout)
                powers_w = {key: line[f"{key}_power"] for key in ("gpu", "cpu", "all")}
                self.assertEqual({key for key in powers_w if powers_w[key] is not None}, known)
                self.assertGreater(line["sys_power"], max(w or 0 for w in powers_w.values()))
                if "cpu" in known:
                    self.assertAlmostEqual(powers_w["cpu"], 2.2, delta=0.6)

    def test_qmassa_gives_no_power_for_a_shared_rail(self):
        for board, count in ("nano", 1), ("agx-orin", 0), ("orin-nano", 0):
            with self.subTest(board):
                path = self.folder / f"{board}.json"
                run("as", "qmassa", f"--demo=jetson-{board}", "-x", "-n1", "-m20", "-t", path)
                [gpu] = read_lines(path)[-1]["devs_state"]
                self.assertEqual(len(gpu["dev_stats"]["power"]), count)

    def test_kokkos_files_list_a_shared_rail_as_a_cpu(self):
        for board, sensors in (("nano", {"GPU 0", "CPU_PKG 0"}), ("orin-nano", {"CPU_PKG 0"}),
                               ("agx-orin", {"CPU_PKG 0", "CPU_PKG 1"})):
            with self.subTest(board):
                folder = self.folder / board
                run("run", f"--demo=jetson-{board}", "--kokkos-files", folder, "sleep", "0.1")
                rows = csv.DictReader((folder / "power_samples.csv").read_text().splitlines())
                self.assertEqual({f"{row['domain']} {row['device_id']}" for row in rows},
                                 sensors | {"NODE 0"})
                [sums] = folder.glob("*_variorum_power_samples.csv")
                self.assertEqual(len(sums.read_text().splitlines()) > 1, "GPU 0" in sensors)


class BillTest(TestCase):
    @reads_recordings
    def test_a_bill_names_a_shared_rail(self):
        for board, part in ("orin-nano", "CPU"), ("agx-orin", "rest of the SoC"), ("nano", None):
            path = self.folder / f"{board}.jsonl"
            run("pipe", f"--demo=jetson-{board}", "-n2", "-i20ms", "--record", path)
            notes = parse_json(run("report", path, "--by=user", "--json=-").stdout).get("notes", [])
            self.assertEqual(re.findall("one rail for the GPU and the (.*?),", " ".join(notes)),
                             [part] if part else [])


class RunTest(TestCase):
    def test_a_job_that_was_at_work_before_is_not_its_own_neighbour(self):
        self.assertNotIn("other processes", run("run", "--demo=jetson-thor", "sleep", "0.1").stderr)

    @reads_recordings
    def test_a_recording_gives_what_the_run_gave(self):
        for board in "agx-orin", "orin-nano":
            with self.subTest(board):
                result, recording = self.folder / f"{board}.json", self.folder / f"{board}.jsonl"
                run("run", f"--demo=jetson-{board}", "--json", result, "--record", recording,
                    "sleep", "0.2")
                again = parse_json(run("report", "--json", "-", recording).stdout)
                for live, read in zip(parse_json(result.read_text())["devices"], again["devices"]):
                    self.assertEqual(live.keys(), read.keys())
                    for key in "energy_j", "uncertainty_j", "command_energy_j":
                        self.assertAlmostEqual(live.get(key, 0), read.get(key, 0), delta=0.005)
