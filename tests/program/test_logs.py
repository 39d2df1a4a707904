"""Logs of nvidia-smi and of the Kokkos NVML connector, whose energy is worked out here too."""

import csv
import re
from datetime import datetime, timedelta

from support import captures, device, run
from support_import import ImportCase

START = datetime(2026, 3, 1, 9, 12, 40, 250000)


def stamp(seconds, layout="%Y/%m/%d %H:%M:%S.%f", start=START):
    text = (start + timedelta(seconds=seconds)).strftime(layout)
    return text[:-3] if "%f" in layout else text


def watts(gpu, turn):
    return 100 * (gpu + 1) + 7 * turn % 23 + 0.25


def trapezoids_j(gpu, turns, interval_s=1):
    return sum(watts(gpu, i) + watts(gpu, i + 1) for i in range(turns - 1)) / 2 * interval_s


def log(columns, gpus=2, turns=10, interval_s=1, units=True, header=True, apart_s=0.004):
    known = {"power.draw": "W", "utilization.gpu": "%", "memory.used": "MiB"}
    lines = [", ".join(f"{c} [{known[c]}]" if c in known else c for c in columns)] * header
    for turn in range(turns):
        for gpu in range(gpus):
            cells = {"timestamp": stamp(turn * interval_s + gpu * apart_s), "index": gpu,
                     "name": "GPU model", "uuid": f"GPU-{gpu:08}", "fan.speed": "[N/A]",
                     "pci.bus_id": f"00000000:{0x3B + gpu:X}:00.0", "pstate": "P2",
                     "power.draw": f"{watts(gpu, turn):.2f}", "utilization.gpu": 40 + gpu,
                     "memory.used": 512, "vbios_version": "96.00.74"}
            lines.append(", ".join(f"{cells[c]} {known[c]}" if units and c in known
                                   else str(cells[c]) for c in columns))
    return "\n".join(lines) + "\n"


class LogCase(ImportCase):
    def assert_energies(self, text, expected_j, *arguments):
        result = self.report(self.write(text), *arguments)
        self.assertEqual(len(result["devices"]), len(expected_j))
        for found, energy_j in zip(result["devices"], expected_j):
            self.assertAlmostEqual(found["energy_j"], energy_j, delta=0.01)
        return result

    def refusal(self, text, *arguments):
        return run("report", self.write(text), *arguments, status=1).stderr


class QueryTest(LogCase):
    def test_any_columns_in_any_order(self):
        expected_j = [trapezoids_j(gpu, 10) for gpu in range(3)]
        for names in ("timestamp index power.draw", "power.draw name uuid fan.speed timestamp",
                      "pci.bus_id vbios_version timestamp power.draw", "timestamp power.draw"):
            for units in True, False:
                with self.subTest(names=names, units=units):
                    result = self.assert_energies(log(names.split(), 3, units=units), expected_j)
                    self.assertAlmostEqual(result["duration_s"], 9, places=3)

    def test_the_values_of_a_row(self):
        columns = "timestamp pci.bus_id index name pstate utilization.gpu memory.used power.draw"
        sample = self.assert_survives_saving(log(columns.split()))[1]
        gpu = device(sample, "0000:3c:00.0")
        self.assertEqual((gpu["index"], gpu["name"], gpu["performance_state"], gpu["busy_ratio"],
                          gpu["memory_used_bytes"], gpu["power_w"]),
                         (1, "GPU model", 2, 0.41, {"vram": 512 << 20}, 207.25))

    def test_an_unclosed_quote_loses_no_rows(self):
        text = log(["timestamp", "name", "power.draw"], 1).replace("GPU model", '"GPU model')
        self.assert_energies(text, [trapezoids_j(0, 10)])

    def test_a_spreadsheet_with_decimal_commas(self):
        text = log(["timestamp", "index", "power.draw"]).replace(", ", ";")
        self.assert_energies(re.sub(r"(\d)\.(\d)", r"\1,\2", text),
                             [trapezoids_j(0, 10), trapezoids_j(1, 10)])

    def test_a_missing_header_or_time_names_its_option(self):
        expected_j = [trapezoids_j(0, 10, 2), trapezoids_j(1, 10, 2)]
        bare = log(["timestamp", "index", "power.draw"], interval_s=2, header=False)
        self.assertIn("--columns", self.refusal(bare))
        self.assert_energies(bare, expected_j, "--columns", "timestamp, index, power.draw")
        self.assertIn("the 2 columns", self.refusal(bare, "--columns", "timestamp,power.draw"))
        timeless = log(["index", "power.draw"])
        self.assertIn("-i 1s", self.refusal(timeless))
        self.assert_energies(timeless, expected_j, "-i", "2s")

    def test_a_header_in_each_round_counts_the_gpus(self):
        header, *rows = log(["power.draw"]).splitlines()
        text = "".join(f"{header}\n{a}\n{b}\n" for a, b in zip(rows[::2], rows[1::2]))
        self.assert_energies(text, [trapezoids_j(0, 10), trapezoids_j(1, 10)], "-i", "1s")

    def test_gpus_that_cannot_be_told_apart_are_refused(self):
        unpaused = log(["timestamp", "power.draw"], turns=50, interval_s=0.01, apart_s=0.005)
        whole_seconds = re.sub(r"(:\d\d)\.\d+", r"\1", log(["timestamp", "power.draw"]))
        for text in unpaused, whole_seconds:
            self.assertIn("one GPU or of 2 in turn", self.refusal(text))

    def test_gpus_without_an_index_are_told_by_what_takes_turns(self):
        def rounds(header, *rows, step_s=None):
            return header + "\n" + "".join(
                (f"{stamp(i * step_s)}, " if step_s else "") + f"{row}\n"
                for i, row in enumerate(rows * 21))
        self.assert_energies(rounds("name, power.draw", "A100, 100", "V100, 100"), [2000, 2000],
                             "-i", "1s")
        for text in (rounds("power.draw", "100", "[N/A]"),
                     rounds("temperature.gpu, power.draw", "40, 100", "47, 100"),
                     rounds("name, power.draw", "A, 100", "B, 100", "A, 200", "B, 200"),
                     rounds("timestamp, power.draw", "100", "200", "300", step_s=0.3)):
            self.assertIn("add the column 'index'", self.refusal(text, "-i", "1s"))

    def test_gpus_may_share_a_serial_number(self):
        text = log(["timestamp", "name", "power.draw"]).replace("name", "serial")
        self.assert_energies(text, [trapezoids_j(0, 10), trapezoids_j(1, 10)])

    def test_one_gpu_with_uneven_steps_does_not_count_twice(self):
        text = "timestamp, power.draw\n" + "".join(
            f"{stamp(i // 2 * 0.05 + i % 2 * 0.015)}, 100\n" for i in range(201))
        self.assertIn("-i 0.025s", self.refusal(text))
        self.assert_energies(text, [500], "-i", "0.025s")

    def test_a_round_that_lacks_its_first_row_keeps_the_times_and_numbers(self):
        header, _, *rows = log(["timestamp", "index", "power.draw"]).splitlines(True)
        path = self.write(header + "".join(rows[:-1]))
        self.assertEqual(device(self.samples(path)[3], "gpu0")["power_w"], watts(0, 3))
        self.assertEqual([gpu["id"] for gpu in self.report(path, "-d", "1")["devices"]], ["gpu1"])

    def test_a_header_may_be_appended_to_a_cut_line(self):
        header, *rows = log(["timestamp", "index", "power.draw"], gpus=1).splitlines(True)
        for length in 4, 25, 29:
            text = header + "".join(rows[:5]) + rows[5][:length] + header + "".join(rows[5:])
            self.assert_energies(text, [trapezoids_j(0, 10)])

    def test_what_a_job_prints_is_no_header(self):
        lines = log(["timestamp", "power.draw"], gpus=1).splitlines(True)
        lines.insert(5, "epoch 3, mem 20 GB\n# temp is high\n")
        self.assert_energies("".join(lines), [trapezoids_j(0, 10)])

    def test_slow_polling_is_no_hole(self):
        self.assert_energies(log(["timestamp", "power.draw"], gpus=1, interval_s=600),
                             [trapezoids_j(0, 10, 600)])
        times_s = [*range(20), *range(1000, 1601, 60)]
        self.assert_energies("timestamp, power.draw\n" + "".join(
            f"{stamp(time_s)}, 10\n" for time_s in times_s), [190 + 6000])

    def test_words_for_unknown_and_times_in_milliseconds(self):
        self.assert_energies("timestamp,gpu_id,pstate,fan.speed,power.draw\n" + "".join(
            f"{1772356360000 + 500 * i},0,Unknown,Not Supported,100\n" for i in range(5)), [200])

    def test_one_sample_has_no_energy(self):
        gpu, = self.report(self.write(log(["timestamp", "power.draw"], 1, 1)))["devices"]
        self.assertNotIn("energy_j", gpu)

    def test_what_would_be_misread_is_refused(self):
        text = log(["timestamp", "index", "power.draw"], units=False)
        self.assertIn("is in W", self.refusal(text.replace("[W]", "[mW]")))
        self.assertIn("task's number", self.refusal(re.sub(r"(?m)^(?=.)", "0: ", text), "-i", "1s"))
        self.assertIn("the 3 columns", self.refusal(text.partition("\n")[2], "--columns",
                                                    "timestamp,power.draw,index"))
        for other in "+---+\n| NVIDIA-SMI 535.104.05 |\n", "# gpu  pid  type  sm\n 0 12 C 9\n":
            self.assertIn("--format=csv", self.refusal(other))

    def test_unknown_power_and_holes_are_unmeasured(self):
        times_s = [0, 1, 2, 3, 4, 5, 105, 106, 107]
        text = "timestamp, power.draw [W]\n" + "".join(
            f"{stamp(time_s)}, {'[N/A]' if time_s == 3 else '50.00 W'}\n" for time_s in times_s)
        result = self.assert_energies(text, [300])
        self.assertAlmostEqual(result["devices"][0]["unmeasured_s"], 101, places=3)

    def test_a_cut_last_line_gives_no_low_power(self):
        for units in True, False:
            text = log(["timestamp", "power.draw"], gpus=1, units=units)
            self.assert_energies(text[:text.rindex(".") - 1], [trapezoids_j(0, 9)])

    def test_clocks_that_change(self):
        times = "01:59:58 01:59:59 01:00:00 01:00:01".split()
        text = "timestamp, power.draw [W]\n" + "".join(f"2026/11/01 {t}.500, 10\n" for t in times)
        self.assert_energies(text, [30])
        header, *rows = log(["timestamp", "power.draw"], gpus=1, interval_s=5).splitlines(True)
        self.assertIn("line 12 ", self.refusal(header + "".join(rows + rows)))
        self.assertIn("spreadsheet", self.refusal(header + "12:40.3, 50\n"))


class DmonTest(LogCase):
    def test_with_dates_times_or_neither(self):
        start = datetime(2026, 3, 1, 23, 59, 55)
        for first, second, layout in (("#Date Time", "#YYYYMMDD HH:MM:SS", " %Y%m%d   %H:%M:%S"),
                                      ("#Time", "#HH:MM:SS", " %H:%M:%S"), ("#", "#", "")):
            header = f"{first} gpu    pwr  gtemp  mtemp     sm \n{second} Idx  W  C  C  % \n"
            text = "".join(header * (turn % 6 == 0) + "".join(
                f"{stamp(turn * 2, layout, start)}    {gpu}   {100 + turn * gpu}   41   -   99 \n"
                for gpu in range(2)) for turn in range(11))
            result = self.assert_energies(text, [2000, 2100], *([] if layout else ["-i", "2s"]))
            self.assertAlmostEqual(result["duration_s"], 20, places=3)

    def test_as_csv_or_without_units(self):
        for header, row in (("#gpu, pwr, gtemp\n#Idx, W, C", "0, 100, -"),
                            ("# gpu, pwr\n# Idx, W", "0, 100"),
                            ("# gpu   pwr gtemp", "    0   100     -")):
            self.assert_energies(f"{header}\n" + f"{row}\n" * 4, [300], "-i", "1s")

    def test_rows_of_one_second_are_spread_over_it(self):
        text = "#Time gpu pwr\n#HH:MM:SS Idx W\n" + "".join(
            f" {stamp(0.5 + turn / 10, '%H:%M:%S')} 0 100\n" for turn in range(36))
        self.assert_energies(text, [350])


class CaptureTest(LogCase):
    def test_every_field_of_real_boards(self):
        for path in sorted(captures("nvidia/smi_captures").glob("*.txt")):
            lines = path.read_text().splitlines()
            tables = [lines[i:i + 2] for i, line in enumerate(lines) if "power.draw [" in line]
            for header, row in tables:
                told = next(csv.DictReader([header, row], skipinitialspace=True))
                gpu, = self.samples(self.write(f"{header}\n{row}\n"))[0]["devices"]
                self.assertEqual(
                    (gpu["name"], gpu["power_w"], gpu["memory_total_bytes"]["vram"] >> 20),
                    (told["name"], float(told["power.draw [W]"].split()[0]),
                     int(told["memory.total [MiB]"].split()[0])))
            self.assertTrue(tables)


class ConnectorTest(LogCase):
    def write_run(self, power, calls):
        header = "name,type,start_time_epoch_ns,end_time_epoch_ns,duration_ns\n"
        for name, is_region in ("regions", True), ("kernels", False):
            self.write(header + "".join(
                f"{text},{kind},{start},{end},{end - start}\n" for text, kind, start, end in calls
                if (kind == "user_region") == is_region), f"node-7-nvml-{name}.csv")
        return self.write("time_epoch_ns,power_w\n" + "".join(f"{t},{w}\n" for t, w in power),
                          "node-7-nvml-power.csv")

    def test_any_file_of_a_run_brings_the_others(self):
        def at(seconds):
            return 1_750_000_000_000_000_000 + round(seconds * 1e9)
        power = self.write_run([(at(i / 50), 100 + i % 2) for i in range(301)],
                               [("inner", "user_region", at(2), at(4)),
                                ("outer", "user_region", at(1), at(5)),
                                ("Fill<int,2>", "parallel_for", at(2), at(3))])
        result = self.report(power)
        rows = {tuple(row["path"]): row["energy_j"] for row in result["regions"] if row["path"]}
        self.assertEqual({path: round(joules / 100.5, 2) for path, joules in rows.items()},
                         {("outer",): 4, ("outer", "inner"): 2,
                          ("outer", "inner", "Fill<int,2>"): 1})
        regions = self.folder / "node-7-nvml-regions.csv"
        for arguments in [regions], [regions, power], [self.folder]:
            self.assertEqual(self.report(*arguments)["regions"], result["regions"])
        regions.write_text(regions.read_text().replace("\n", ",note\n"))
        self.assertEqual(self.report(power)["regions"], result["regions"])
        power.unlink()
        self.assertIn("-nvml-power.csv beside it", run("report", regions, status=1).stderr)

    def test_a_quote_in_a_name_is_text_unless_a_spreadsheet_put_it_around(self):
        start = 1_750_000_000_000_000_000
        names = {text: text for text in ('"open', '"a" b', '"', '"""', '"x<1,2>', '5" disk')}
        names['"saved, ""again"""'] = 'saved, "again"'
        power = self.write_run([(start + i * 10**8, 100) for i in range(81)],
                               [(text, "user_region", start + i * 10**9, start + (i + 1) * 10**9)
                                for i, text in enumerate(names)])
        self.assertEqual({row["path"][0]: round(row["energy_j"])
                          for row in self.report(power)["regions"] if row["path"]},
                         dict.fromkeys(names.values(), 100))

    def test_a_real_run_has_its_published_energy(self):
        folder = captures("hpc/h100_arborx_fdbscan")
        events, readings = (list(csv.DictReader((folder / name).read_text().splitlines()))
                            for name in ("events.csv", "power_samples.csv"))
        result = self.report(self.write_run(
            [(row["timestamp_ns"], row["power_watts"]) for row in readings],
            [(row["name"], row["category"].lower(), int(row["start_ns"]), int(row["end_ns"]))
             for row in events]))
        self.assertEqual([row["path"] for row in result["regions"]],
                         [row["path"] for row in self.report(folder)["regions"]])
        whole, = (row for row in result["regions"] if row["path"] == ["DBSCANCalculation"])
        self.assertAlmostEqual(whole["energy_j"], 771.8, delta=7)
