// Filtering, sorting and the run explorer. Labels only ever reach the page as text nodes.
"use strict";
const PAGE = 100;
const [data, galleries] = JSON.parse(document.getElementById("data").textContent);
const filter = document.getElementById("filter");
const runs = data.cells.flatMap((cell) => cell.runs.map((run) => ({ ...run, cell, name: `${cell.name}/seed=${run.seed}` })));
let shown = PAGE;

function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "path", "polyline", "circle", "text"].includes(tag);
  const node = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function short(value) {
  if (value === null) return "";
  const size = Math.abs(value);
  const [scaled, unit] = size >= 1e6 ? [value / 1e6, "M"] : size >= 1e4 ? [value / 1e3, "k"] : [value, ""];
  return `${Number(scaled.toPrecision(size < 0.01 ? 2 : 4))}${unit}`.replace(/^-/, "−");
}

// Orders numbers and text, with blanks last either way.
function compare(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  return sign * (typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(b, "en", { numeric: true }));
}

function onSort(table, sort) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    sort(column, sign);
  }));
}

function matches(text) {
  const lower = text.toLowerCase();
  return filter.value.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

function chart(name, xs, ys, xLabel) {
  const points = xs.map((x, index) => [x, ys[index]]).filter(([, y]) => y !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => points.reduce((best, [, y]) => pick(best, y), points[0][1]));
  const last = xs.at(-1) || 1;
  const place = ([x, y]) => `${62 + (228 * x) / last},${high > low ? 120 - (110 * (y - low)) / (high - low) : 65}`;
  const label = (x, y, anchor, text) => make("text", { x, y, "text-anchor": anchor }, text);
  return make("figure", {}, make("figcaption", {}, name.replaceAll("_", " ")), make("svg", { viewBox: "0 0 300 145" },
    make("path", { d: "M62 8V124H290" }), make("polyline", { points: points.map(place).join(" ") }),
    ...(high > low ? [label(57, 14, "end", short(high)), label(57, 124, "end", short(low))] : [label(57, 69, "end", short(low))]),
    label(62, 139, "start", "0"), label(176, 139, "middle", xLabel), label(290, 139, "end", short(last))));
}

function open(run) {
  const { steps, progress, ...curves } = run.curves;
  const [xs, xLabel] = steps?.at(-1) > 0 ? [steps, "environment steps"] : [progress, "share of training"];
  const settings = (run.cell.settings ?? []).flatMap((choice) => [
    make("h3", {}, `Settings of ${choice.name}`),
    make("pre", {}, Object.entries(choice.settings).map(([key, value]) => `${key} = ${JSON.stringify(value)}`).join("\n")),
  ]);
  document.getElementById("run-name").textContent = run.name;
  document.getElementById("run-body").replaceChildren(
    run.failure ? make("p", { class: "warning" }, `Failed: ${run.failure}`) : make("p", { class: "caption" }, `Policy SHA-256: ${run.policy}`),
    make("div", { class: "charts" }, ...Object.entries(curves).map(([name, ys]) => chart(name, xs, ys, xLabel))),
    ...settings);
  document.getElementById("run").showModal();
}

const runTable = document.querySelector("#runs table");
const more = document.getElementById("more");
const status = (run) => (run.failure ? "failed" : "ok");

function listRuns() {
  const chosen = runs.filter((run) => matches(`${run.name} ${status(run)}`));
  runTable.tBodies[0].replaceChildren(...chosen.slice(0, shown).map((run) => {
    const button = make("button", {}, run.name);
    button.addEventListener("click", () => open(run));
    const scores = run.scores.map((score) => make("td", { class: "number" }, short(score)));
    return make("tr", {}, make("td", {}, button), make("td", {}, status(run)), ...scores);
  }));
  more.hidden = chosen.length <= shown;
  more.textContent = `Show more of the ${chosen.length} runs`;
}

function applyFilter() {
  for (const table of document.querySelectorAll("table.sortable")) {
    // A word may name a column, as an algorithm does in a paper table.
    const words = (row) => [...row.cells].map((cell) => cell.textContent).join(" ");
    const heading = words(table.tHead.rows[0]);
    for (const row of table.tBodies[0].rows) row.hidden = !matches(`${words(row)} ${heading}`);
  }
  for (const figure of document.querySelectorAll("#plots figure")) figure.hidden = !matches(`${figure.textContent} ${figure.ariaLabel}`);
  for (const section of document.querySelectorAll("#tables section, #plots section")) {
    section.hidden = !section.querySelector("tbody tr:not([hidden]), figure:not([hidden])");
  }
  shown = PAGE;
  listRuns();
}

for (const table of document.querySelectorAll("table.sortable")) {
  onSort(table, (column, sign) => {
    const key = ({ cells: { [column]: cell } }) =>
      cell.dataset.value ? Number(cell.dataset.value) : cell.classList.contains("number") ? null : cell.textContent || null;
    const body = table.tBodies[0];
    for (const row of [...body.rows].sort((a, b) => compare(key(a), key(b), sign))) body.append(row);
  });
}
runTable.tHead.rows[0].append(...["Run", "Status", ...data.metrics].map((name, column) =>
  make("th", column > 1 ? { class: "number" } : {}, make("button", {}, name))));
onSort(runTable, (column, sign) => {
  const key = (run) => [run.name, status(run), ...run.scores][column];
  runs.sort((a, b) => compare(key(a), key(b), sign));
  listRuns();
});
more.addEventListener("click", () => {
  shown += 5 * PAGE;
  listRuns();
});
filter.addEventListener("input", applyFilter);
applyFilter();
