"""Other tools' files: made up in each tool's shapes, and real ones."""

import csv
import json
import re
from datetime import datetime, timedelta

from support import captures, device, parse_json, run
from support_import import ImportCase


def intel_object(gpu_w, name="game"):
    engines = {name: {"busy": busy, "sema": 0, "wait": 1, "unit": "%"}
               for name, busy in {"Render/3D/0": 50, "Video/0": 10, "Video/1": 30}.items()}
    client = {"name": "NAME", "pid": "42", "memory": {"local": {"resident": "4096"}},
              "engine-classes": {"Video": {"busy": "40.0", "unit": "%"}}}
    whole = {"period": {"duration": 500, "unit": "ms"}, "power": {"GPU": gpu_w, "Package": 30},
             "engines": engines, "clients": {"4294967254": client}}
    return json.dumps(whole, indent="\t").replace("NAME", name)


class IntelTest(ImportCase):
    def test_every_framing_gives_the_same(self):
        a, b = intel_object(4), intel_object(6)
        clean = self.assert_survives_saving(f"[\n\n{a},\n{b}]\n")
        for text in (f"{a}\n{b}\n", f"[\n{a}\n{b}", f"[{a}]\n[{b}]",
                     json.dumps(json.loads(f"[{a},{b}]"))):
            self.assertEqual(self.samples(self.write(text)), clean)
        gpu = device(clean[1], "gpu0")
        self.assertEqual((gpu["energy_j"], clean[1]["energy_j"], gpu["in_total"]), (5, 30, False))
        self.assertEqual(gpu["engine_busy_ratio"], {"render": 0.5, "video": 0.2})
        self.assertEqual(gpu["clients"], [{
            "pid": 42, "name": "game", "busy_ratio": 0.2, "busy_s": 0.2,
            "engine_busy_ratio": {"video": 0.2},
            "memory_resident_bytes": {"vram": 4096}}])

    def test_a_gpu_within_the_package_has_a_row_with_or_without_power(self):
        for gpu_w, energy in (4, "2.000 J"), (None, "-"):
            summary = run("report", self.write(intel_object(gpu_w))).stdout
            self.assertRegex(summary, rf"\ngpu0 +{energy} .* 50%")

    def test_a_name_with_quotes_and_braces_stays_whole(self):
        for name in 'a"b', '{"', "a\\", "}}":
            [line] = self.samples(self.write(intel_object(4, name)))
            self.assertEqual(device(line, "gpu0")["clients"][0]["name"], name)

    def test_a_cut_sample_is_named_and_what_follows_is_read(self):
        text = f"[\n{intel_object(4)[:150]}[\n\n{intel_object(6)},\n{intel_object(8)[:90]}"
        [line] = self.samples(self.write(text))
        self.assertEqual(device(line, "gpu0")["power_w"], 6)
        self.assert_complaint(self.result, "skipped 2 damaged lines", "line 2,")

    CSV = ("Freq MHz req,Freq MHz act,RC6 %,Power W gpu,RCS %,RCS se,RCS wa\n"
           "0.000000,0.000000,50.000000,111.000000,0.000000,0.000000,0.000000\n"
           "900.000000,850.500000,25.000000,7.250000,75.000000,0.000000,0.000000\n")

    def test_a_csv_gives_the_same_from_a_spreadsheet(self):
        [clean] = self.assert_survives_saving(self.CSV, "-i2s")
        self.assertEqual((clean["energy_j"], device(clean, "gpu0")["frequency_hz"]),
                         (14.5, {"gt0": 850.5e6}))
        short = self.CSV.replace(".000000", "").replace("0000,", ",")
        for saved in (short, "sep=;\n" + short.replace(",", ";").replace(".", ","),
                      short.replace(",", "\t"), re.sub(r"([^,\n]+)", r'"\1"', short),
                      short.replace("\n", ",,\n") + ",,,,\n", short.replace("\n", "\r"),
                      short.upper()):
            self.assertEqual(self.samples(self.write(saved), "-i2s"), [clean])
        self.assertEqual(len(self.samples(self.write(self.CSV * 2 + "900.0,85"), "-i2s")), 2)
        self.assert_complaint(self.result, "1 damaged line", "line 7")

    def test_a_column_that_the_user_added_is_named_and_is_no_engine(self):
        header, first, row = self.CSV.splitlines()
        [line] = self.samples(self.write(f"{header},CPU %\n{first},9\n{row},99\n"), "-i1s")
        self.assert_complaint(self.result, "left out", "'CPU %'")
        self.assertEqual(device(line, "gpu0")["busy_ratio"], 0.75)

    def test_a_csv_has_the_default_period_and_says_so_unless_one_is_given(self):
        path = self.write(self.CSV)
        [line] = self.samples(path)
        self.assert_complaint(self.result, "no times", "1 s is assumed", "-i")
        self.assertEqual((line["power_w"], line["energy_j"]), (7.25, 7.25))
        self.assertRegex(run("report", path).stdout, "(?s)gpu0.*1 s is assumed; -i")
        self.assertNotIn("losses", self.report(path, "-i1s"))

    def test_the_row_after_each_header_is_left_out(self):
        header, first, row = self.CSV.splitlines(keepends=True)
        for text in (header + first + row * 2, self.CSV * 2, header + first[:20] + "\n" + row * 2,
                     header + "MHz,MHz,%,W,%,%,%\n" + first + row * 2,
                     header + "n/a" + first[8:] + row * 2):
            report = self.report(self.write(text), "-i1s")
            self.assertEqual([report[key] for key in ("energy_j", "duration_s", "peak_power_w")],
                             [14.5, 2, 7.25], text)

    def test_a_first_sample_of_json_counts_for_its_own_time(self):
        first = intel_object(100).replace('"duration": 500', '"duration": 0.1')
        gpu = device(self.report(self.write(first + intel_object(4) * 4)), "gpu0")
        self.assertEqual(gpu["energy_j"], 8.01)
        self.assertLess(gpu["peak_power_w"], 4.2)

    def test_a_row_without_the_package_does_not_count_the_gpu_beside_it(self):
        text = "Freq MHz req,Freq MHz act,Power W gpu,Power W pkg\n" + "1,1,4,10\n" * 3 + "1,1,4,\n"
        report = self.report(self.write(text), "-i1s")
        self.assertEqual((report["energy_j"], device(report, "cpu0")["unmeasured_s"]), (20, 1))

    def test_the_clients_of_one_process_add_up_to_its_gpu_time(self):
        whole = json.loads(intel_object(4))
        whole["clients"]["7"] = {"name": "game", "pid": "42",
                                 "engine-classes": {"Render/3D": {"busy": "50"}}}
        [process] = self.report(self.write(json.dumps([whole] * 4)))["processes"]
        self.assertEqual(process["gpu_time_s"], 2 * (0.2 + 0.5))

    def test_two_files_are_shown_apart_and_a_copy_counts_once(self):
        paths = [self.write(self.CSV.replace("7.250000", watts), name)
                 for name, watts in zip("abc", "464")]
        exported = self.write(run("export", "-i2s", *paths).stdout)
        for inputs in paths, [exported]:
            runs = self.report("-i2s", *inputs)["runs"]
            self.assertEqual([each["energy_j"] for each in runs], [8, 12])
        self.assertIn(f"Run 2 of 2: '{paths[1]}'", run("report", *paths).stdout)


def macmon_line(second, **more):
    time = datetime.fromisoformat("2026-02-17T20:00:00+01:00") + timedelta(seconds=second)
    return json.dumps({"all_power": 3, "cpu_power": 2, "gpu_power": 1, "ane_power": 0,
                       "ram_power": 0.5, "sys_power": 0, "temp": {"cpu_temp_avg": 0},
                       "timestamp": time.isoformat(), **more}) + "\n"


class MacmonTest(ImportCase):
    def test_intervals_come_from_the_times_and_a_pause_is_a_gap(self):
        text = "".join(map(macmon_line, [1, 1.5, 2, 40, 40.5]))
        lines = self.assert_survives_saving(text)
        self.assertEqual([line["interval_s"] for line in lines], [0.5] * 5)
        self.assertEqual(lines[0]["time"], "2026-02-17T19:00:01.000000Z")
        self.assertNotIn("power_w", device(lines[0], "system"))
        self.assertNotIn("temperature_c", device(lines[0], "cpu0"))
        report = self.report(self.write(text))
        self.assertEqual(report["energy_j"], 3.5 * 2.5)
        self.assertEqual(report["devices"][0]["unmeasured_s"], 37.5)

    def test_a_sleeping_mac_is_not_billed_wherever_it_slept(self):
        night = range(30000, 30006)
        for seconds in ([0, *night], [*range(6), *night], [*range(6), 30000], [0, 9000, *night],
                        [0, 20, *night], [0, 1, 2, *range(900, 29000, 900), *night],
                        [0, 1, 100, 101, 200, 300, 301, 400, 500, 501]):
            with self.subTest(seconds):
                report = self.report(self.write("".join(map(macmon_line, seconds))))
                self.assertEqual((report["energy_j"], report["duration_s"]),
                                 (3.5 * len(seconds), seconds[-1] + 1))
                gpu = device(report, "gpu0")
                self.assertEqual((gpu["unmeasured_s"], gpu["mean_power_w"], gpu["peak_power_w"]),
                                 (seconds[-1] + 1 - len(seconds), 1, 1))
                self.assertIn("no samples", gpu["unmeasured_cause"])

    def test_two_lines_a_night_apart_tell_no_interval(self):
        path = self.write(macmon_line(0) + macmon_line(30000))
        self.assertNotIn("energy_j", self.report(path))
        self.assertEqual(self.report(path, "-i1s")["energy_j"], 7)

    def test_a_slow_or_uneven_pace_is_no_hole(self):
        for seconds, measured_s in (([0, 60, 120], 180), ([0, 1, 2.9, 3, 4, 5, 6], 7),
                                    ([*range(20), *range(29, 70, 10)], 70)):
            report = self.report(self.write("".join(map(macmon_line, seconds))))
            self.assertAlmostEqual(report["energy_j"], 3.5 * measured_s, 3, seconds)

    def test_lines_without_times_need_the_interval(self):
        path = self.write(macmon_line(0, timestamp=None) * 4)
        self.assertNotIn("energy_j", self.report(path))
        self.assertEqual(self.report(path, "-i250ms")["energy_j"], 3.5)


def qmassa_state(version, count):
    def series(value):
        return [value] * count

    old = version < "1.3"
    client = {"pid": 7, "comm": "game", "cmdline": "game -x", "cpu_usage": series(150),
              "eng_usage": {"rcs": series(40)}, "mem_info": series({"vram_rss": 5, "vram_used": 9}),
              **({"drm_minor": 128, "client_id": 3} if version < "1" else {"clients": [[128, 3]]})}
    rate = int(count > 1)
    stats = {"eng_usage": {"rcs": series(45 * rate)},
             "power": series({"gpu_cur_power": 70.0 * rate, "pkg_cur_power": 90.0 * rate}),
             "mem_info": series({"vram_total": 100, "vram_used": 10}),
             "freqs": series([{"act_freq": 900, "cur_freq": 950, "max_freq": 2000,
                               "throttle_reasons": {"pl1": True, "pl2": False, "status": True}}])}
    return {"timestamps": [1 + 1500 * i for i in range(count)], "devs_state": [{
        "pci_dev": "0000:03:00.0", "vdr_dev_rev" if version < "1.2" else "vdr_dev": "Arc",
        "dev_type": "Discrete" if old else {"Discrete": "NoVirt"}, "drv_name": "xe",
        "freq_limits": [{"name": "gt0"}], "dev_stats": stats, "clis_stats": [client]}]}


def qmassa_file(version):
    states, arguments = [qmassa_state(version, count) for count in (1, 2, 3)], {"ms_interval": 1500}
    if version < "1.1":
        return json.dumps({"version": version, "args": arguments, "states": states}, indent=2)
    return "".join(json.dumps(each) + "\n" for each in [version, arguments, *states])


class QmassaTest(ImportCase):
    def test_every_version_gives_the_same(self):
        clean = self.assert_survives_saving(qmassa_file("2.1"))
        self.assert_survives_saving(qmassa_file("0.7.0"))
        for version in "0.7.0", "1.0.1", "1.1.0", "1.2.1", "1.3", "2.0":
            self.assertEqual(self.samples(self.write(qmassa_file(version))), clean, version)
            joined = self.write(qmassa_file(version) * 2)
            self.assertEqual(self.report(joined)["energy_j"], 2 * 270, version)
        self.assertFalse({"busy_ratio", "power_w"} & set(device(clean[0])))
        last = device(clean[2])
        self.assertEqual((last["busy_ratio"], last["domain_power_w"], last["throttle"]),
                         (0.45, {"card": 90, "pkg": 70}, ["pl1"]))
        self.assertEqual([(each["client_id"], each["cpu_ratio"]) for each in last["clients"]],
                         [(3, 1.5)])

    def test_sorted_keys_put_the_version_after_a_long_list_of_states(self):
        whole = json.loads(qmassa_file("1.0.1"))
        whole["states"][0]["padding"] = "x" * 100_000
        self.assertEqual(self.report(self.write(json.dumps(whole, sort_keys=True)))["energy_j"],
                         270)

    def report_of_times(self, times_ms, left_out=(), form="Discrete"):
        states = [{**qmassa_state("2.1", i + 1), "timestamps": times_ms[:i + 1]}
                  for i in range(len(times_ms)) if i not in left_out]
        text = "".join(json.dumps(each) + "\n" for each in ["2.1", {"ms_interval": 1000}, *states])
        return self.report(self.write(text.replace("Discrete", form)))

    def test_the_time_before_the_first_state_is_unmeasured_once(self):
        cpu = device(self.report_of_times([700, 1700, 2700], form="Integrated"), "cpu0")
        self.assertEqual([cpu[key] for key in ("energy_j", "peak_power_w", "unmeasured_s")],
                         [180, 90, 0.7])

    def test_holes_and_lost_states_are_unmeasured(self):
        for times_ms, left_out, measured_s in (([500, 9500, 10500, 11500], (), 3),
                                               ([500, 1500, 2500, 62500], (), 3),
                                               ([500, 1500, 2500, 3500, 4500], (2, 3), 2),
                                               ([500, 2400, 4200, 6000], (), 5.5)):
            with self.subTest(times_ms):
                report = self.report_of_times(times_ms, left_out)
                [gpu], [process] = report["devices"], report["processes"]
                self.assertEqual((gpu["energy_j"], gpu["peak_power_w"], gpu["unmeasured_s"]),
                                 (90 * measured_s, 90, times_ms[-1] / 1000 - measured_s))
                self.assertAlmostEqual(process["gpu_time_s"], 0.4 * measured_s)

    def test_a_cut_file_gives_its_whole_states_and_a_newer_one_is_refused(self):
        for version in "0.7.0", "2.1":
            self.assertEqual(len(self.samples(self.write(qmassa_file(version)[:-300]))), 2)
            self.assert_complaint(self.result, "1 damaged line")
        self.assert_complaint(run("report", self.write(qmassa_file("3.0")), status=1), "qmassa 3.0")


class KokkosTest(ImportCase):
    START_NS = 1754510698 * 10**9

    def write_trace(self, name="trace", rank=None, **dialect):
        """200 W for 4 s, then 100 W for 4 s, in two kernels of one region."""
        folder = self.folder / name
        folder.mkdir(parents=True)

        def ns(seconds):
            return self.START_NS + round(seconds * 1e9)

        tables = {
            "events.csv": [("id", "parent_id", "name", "category", "start_ns", "end_ns"),
                           (3, 1, 'b,"\n', "PARALLEL_SCAN", ns(4), ns(8)),
                           (2, 1, "a", "PARALLEL_FOR", ns(0), ns(4)),
                           (1, 0, "solve", "USER_REGION", ns(0), ns(8))],
            "power_samples.csv": [("timestamp_ns", "domain", "device_id", "power_watts")] + [
                (ns(i / 50), "GPU", 0, 200 if i < 200 else 100) for i in range(401)]}
        for file, rows in tables.items():
            with (folder / file).open("w", newline="", encoding="utf-8-sig") as out:
                csv.writer(out, **dialect).writerows(rows)
        if rank is not None:
            (folder / "metadata.json").write_text(json.dumps({"hostname": "n", "mpi_rank": rank}))
        return folder

    def energies(self, *arguments):
        return {region["name"]: round(region["energy_j"], -1)
                for region in self.report(*arguments)["regions"] if region["kind"] != "outside"}

    def test_regions_get_their_energy_in_any_order_and_dialect(self):
        for folder in self.write_trace(), self.write_trace("other", delimiter=";"):
            self.assertEqual(self.energies(folder), {"solve": 1200, "a": 800, 'b,"\n': 400})
        events = parse_json(run("export", folder, "-ftrace").stdout)["traceEvents"]
        self.assertIn(("solve", 8e6), [(each["name"], each.get("dur")) for each in events])

    def test_a_domain_in_lower_case_and_a_device_with_a_point_are_read(self):
        folder = self.write_trace()
        power = folder / "power_samples.csv"
        power.write_text(power.read_text().replace("GPU,0,", "gpu,0.0,"))
        self.assertEqual(self.energies(folder)["a"], 800)

    def test_a_range_cuts_the_regions(self):
        self.assertEqual(self.energies(self.write_trace(), "--from=2s", "--to=5s"),
                         {"solve": 500, "a": 400, 'b,"\n': 100})

    def test_ranks_on_one_gpu_count_it_once(self):
        for rank in 0, 1:
            self.write_trace(f"job/rank_{rank}", rank)
        self.assertAlmostEqual(self.report(self.folder / "job")["energy_j"], 1200, delta=5)

    def test_what_cannot_be_used_is_named(self):
        folder = self.write_trace()
        events = folder / "events.csv"
        self.assert_complaint(run("report", events, status=1), "give its folder")
        text = events.read_text()
        events.write_text(text + "9,9,self,USER_REGION,5,x\n")
        self.assert_complaint(run("report", folder), "events.csv': line 6")
        events.write_text(text.replace(str(self.START_NS), "1.75451E+18"))
        self.assert_complaint(run("report", folder, status=1), "spreadsheet has rounded")
        events.write_text(re.sub(r"(\d)(,|$)", r"\1.0\2", text, flags=re.M))
        self.assertEqual(self.energies(folder)["a"], 800)
        events.write_text(text.replace("start_ns", "begin"))
        self.assert_complaint(run("report", folder, status=1), "no column 'start_ns'")


class RealFilesTest(ImportCase):
    def test_intel_gpu_tops_json(self):
        folder = captures("drm", "intel_gpu_top")
        paths = [*folder.glob("*brackets*"), *folder.glob("2020*"), *folder.glob("v1*/json*")]
        self.assertEqual(len(paths), 6)
        for path in paths:
            text, lines = path.read_text(), self.samples(path)
            self.assertEqual(self.result.stderr, "")
            for pattern, read in [
                    (r'"duration": ([\d.]+)', lambda line, gpu: line["interval_s"] * 1000),
                    (r'"actual": ([\d.]+)', lambda line, gpu: gpu["frequency_hz"]["gt0"] / 1e6),
                    (r'"Render/3D(?:/0)?": \{\s*"busy": ([\d.]+)',
                     lambda line, gpu: gpu["engine_busy_ratio"]["render"] * 100)]:
                for held, line in zip(re.findall(pattern, text), lines, strict=True):
                    self.assertAlmostEqual(read(line, device(line, "gpu0")), float(held), 1)

    def test_intel_gpu_tops_csv(self):
        paths = list(captures("drm", "intel_gpu_top").glob("*.csv"))
        self.assertEqual(len(paths), 3)
        for path in paths:
            _, *rows = csv.DictReader(path.read_text().splitlines())
            for row, line in zip(rows, self.samples(path, "-i1s"), strict=True):
                gpu = device(line, "gpu0")
                self.assertEqual(gpu["interrupts_per_s"], round(float(row["IRQ /s"])))
                self.assertEqual(len(gpu["engine_busy_ratio"]), 5)
                self.assertAlmostEqual(line.get("power_w", 0), float(row.get("Power W pkg", 0)), 2)

    def assert_figures(self, holder, **figures):
        """To the last digit that is given."""
        for key, text in figures.items():
            self.assertAlmostEqual(holder[key], float(text), msg=key,
                                   delta=0.51 / 10 ** len(text.partition(".")[2]))

    def test_users_csv_files_give_the_figures_that_were_worked_out_from_them(self):
        a, b = (self.report(captures("user-files", f"igt-c-meteorlake-{name}.csv"))
                for name in "ab")
        self.assert_figures(a, energy_j="1273.5", duration_s="51.0", mean_power_w="24.97",
                            peak_power_w="64.0")
        self.assertNotIn("energy_j", device(a, "gpu0"))
        self.assert_figures(b, energy_j="1076.6", duration_s="51.0", mean_power_w="21.11")
        self.assert_figures(device(b, "gpu0"), energy_j="91.07")
        lines = self.samples(captures("user-files", "igt-c-meteorlake-a.csv"))
        compute = [device(line, "gpu0")["engine_busy_ratio"]["compute"] for line in lines]
        self.assertAlmostEqual(sum(compute) / len(compute), 0.172, 3)

    def test_users_qmassa_files_give_the_figures_that_were_worked_out_from_them(self):
        a, b = self.report(*(captures("user-files", f"qmassa-1.0.1-{name}.json.gz")
                             for name in "ab"))["runs"]
        self.assert_figures(a, energy_j="1429.41", duration_s="51.261", peak_power_w="31.95")
        self.assert_figures(device(a, "cpu0"), unmeasured_s="0.438", mean_power_w="28.13",
                            peak_power_w="31.95")
        self.assert_figures(device(a, "0000:00:02.0"), energy_j="222.41")
        [process] = [each for each in a["processes"] if each["name"] == "gst-launch-1.0"]
        self.assert_figures(process, gpu_time_s="1.20")
        self.assert_figures(b, energy_j="730.41", duration_s="51.874")
        self.assert_figures(device(b, "cpu0"), unmeasured_s="0.022", peak_power_w="15.08")
        self.assert_figures(device(b, "0000:00:02.0"), energy_j="0.311")

    def test_what_is_refused_says_why(self):
        for path, cause in [("intel_gpu_top/igpu_l.txt", "rounded"),
                            ("intel_gpu_top/v1.27.1_mocked_counters/text.txt", "rounded"),
                            ("intel_gpu_top/list_L.txt", "no recording"),
                            ("qmassa/qmmd_arc_pro_b50.prom", "no recording")]:
            self.assert_complaint(run("report", captures("drm", path), status=1), cause)

    def test_qmassa(self):
        [line] = self.samples(captures("drm", "qmassa", "v2.0_xe_idle_reassembled.jsonl"))
        gpu = device(line, "0000:04:00.0")
        self.assertEqual((gpu["memory_used_bytes"]["vram"], gpu["frequency_max_hz"]["gt1"],
                          gpu["temperature_c"], gpu["fan_rpm"], gpu.get("power_w")),
                         (32772096, 1.5e9, {"pkg": 53, "vram": 52}, {"1": 1451}, None))

    def test_macmon(self):
        for name, tier_hz in ("pipe-v0.6.jsonl", 2061e6), ("pipe-v0.10-m6-trimmed.jsonl", 1284e6):
            path = captures("apple", name)
            held, [line] = json.loads(path.read_text()), self.samples(path)
            self.assertAlmostEqual(line["power_w"], held["all_power"] + held["ram_power"], 2)
            self.assertAlmostEqual(device(line, "system")["power_w"], held["sys_power"], 2)
            self.assertEqual(device(line, "cpu0")["frequency_hz"]["E"], tier_hz)

    def test_the_h100_trace_gives_the_published_energy(self):
        whole = self.report(captures("hpc", "h100_arborx_fdbscan"))["regions"][0]
        self.assertEqual(whole["name"], "DBSCANCalculation")
        self.assertAlmostEqual(whole["energy_j"], 771.8, delta=min(whole["uncertainty_j"], 20))
