/* Draws each figure with dygraphs once it nears the window, and zooms those of a run together. */
/* global Dygraph */
"use strict";

const graphs = [];
const runs = new Map(); /* by graph */
const zooms = new Map(); /* by run, which is a section, or null on a page of one run */

/* A row for each time that any line has. null is no point there, and NaN a gap. */
function makeRows(chart) {
  const rows = new Map();
  const put = (ticks, column, value) => {
    if (!rows.has(ticks)) rows.set(ticks, [ticks * chart.tick_s, ...chart.lines.map(() => null)]);
    rows.get(ticks)[column + 1] = value;
  };
  chart.lines.forEach(({ points }, column) => {
    for (let i = 0, ticks = 0; i < points.length; i += 2) {
      if (points[i] === null && i++) put(ticks + 0.5, column, NaN);
      ticks += points[i];
      put(ticks, column, points[i + 1]);
    }
  });
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

function formatTime(seconds, decimals) {
  if (seconds < 120) return `${Number(seconds.toFixed(decimals))} s`;
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = Number((rounded % 60).toFixed(decimals));
  return `${Math.floor(rounded / 3600)}:${minutes}:${rest < 10 ? "0" : ""}${rest}`;
}

function chooseTimeTicks(from, to, pixels) {
  const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120,
    300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const least = (to - from) / Math.max(pixels / 70, 1);
  const step = steps.find((each) => each >= least) || Math.ceil(least / 86400) * 86400;
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) {
    ticks.push({ v: i * step, label: formatTime(i * step, 3) });
  }
  return ticks;
}

/* Names are set as text, never as markup. Gives a function that shows the values of a row. */
function makeLegend(element, chart) {
  const labels = chart.lines.map((line) => {
    const entry = element.appendChild(document.createElement("span"));
    const swatch = entry.appendChild(document.createElement("i"));
    swatch.style.borderTop = `3px ${line.dashed ? "dashed" : "solid"} ${line.colour}`;
    return entry.appendChild(document.createTextNode(line.name));
  });
  const time = element.appendChild(document.createElement("span"));
  return (row) => {
    time.textContent = row ? `at ${formatTime(row[0], 3)}` : "";
    chart.lines.forEach((line, i) => {
      const isKnown = row && Number.isFinite(row[i + 1]);
      labels[i].data = isKnown ? `${line.name} ${row[i + 1]} ${chart.unit}` : line.name;
    });
  };
}

function zoomAll(run, zoom) {
  zooms.set(run, zoom);
  for (const graph of graphs.filter((each) => runs.get(each) === run)) {
    graph.updateOptions({ dateWindow: zoom });
  }
}

function draw(figure) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const rows = makeRows(chart);
  const showRow = makeLegend(figure.querySelector(".legend"), chart);
  const series = {};
  chart.lines.forEach((line, i) => {
    series[i] = { color: line.colour, strokePattern: line.dashed ? [5, 5] : null };
  });
  const whole = [chart.from_s, chart.to_s];
  const run = figure.closest("section");
  const graph = new Dygraph(figure.querySelector(".chart"), rows, {
    labels: ["time", ...Object.keys(series)],
    series,
    dateWindow: zooms.get(run) || whole,
    valueRange: chart.unit === "%" ? [0, 105] : null,
    includeZero: true,
    connectSeparatedPoints: true,
    drawGapEdgePoints: true,
    pointSize: 1.5,
    strokeWidth: 1.5,
    legend: "never",
    gridLineColor: "#e4e4e4",
    axisLabelFontSize: 12,
    axes: { x: { ticker: chooseTimeTicks } },
    highlightCallback: (event, x, points, row) => showRow(rows[row]),
    unhighlightCallback: () => showRow(null),
    zoomCallback(from, to) {
      const [first, last] = this.xAxisExtremes();
      zoomAll(run, from <= first && to >= last ? whole : [from, to]);
    },
  });
  graphs.push(graph);
  runs.set(graph, run);
}

const observer = new IntersectionObserver((entries) => {
  for (const entry of entries.filter((each) => each.isIntersecting)) {
    observer.unobserve(entry.target);
    draw(entry.target);
  }
}, { rootMargin: "600px" });
document.querySelectorAll("figure").forEach((figure) => observer.observe(figure));
