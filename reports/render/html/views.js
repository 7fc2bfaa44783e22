// The views. Each takes the cases that pass the filters, and `page`, which holds the report and the actions on it.

/** Each column is [title, class, content]. The class may be a function of the case. Empty columns are left out. */
function caseTable(items, columns, page) {
  const used = columns.filter(([, , content]) => items.some(content));
  const body = html("tbody", {});
  const head = html("tr", {}, used.map(([title, kind]) => html("th", kind === "number" ? { class: kind } : {}, title)));
  function draw(item) {
    const row = html("tr", activates(() => page.open(item, row)),
      used.map(([, kind, content]) => html("td", { class: typeof kind === "function" ? kind(item) : kind }, content(item) || "")));
    return row;
  }
  return paged(html("table", { class: "cases" }, html("thead", {}, head), body), body, items, draw, 200);
}

const statusColumn = ["status", (item) => statusTone(item.status), (item) => item.status];
const idColumn = ["case", "id", (item) => breakable(item.id)];
const trendColumn = ["verdict", trendTone, (item) => item.change?.trend];

function casesView(items, page) {
  const note = (item) =>
    item.diagnosis || item.failure || item.message.split("\n")[0] || (item.weak && item.weakness) || (item.flaky && "flaky");
  return caseTable(items, [
    statusColumn,
    idColumn,
    ["time", "number", (item) => item.device_us !== null && duration(item.device_us)],
    trendColumn,
    ["note", "quiet", (item) => (note(item) || "").slice(0, 160)],
  ], page);
}

function timingsView(items, page) {
  const timed = items.filter((item) => item.speed);
  return [roofline(timed, page.report.context, page.open), ...caseTable(timed, [
    trendColumn,
    idColumn,
    ["median", "number", ({ speed }) => duration(speed.median_us)],
    ["spread", "number", ({ speed }) => speed.spread !== null && `±${percent(speed.spread, 1)}`],
    ["GB/s", "number", ({ speed }) => figure(speed.gb_per_s)],
    ["GFLOP/s", "number", ({ speed }) => figure(speed.gflop_per_s)],
    ["of peak", "number", ({ speed }) => peakShare(speed)],
    ["change", "number", (item) => item.change?.ratio && change(item.change.ratio)],
    ["interval", "number", (item) => item.change && interval(item.change)],
  ], page)];
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = item[key] ?? "";
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

const sortedNames = (groups) =>
  [...groups.keys()].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);

function matrixCell(items, choose) {
  if (!items) return html("td", {});
  const failed = items.filter((item) => statusTone(item.status) === "bad").length;
  const passed = items.filter((item) => item.status === "pass" && !item.weak).length;
  const title = [...groupBy(items, "status")].map(([status, some]) => `${some.length} ${status}`).join(", ");
  let [tone, text] = ["good", `${passed}`];
  if (passed < items.length) [tone, text] = ["doubtful", `${passed}/${items.length}`];
  if (failed > 0) [tone, text] = ["bad", `✗ ${failed}`];
  return html("td", {}, html("button", { class: tone, title, click: choose }, text));
}

/** Tables of op by dtype and op by layout. Clicking a cell shows its cases. */
function matrixView(items, page) {
  const axes = ["dtype", "layout"].map((key) => [key, sortedNames(groupBy(items, key))]).filter(([, names]) => names.length);
  const ops = groupBy(items, "op");
  const rows = sortedNames(ops).map((op) =>
    html("tr", {}, html("th", { scope: "row" }, op), matrixCell(ops.get(op), () => page.choose({ op })),
      axes.flatMap(([key, names]) => {
        const cells = groupBy(ops.get(op), key);
        return [html("th", {}), ...names.map((name) => matrixCell(cells.get(name), () => page.choose({ op, [key]: name })))];
      })));
  return [
    html("p", { class: "quiet" }, "A number counts the cases that passed. n/m means that the rest are weak, unsupported or expected to fail. ✗ counts failures."),
    html("table", { class: "matrix" },
      html("tr", {}, html("th", {}), html("th", {}),
        axes.flatMap(([key, names]) => [html("th", {}), html("th", { colspan: names.length }, key)])),
      html("tr", {}, html("th", {}), html("th", {}, "all"),
        axes.flatMap(([, names]) => ["", ...names].map((name) => html("th", { scope: "col" }, breakable(name))))),
      rows),
  ];
}

function historyView(items, page) {
  const grid = html("div", { class: "plots" });
  const draw = (item) => html("figure", activates(() => page.open(item)),
    html("figcaption", { class: "id" }, item.id), historyChart(item.history, page.report.dates));
  return paged(grid, grid, items, draw, 24);
}
