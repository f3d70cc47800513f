"use strict";
// The report holds the user's text, so it only ever reaches the page as text nodes.
const report = JSON.parse(document.getElementById("report").textContent);
const countsAt = new Map(report.lines.map((line) => [line.line, line]));
const sourceLines = report.source.replace(/\n$/, "").split("\n");

const WIDTH = 520; // of a picture: 32 cells and a margin
const CELL = 16;
const MARGIN = 4;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const plural = (count, noun, ending = "s") => `${number(count)} ${noun}${count === 1 ? "" : ending}`;
const threadName = (id) => `thread (${id.thread}) of block (${id.block})`;
const extents = (size) => size.join("x").replace(/(x1)+$/, "");
const distinct = (values) => [...new Set(values)].sort((a, b) => a - b);

function findingBox(finding) {
  const title = html("b", {}, `${finding.severity}: ${finding.message}`);
  const more = finding.more_lines ? `; more lines race on ${finding.array}: ${finding.more_lines.join(", ")}` : "";
  return html("div", { class: `finding ${finding.severity}` }, title, html("p", {}, finding.detail + more), html("p", {}, finding.advice));
}

// The 32 lanes along the top, each joined to the point that `reach` gives for its offset.
function lanes(request, reach) {
  return request.offsets.map((offset, lane) => {
    const x = MARGIN + (lane + 0.5) * CELL;
    const group = svg("g", { class: offset < 0 ? "idle" : "" },
      svg("title", {}, `lane ${lane}: ${offset < 0 ? "idle" : request.elements[lane]}`),
      svg("rect", { class: "box", x: x - CELL / 2 + 1, y: 1, width: CELL - 2, height: CELL, rx: 2 }),
      svg("text", { x, y: 12 }, `${lane}`));
    if (offset >= 0) group.append(svg("line", { x1: x, y1: CELL + 1, x2: reach(offset), y2: 80 }));
    return group;
  });
}

// The sectors that were touched lie in address order, with a gap wherever some are skipped.
function sectorPicture(request) {
  const offsets = distinct(request.offsets.filter((offset) => offset >= 0));
  const sectors = distinct(offsets.map((offset) => Math.floor(offset / 32)));
  const places = new Map();
  let end = 0;
  sectors.forEach((sector, index) => {
    if (index > 0 && sector !== sectors[index - 1] + 1) end += 0.3;
    places.set(sector, end++);
  });
  const width = (WIDTH - 2 * MARGIN) / Math.max(end, 4);
  const xOf = (offset) => MARGIN + (places.get(Math.floor(offset / 32)) + (offset % 32) / 32) * width;
  const span = (request.bytes / 32) * width;
  const labelled = (sector, index) => width > 40 || index % 4 === 1;
  return svg("svg", { viewBox: `0 0 ${WIDTH} 122`, role: "img", "aria-label": "lanes and sectors" },
    ...sectors.map((sector) => svg("rect", { class: "box", x: xOf(sector * 32), y: 80, width, height: 26 })),
    ...offsets.map((offset) => svg("rect", { class: "used", x: xOf(offset) + 0.3, y: 82, width: Math.max(span - 0.6, 0.6), height: 22 })),
    ...sectors.filter(labelled).map((sector) => svg("text", { x: xOf(sector * 32) + width / 2, y: 118 }, `${sector}`)),
    ...lanes(request, (offset) => xOf(offset) + span / 2));
}

// Each bank is a column, with one cell for each different word that it must serve.
function bankPicture(request) {
  const banks = Array.from({ length: 32 }, () => []);
  for (const offset of distinct(request.offsets.filter((offset) => offset >= 0))) {
    for (let word = Math.floor(offset / 4); word * 4 < offset + request.bytes; ++word) {
      if (!banks[word % 32].includes(word)) banks[word % 32].push(word);
    }
  }
  const deepest = Math.max(...banks.map((words) => words.length));
  const step = Math.min(CELL, 128 / deepest);
  const xOf = (bank) => MARGIN + bank * CELL;
  const column = (words, bank) => [
    svg("rect", { class: "box", x: xOf(bank) + 1, y: 80, width: CELL - 2, height: CELL }),
    svg("text", { x: xOf(bank) + CELL / 2, y: 91 }, `${bank}`),
    ...words.map((word, pass) =>
      svg("rect", { class: pass < request.least_cost ? "used" : "extra", x: xOf(bank) + 1, y: 99 + pass * step, width: CELL - 2, height: step - 1 })),
  ];
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${101 + deepest * step}`, role: "img", "aria-label": "lanes and banks" },
    ...banks.flatMap(column),
    ...lanes(request, (offset) => xOf(Math.floor(offset / 4) % 32) + CELL / 2));
}

function requestFigure(request) {
  const shared = request.space === "shared";
  const cost = shared ? plural(request.cost, "pass", "es") : plural(request.cost, "sector");
  const verdict = request.cost > request.least_cost ? `where ${request.least_cost} would do` : "the fewest possible";
  const legend = shared
    ? "Below are the 32 banks, with a cell for each word to serve. Red cells wait for a later pass."
    : "Below are the 32-byte sectors that move. The bytes asked for are filled in.";
  return html("section", {},
    html("h3", {}, `${request.access} of ${request.array}: ${cost}, ${verdict}`),
    html("p", { class: "faint" }, `The costliest request, by the warp that starts at ${threadName(request.first_thread)}. ${legend}`),
    shared ? bankPicture(request) : sectorPicture(request));
}

function countList(counts) {
  const list = html("dl", {});
  const add = (name, shown, text) => shown > 0 && list.append(html("dt", {}, name), html("dd", {}, text));
  for (const [key, noun] of [["load", "reads"], ["store", "writes"]]) {
    const [requests, sectors, fewest] = ["requests", "sectors", "fewest_sectors"].map((name) => counts[`global_${key}_${name}`]);
    add(`global ${noun}`, requests, `${plural(requests, "request")}, ${plural(sectors, "sector")}, ${number(fewest)} at best`);
    const shared = counts[`shared_${key}_requests`];
    add(`shared ${noun}`, shared, `${plural(shared, "request")}, ${plural(counts[`shared_${key}_conflicts`], "bank conflict")}`);
  }
  add("atomics", counts.atomic_requests, `${plural(counts.atomic_requests, "request")}, ${plural(counts.atomic_collisions, "lane")} queued`);
  add("branches", counts.branches, `${number(counts.branches)}, of which ${number(counts.divergent_branches)} diverged`);
  add("instructions", counts.instructions, `${number(counts.instructions)}, with ${averageLanes(counts)} of 32 lanes active`);
  return list;
}

function averageLanes(counts) {
  return counts.instructions > 0 ? (counts.active_lanes / counts.instructions).toFixed(1) : "";
}

function choose(line) {
  document.querySelector("tr.chosen")?.classList.remove("chosen");
  byId(`L${line}`)?.classList.add("chosen");
  const counts = countsAt.get(line);
  const parts = counts ? [countList(counts), ...counts.worst_requests.map(requestFigure)] : [];
  const heading = line ? [html("h2", {}, `Line ${line}`), html("pre", {}, (sourceLines[line - 1] ?? "").trim())] : [];
  byId("detail").replaceChildren(...heading, ...parts, html("h2", {}, "The whole kernel"), countList(report.counters));
}

function countCells(counts) {
  if (!counts) return [html("td", { colspan: 3 })];
  const sectors = counts.global_load_sectors + counts.global_store_sectors;
  const fewest = counts.global_load_fewest_sectors + counts.global_store_fewest_sectors;
  const requests = counts.shared_load_requests + counts.shared_store_requests;
  const conflicts = counts.shared_load_conflicts + counts.shared_store_conflicts;
  const cell = (text, poor) => html("td", { class: poor ? "poor" : "" }, text);
  return [
    cell(sectors > 0 ? `${number(sectors)} / ${number(fewest)}` : "", sectors >= 2 * fewest),
    cell(requests > 0 ? number(conflicts) : "", conflicts >= requests),
    cell(averageLanes(counts), counts.active_lanes < 16 * counts.instructions),
  ];
}

function listSource() {
  sourceLines.forEach((text, index) => {
    const line = index + 1;
    const involved = report.findings.find((finding) => finding.line === line || finding.other_line === line || finding.more_lines?.includes(line));
    const row = html("tr", { id: `L${line}`, class: involved?.severity ?? "" },
      html("td", {}, `${line}`), html("td", { class: "code" }, text), ...countCells(countsAt.get(line)));
    if (involved || countsAt.has(line)) {
      row.tabIndex = 0;
      row.onclick = row.onfocus = () => choose(line);
    }
    byId("source").append(row);
    const boxes = report.findings.filter((finding) => finding.line === line).map(findingBox);
    if (boxes.length > 0) byId("source").append(html("tr", {}, html("td", {}), html("td", { class: "code", colspan: 4 }, ...boxes)));
  });
}

function listExtras() {
  const add = (title, lines) => lines.length > 0 && byId("extras").append(html("h2", {}, title), html("pre", {}, lines.join("\n")));
  const touch = (t) => `line ${t.line}: ${threadName(t)}: ${t.access} ${t.element}${t.value ? ` = ${t.value}` : ""}`;
  const gap = ([first, last]) => (first === last ? `${first}` : `${first} to ${last}`);
  add("Results", report.checks.map((check) => check.message));
  add("Not checked", report.notes);
  add("Outputs", report.outputs.map((output) =>
    `${output.array}: ${number(output.elements - output.unwritten)} of ${plural(output.elements, "element")} written` +
    (output.unwritten > 0 ? `; the first gaps are ${output.gaps.map(gap).join(", ")}` : "")));
  add("The traced thread", report.trace.first.map(touch));
  add("The watched element", report.who.first.map(touch));
  add("Printed by the kernel", report.printed ? [report.printed] : []);
}

function lineInAddress() {
  return Number(location.hash.match(/^#L(\d+)$/)?.[1]);
}

const errors = report.findings.filter((finding) => finding.severity === "error").length;
document.title = byId("title").textContent = `${report.kernel} in ${report.file}`;
byId("summary").textContent =
  `${plural(errors, "error")} and ${plural(report.findings.length - errors, "warning")}, with grid ${extents(report.grid)} ` +
  `and block ${extents(report.block)}. Choose a line to see where its lanes reach.`;
for (const finding of report.findings) {
  byId("index").append(html("a", { class: finding.severity, href: `#L${finding.line}` }, `line ${finding.line}: ${finding.message}`));
}
listSource();
listExtras();
window.onhashchange = () => choose(lineInAddress());
choose(lineInAddress() || report.findings[0]?.line || report.lines.find((line) => line.worst_requests.length > 0)?.line);
