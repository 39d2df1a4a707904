/* Draws each figure with dygraphs once it nears the window or is printed, and zooms those of a run together. */
/* global Dygraph */
"use strict";

const MARK_PIXELS = 6;
const graphs = [];
const runs = new Map(); /* by graph */
const zooms = new Map(); /* by run, which is a section, or null on a page of one run */

const waiting = new Set(document.querySelectorAll("figure"));

/* A finger scrolls the page. */
const MOUSE_ONLY = Object.fromEntries(
  Object.entries(Dygraph.defaultInteractionModel).filter(([event]) => !event.startsWith("touch")));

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

/* The whole recording decides the format, so that an axis has only one. */
function formatTime(chart, seconds, decimals) {
  if (chart.to_s < 120) return `${seconds.toFixed(decimals)} s`;
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = rounded % 60;
  return `${Math.floor(rounded / 3600)}:${minutes}:${rest < 10 ? "0" : ""}${rest.toFixed(decimals)}`;
}

function chooseTimeTicks(chart, from, to, pixels) {
  const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120,
    300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const least = (to - from) / Math.max(pixels / 70, 1);
  const step = steps.find((each) => each >= least) || Math.ceil(least / 86400) * 86400;
  const decimals = Math.max(-Math.floor(Math.log10(step)), 0);
  const ticks = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) {
    ticks.push({ v: i * step, label: formatTime(chart, i * step, decimals) });
  }
  return ticks;
}

/* Names are set as text, never as markup. Gives a function that shows the values of a row. */
function makeLegend(element, chart) {
  const addEntry = ({ name, colour, dashed }, pixels) => {
    const entry = element.appendChild(document.createElement("span"));
    const swatch = entry.appendChild(document.createElement("i"));
    swatch.style.borderTop = `${pixels}px ${dashed ? "dashed" : "solid"} ${colour}`;
    return entry.appendChild(document.createTextNode(name));
  };
  const labels = chart.lines.map((line) => addEntry(line, chart.stacked ? 12 : 3));
  if (chart.marks) addEntry(chart.marks, MARK_PIXELS);
  const time = element.appendChild(document.createElement("span"));
  return (row) => {
    time.textContent = row ? `at ${formatTime(chart, row[0], 3)}` : "";
    chart.lines.forEach((line, i) => {
      const value = row && Number.isFinite(row[i + 1]) && row[i + 1] - (chart.stacked && i ? row[i] : 0);
      labels[i].data = Number.isFinite(value) ? `${line.name} ${Number(value.toFixed(6))} ${chart.unit}` : line.name;
    });
  };
}

function zoomAll(run, zoom) {
  zooms.set(run, zoom);
  for (const graph of graphs.filter((each) => runs.get(each) === run)) {
    graph.updateOptions({ dateWindow: zoom });
  }
}

/* A stacked line is the top of its band, so the lower bands are drawn over it. */
function drawBands(context, area, graph, chart, rows) {
  for (let column = chart.lines.length; column > 0; column--) {
    context.beginPath();
    rows.slice(1).forEach((next, i) => {
      if (!Number.isFinite(rows[i][column] + next[column])) return;
      const [x, y] = graph.toDomCoords(rows[i][0], rows[i][column]);
      context.rect(x, y, graph.toDomXCoord(next[0]) - x, area.y + area.h - y);
    });
    context.fillStyle = chart.lines[column - 1].colour;
    context.fill();
  }
}

function drawMarks(context, area, graph, { times_s, colour }) {
  context.fillStyle = colour;
  for (const [from, to] of times_s.map((pair) => pair.map((time) => graph.toDomXCoord(time)))) {
    context.fillRect(from, area.y, Math.max(to - from, 1), MARK_PIXELS);
  }
}

function draw(figure) {
  if (!waiting.delete(figure)) return;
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
    drawGapEdgePoints: !chart.stacked,
    pointSize: 1.5,
    strokeWidth: chart.stacked ? 0 : 1.5,
    pixelRatio: Math.max(window.devicePixelRatio, 2),
    rightGap: 30,
    interactionModel: MOUSE_ONLY,
    legend: "never",
    gridLineColor: "#0003",
    axisLabelFontSize: 12,
    axes: { x: { ticker: (...range) => chooseTimeTicks(chart, ...range) } },
    underlayCallback(context, area, drawn) {
      if (chart.stacked) drawBands(context, area, drawn, chart, rows);
      if (chart.marks) drawMarks(context, area, drawn, chart.marks);
    },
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
    draw(entry.target);
  }
}, { rootMargin: "600px" });
waiting.forEach((figure) => observer.observe(figure));

/* The observer comes after the first paint, which is all that a screenshot or a preview shows. */
[...waiting].filter((figure) => figure.getBoundingClientRect().top < window.innerHeight).forEach(draw);

/* No script runs once the paper's layout is made, so the page takes that width beforehand. */
function fitToPaper(isPrinting) {
  document.body.classList.toggle("paper", isPrinting);
  window.dispatchEvent(new Event("resize"));
  if (isPrinting) waiting.forEach(draw);
}
window.addEventListener("beforeprint", () => fitToPaper(true));
window.addEventListener("afterprint", () => fitToPaper(false));
