/* Draws each flame graph. Only the boxes that can be seen become elements, and names stay text. */
"use strict";

const ROW_PIXELS = 22;
const LEAST_PIXELS = 3;
const MOST_BOXES_IN_ZOOM = 100;
const NO_REGION = ["outside"];
const HUES = [205, 35, 150, 275, 180, 10, 75, 240];
const PREFIXES = { "-3": "n", "-2": "µ", "-1": "m", 0: "", 1: "k", 2: "M", 3: "G" };
const LARGE_UNITS = { J: [3.6e5, 3.6e6, "kWh"], s: [3600, 3600, "h"] };

function formatAmount(amount, unit, digits = 4) {
  const [least, size, large] = LARGE_UNITS[unit];
  if (amount >= least) return `${Number((amount / size).toPrecision(digits))} ${large}`;
  const step = amount ? Math.floor(Math.log10(Math.abs(amount)) / 3) : 0;
  const kept = Math.min(Math.max(step, -3), unit === "s" ? 0 : 3);
  return `${Number((amount / 1000 ** kept).toPrecision(digits))} ${PREFIXES[kept]}${unit}`;
}

/* The rows come in the order of the tree, the largest child first. */
function makeNodes({ rows, texts }) {
  const nodes = [{ depth: 0, name: "All", children: [], from: 0 }];
  const path = [nodes[0]];
  for (const [depth, name, label, kind, method, calls, seconds, joules, uncertainty] of rows) {
    const node = { depth, name: texts[name], label: texts[label], kind: texts[kind], method: texts[method],
      calls, seconds, joules, uncertainty, parent: path[depth - 1], children: [] };
    node.parent.children.push(node);
    path[depth] = node;
    nodes.push(node);
  }
  return nodes;
}

/* Gives each node `from` and `size`, in joules or seconds. */
function layOut(nodes, measure) {
  for (const node of [...nodes].reverse()) {
    node.size = Math.max(node[measure] || 0, node.children.reduce((sum, child) => sum + child.size, 0));
  }
  for (const node of nodes) {
    let from = node.from;
    for (const child of node.children) {
      child.from = from;
      from += child.size;
    }
  }
}

function describeSize(flame, size, uncertainty = null) {
  const doubt = uncertainty === null ? "" : ` ± ${formatAmount(uncertainty, "J", 2)}`;
  return `${formatAmount(size, flame.unit)}${doubt}, ${(100 * size / flame.nodes[0].size).toFixed(1)}% of all`;
}

function describe(flame, node) {
  if (!node.parent) return describeSize(flame, node.size);
  const hasEnergy = flame.unit === "J";
  const parts = [describeSize(flame, node.size, hasEnergy ? node.uncertainty : null)];
  if (hasEnergy) parts.push(node.method, node.seconds !== null && formatAmount(node.seconds, "s"));
  if (node.calls !== null) parts.push(`${node.calls.toLocaleString("en")} call${node.calls === 1 ? "" : "s"}`);
  return [...parts, node.kind].filter(Boolean).join("; ");
}

function colourOf(flame, kind, isPale) {
  if (!flame.kinds.includes(kind)) return "#e4e4e4";
  return `hsl(${HUES[flame.kinds.indexOf(kind) % HUES.length]} 65% ${isPale ? 87 : 74}%)`;
}

/* One box for siblings that are too narrow to draw. A zoom shows as many of them as can be read. */
function poolOf(nodes) {
  const [first, last] = [nodes[0], nodes[nodes.length - 1]];
  const size = last.from + last.size - first.from;
  return { depth: first.depth, name: `${nodes.length.toLocaleString("en")} smaller`, from: first.from, size,
    zoomSize: Math.min(size, MOST_BOXES_IN_ZOOM * first.size),
    isFound: nodes.some((node) => node.holdsFound), children: [] };
}

function addBox(flame, node, boxes) {
  const { from, to, pixels } = flame.view;
  const [left, right] = [Math.max(node.from, from), Math.min(node.from + node.size, to)];
  const box = document.createElement("button");
  box.textContent = (right - left) * pixels > 20 ? node.label || node.name : "";
  box.className = node.isFound ? "found" : "";
  box.ariaLabel = node.name;
  box.style.cssText = `left: ${100 * (left - from) / (to - from)}%; top: ${node.depth * ROW_PIXELS}px;
    width: ${100 * (right - left) / (to - from)}%;
    --colour: ${colourOf(flame, node.kind, node.method === "apportioned")}`;
  box.node = node;
  boxes.push(box);
  /* Neighbours touch the view's edges, give or take rounding. */
  const seen = node.children.filter((child) => child.size > 0
    && child.from + child.size * 0.999 > from && child.from + child.size * 0.001 < to);
  const narrow = seen.filter((child) => child.size * pixels < LEAST_PIXELS);
  seen.filter((child) => child.size * pixels >= LEAST_PIXELS).forEach((child) => addBox(flame, child, boxes));
  if (narrow.length) addBox(flame, poolOf(narrow), boxes);
}

function draw(flame) {
  const { from, size, zoomSize = size } = flame.focus;
  const boxes = [];
  flame.view = { from, to: from + zoomSize, pixels: flame.frames.clientWidth / zoomSize };
  addBox(flame, flame.nodes[0], boxes);
  const depth = boxes.reduce((most, box) => Math.max(most, box.node.depth), 0);
  flame.frames.style.height = `${(depth + 1) * ROW_PIXELS}px`;
  flame.frames.replaceChildren(...boxes);
  return boxes;
}

function showDetails(flame, node) {
  const name = document.createElement("b");
  name.textContent = node.name;
  flame.details.replaceChildren(describe(flame, node), document.createElement("br"), name);
}

function zoom(flame, node) {
  flame.focus = node;
  showDetails(flame, node);
  return draw(flame).find((box) => box.node === node);
}

/* What lies within a match is not added again. */
function search(flame, text) {
  const wanted = text.toLowerCase();
  const answers = new Map(flame.texts.map((name) => [name, wanted && name.toLowerCase().includes(wanted)]));
  for (const node of flame.nodes.slice(1)) {
    node.isFound = node.holdsFound = node.size > 0 && answers.get(node.name);
    node.isInFound = node.parent.isFound || node.parent.isInFound;
  }
  for (const node of flame.nodes.slice(1).reverse()) {
    if (node.holdsFound) node.parent.holdsFound = true;
  }
  flame.found = flame.nodes.filter((node) => node.isFound).sort((a, b) => b.size - a.size);
  const size = flame.found.reduce((sum, node) => sum + (node.isInFound ? 0 : node.size), 0);
  draw(flame);
  if (!flame.found.length) return wanted && "No name has that.";
  return `${flame.found.length.toLocaleString("en")} found: ${describeSize(flame, size)}. Enter shows each in turn.`;
}

function addLegend(flame, element) {
  for (const kind of flame.kinds) {
    const entry = element.appendChild(document.createElement("span"));
    entry.appendChild(document.createElement("i")).style.borderColor = colourOf(flame, kind, false);
    entry.append(kind);
  }
  if (flame.nodes.some((node) => node.method === "apportioned")) element.append("A pale box is apportioned.");
}

function listen(flame, input, output) {
  const withNode = (act) => (event) => event.target.node && act(flame, event.target.node);
  flame.frames.onclick = withNode((_, node) => {
    const box = zoom(flame, node);
    if (box) box.focus({ preventScroll: true });
  });
  flame.frames.onmouseover = withNode(showDetails);
  flame.frames.addEventListener("focusin", withNode(showDetails));
  flame.frames.onmouseleave = () => showDetails(flame, flame.focus);
  input.oninput = () => { output.textContent = search(flame, input.value); };
  input.onkeydown = ({ key }) => {
    if (key !== "Enter" || !flame.found.length) return;
    zoom(flame, flame.found[(flame.found.indexOf(flame.focus) + 1) % flame.found.length]);
  };
  window.addEventListener("resize", () => draw(flame));
}

function show(element) {
  const part = (selector) => element.querySelector(selector);
  const data = JSON.parse(part("script").textContent);
  const nodes = makeNodes(data);
  const hasEnergy = nodes.some((node) => !NO_REGION.includes(node.kind) && node.joules > 0);
  layOut(nodes, hasEnergy ? "joules" : "seconds");
  if (!nodes[0].size) return;
  const kinds = [...new Set(nodes.map((node) => node.kind))].filter((kind) => kind && !NO_REGION.includes(kind));
  const flame = { nodes, kinds, texts: data.texts, unit: hasEnergy ? "J" : "s", found: [],
    frames: part(".frames"), details: part(".details") };
  part("h3").textContent = `Flame graph: widths are ${hasEnergy ? "joules" : "time"}`;
  element.hidden = false;
  addLegend(flame, part(".legend"));
  listen(flame, part("input"), part("output"));
  zoom(flame, nodes[0]);
}

document.querySelectorAll(".flame").forEach(show);
