"""The HTML report in headless Chromium."""

import base64
import json
import os
import re
import shutil
import subprocess

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import FIXTURES, TestCase, parse_json, parse_lines, run, wait_for
from support_view import sample

NAME = "</script><img src=x onerror=\"document.title='run'\">&amp;"
X_LABEL = "dygraph-axis-label-x"
CAPTION_UNIT = r'xMin="(\d+)[^>]*yMax="(\d+)[^>]*>\((?:W|kJ|J|%|GiB|MHz|°C|rpm)\)<'
QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1200,900"]


class PageTest(TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for argument in QUIET + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(argument)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        cls.addClassCleanup(cls.browser.quit)

    def open_page(self, recording, *arguments):
        page = self.folder / "page.html"
        run("report", recording, "--html", page, *arguments)
        self.browser.get(page.as_uri())

    def show(self, chart):
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
        wait_for(lambda: chart.find_elements(By.TAG_NAME, "canvas"), "the chart")

    def ranges(self):
        return self.browser.execute_script("return graphs.map((graph) => graph.xAxisRange())")

    def assert_quiet(self):
        self.assertEqual(self.browser.get_log("browser"), [])
        events = [json.loads(entry["message"])["message"]
                  for entry in self.browser.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"] == self.browser.current_url]
        self.assertEqual([url for url in urls if not url.startswith("data:")],
                         [self.browser.current_url])

    def test_charts_zoom_together_and_names_stay_text(self):
        samples = [sample(second) for second in range(1, 201) if not 50 < second <= 60]
        for each in samples:
            card = each["devices"][0]
            card.update(name=NAME, temperature_c={NAME: 50})
            card["clients"][0]["name"] = NAME
        path = self.folder / "day.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in samples))
        self.open_page(path)
        total, first, *others = self.browser.find_elements(By.CLASS_NAME, "chart")
        self.show(total)
        self.show(first)
        self.assertEqual(self.ranges()[0], [0, 200])
        self.assertEqual([label.text for label in total.find_elements(By.CLASS_NAME, X_LABEL)][:4],
                         ["0:00:00", "0:00:15", "0:00:30", "0:00:45"])
        self.assertTrue(self.browser.execute_script(
            "return graphs[1].getValue(0, 1) === 101 && Number.isNaN(graphs[1].getValue(50, 1))"))

        actions = webdriver.ActionChains(self.browser).move_to_element(first)
        actions.click_and_hold().move_by_offset(100, 0).release().perform()
        zoomed = wait_for(lambda: self.ranges()[0][0] > 50 and self.ranges()[0], "the zoom")
        self.assertLess(zoomed[1], 170)
        for chart in others:
            self.show(chart)
        self.assertEqual(self.ranges(), [zoomed] * (2 + len(others)))
        webdriver.ActionChains(self.browser).double_click(others[-1]).perform()
        wait_for(lambda: self.ranges() == [[0, 200]] * (2 + len(others)), "the whole range")

        self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])
        self.assertGreater(self.browser.find_element(By.TAG_NAME, "main").text.count(NAME[:30]), 3)
        self.assert_quiet()

    def record(self):
        path = self.folder / "day.jsonl"
        path.write_text("".join(json.dumps(sample(second)) + "\n" for second in range(1, 101)))
        return path

    def test_every_chart_is_printed_though_none_was_scrolled_to(self):
        """Axes and grids are grey, so a colour under a caption is a line or a band."""
        self.open_page(self.record())
        count = len(self.browser.find_elements(By.TAG_NAME, "figure"))
        self.assertLess(len(self.ranges()), count)
        pdf = base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", {})["data"])
        words = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, check=True,
                               capture_output=True).stdout.decode()
        drawn = []
        for number, page in enumerate(words.split("<page ")[1:], 1):
            picture = subprocess.run(["pdftoppm", "-r", "72", "-f", str(number), "-l", str(number)],
                                     input=pdf, check=True, capture_output=True).stdout
            _, size, _, pixels = picture.split(b"\n", 3)
            width = int(size.split()[0])
            for x, y in re.findall(CAPTION_UNIT, page):
                places = (3 * (width * (int(y) + row) + int(x) + 40) for row in range(2, 110))
                drawn.append(any(max(pixels[at:at + 3]) - min(pixels[at:at + 3]) > 40
                                 for at in places))
        self.assertEqual(drawn, [True] * count)
        self.assertEqual(self.browser.find_elements(By.CLASS_NAME, "paper"), [])
        self.assert_quiet()

    def test_nothing_is_wider_than_a_phone(self):
        self.open_page(self.record(), FIXTURES / "regions-format-1.jsonl")
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.browser.refresh()
        self.show(self.browser.find_element(By.CLASS_NAME, "chart"))
        self.assertEqual(self.browser.execute_script(
            "return [...document.querySelectorAll('html, table, canvas, .frames, svg')].filter("
            "(each) => each.getBoundingClientRect().right > 390 || each.scrollWidth > 390)"), [])
        self.assertIn("solve / spmv", self.browser.find_element(By.TAG_NAME, "main").text)
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_the_first_chart_waits_for_no_observer(self):
        command = self.browser.execute_cdp_cmd
        script = command("Page.addScriptToEvaluateOnNewDocument",
                         {"source": "IntersectionObserver.prototype.observe = () => {}"})
        self.addCleanup(command, "Page.removeScriptToEvaluateOnNewDocument", script)
        self.open_page(self.record())
        self.assertEqual(self.ranges(), [[0, 100]])
        self.assert_quiet()

    def test_zooming_one_run_leaves_the_others_alone(self):
        path = self.folder / "two.jsonl"
        path.write_text("".join((FIXTURES / f"{name}-format-1.jsonl").read_text()
                                for name in ("run", "regions")))
        self.open_page(path)
        first, _ = self.browser.find_elements(By.TAG_NAME, "section")
        # All are drawn, so that none is added while their ranges are compared.
        for chart in reversed(self.browser.find_elements(By.CLASS_NAME, "chart")):
            self.show(chart)
        before = self.ranges()
        actions = webdriver.ActionChains(self.browser).move_to_element(chart)
        actions.click_and_hold().move_by_offset(100, 0).release().perform()
        wait_for(lambda: self.ranges() != before, "the zoom")
        self.assertEqual([now != then for now, then in zip(self.ranges(), before)],
                         self.browser.execute_script(
                             "return graphs.map((graph) => arguments[0].contains(graph.graphDiv))",
                             first))
        self.assert_quiet()

    def test_a_run_has_its_regions_and_the_licence_of_dygraphs(self):
        self.open_page(FIXTURES / "regions-format-1.jsonl")
        self.show(self.browser.find_element(By.CLASS_NAME, "chart"))
        self.assertIn("solve / spmv", self.browser.find_element(By.TAG_NAME, "main").text)
        self.assertIn("Permission is hereby granted", self.browser.page_source)
        self.assert_quiet()

    def boxes(self):
        """Each box's share of the graph's width, by its name."""
        return dict(self.browser.execute_script(
            "return [...document.querySelectorAll('.frames button')].map((box) => [box.ariaLabel, "
            "box.getBoundingClientRect().width / box.parentNode.clientWidth])"))

    def click(self, name):
        self.browser.find_element(By.CSS_SELECTOR, f".frames [aria-label='{name}']").click()

    def search(self, text):
        field = self.browser.find_element(By.CSS_SELECTOR, ".flame input")
        field.clear()
        field.send_keys(text)
        return self.browser.find_element(By.TAG_NAME, "output").text

    def test_the_flame_graph_is_as_wide_as_the_joules_and_zooms(self):
        path = FIXTURES / "regions-format-1.jsonl"
        result = parse_json(run("report", path, "--json", "-").stdout)
        joules = {row["name"]: row["energy_j"] for row in result["regions"]}
        self.open_page(path)
        whole = self.boxes()
        for name in "solve", "spmv":
            self.assertAlmostEqual(whole[name], joules[name] / result["energy_j"], 3)
        self.click("spmv")
        self.assertEqual(self.boxes(), {"All": 1, "solve": 1, "spmv": 1})
        self.assertIn(f"{joules['spmv']:.4g} J",
                      self.browser.find_element(By.CLASS_NAME, "details").text)
        self.click("All")
        self.assertEqual(self.boxes(), whole)
        # Both have a "v", and the outer one holds the other's joules.
        self.assertIn(f"{joules['spmv']:.4g} J", self.search("SPM"))
        self.assertIn(f"found: {joules['solve']:.4g} J", self.search("v"))
        self.assert_quiet()

    def test_a_flame_graph_of_30000_times_draws_few_boxes_and_finds_any(self):
        start = parse_lines((FIXTURES / "regions-format-1.jsonl").read_text())[0]
        names = [NAME, *(f"kernel {number}" for number in range(2, 30001))]
        paths = [{"id": number, "parent": min(number - 1, 1), "name": name, "kind": "region"}
                 for number, name in enumerate(names, 1)]
        spans = [value for number in range(2, 30001) for value in (number, number * 1000, 1000, 1)]
        marks = {"format": 1, "type": "regions", "origin_s": 0, "paths": paths, "spans": spans}
        unmeasured = {**sample(1), "devices": []}
        path = self.folder / "many.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in (start, marks, unmeasured)))
        self.open_page(path)
        self.assertIn("widths are time", self.browser.find_element(By.CLASS_NAME, "flame").text)
        self.assertEqual(self.boxes(), {"All": 1, NAME: 1, "29,999 smaller": 1})
        self.click("29,999 smaller")
        self.assertEqual(len(self.boxes()), 102)
        self.assertIn("1 found: 1 µs", self.search("kernel 23456" + Keys.ENTER))
        self.assertEqual(self.boxes(), {"All": 1, NAME: 1, "kernel 23456": 1})
        self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])
        self.assert_quiet()
