// The page: its heading, filters and tabs.

const FACETS = ["op", "dtype", "layout"];

/** The choices of the status filter, each with its test. A choice that matches no case is left out. */
function statusFilters(cases) {
  const tests = new Map([["failing", (item) => item.failure !== undefined]]);
  for (const status of groupBy(cases, "status").keys()) tests.set(status, (item) => item.status === status);
  for (const flag of ["weak", "flaky"]) tests.set(flag, (item) => item[flag]);
  for (const trend of new Set(cases.map((item) => item.change?.trend).filter(Boolean))) {
    tests.set(trend, (item) => item.change?.trend === trend);
  }
  return new Map([...tests].filter(([, test]) => cases.some(test)));
}

function fillSelect(id, names) {
  byId(id).append(new Option(`any ${id}`, ""), ...names.map((name) => new Option(name, name)));
}

function filteredCases(cases, statuses) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const facets = FACETS.map((key) => [key, byId(key).value]).filter(([, value]) => value);
  const hasStatus = statuses.get(byId("status").value) ?? (() => true);
  return cases.filter((item) =>
    hasStatus(item) && facets.every(([key, value]) => item[key] === value) && words.every((word) => item.text.includes(word)));
}

function drawHeading({ outcome, totals, summary, about, context }) {
  document.title = `opgate: ${outcome} on ${context.device}`;
  filled(byId("verdict"), { class: { passed: "good", inconclusive: "doubtful" }[outcome] ?? "bad" }, [outcome]);
  byId("summary").append(...summary.map((line) => html("p", {}, line)));
  byId("totals").textContent = totals;
  byId("about").textContent = [...about, context.date, `opgate ${context.opgate_version}`].filter(Boolean).join(" · ");
}

function start() {
  const report = JSON.parse(byId("data").textContent);
  report.sources = new Map(report.sources.map(([file, text]) => [file, text.split(/\r?\n/)]));
  // Bugs refer to cases by their indices in report.cases, so a copy is sorted.
  const cases = [...report.cases].sort((a, b) => (b.failure !== undefined) - (a.failure !== undefined));
  for (const item of cases) {
    const findings = item.findings.flatMap(({ kind, message }) => [kind, message]);
    item.text = [item.id, item.message, item.diagnosis, ...item.kernels, ...findings].join(" ").toLowerCase();
  }
  const statuses = statusFilters(cases);

  const views = new Map([["Cases", casesView], ["Matrix", matrixView]]);
  if (report.bugs.length > 0) views.set("Findings", findingsView);
  if (report.coverage.length > 0) views.set("Coverage", coverageView);
  if (cases.some((item) => item.speed)) views.set("Timings", timingsView);
  if (cases.some((item) => item.timing?.nodes)) views.set("Nodes", nodesView);
  if (report.dates.length > 1) views.set("History", historyView);
  let current = report.outcome === "failed" ? "Cases" : views.has("Timings") ? "Timings" : "Matrix";
  if (current === "Timings" && views.has("Nodes") && !cases.some((item) => item.change)) current = "Nodes";
  if (report.bugs.some(({ severity }) => severity === "error" || (severity === "warning" && current !== "Cases"))) {
    current = "Findings";
  }
  if (report.mutants.length > 0) current = "Coverage";

  const page = {
    report,
    open(item, row) {
      document.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
      row?.setAttribute("aria-selected", true);
      const panel = byId("detail");
      panel.replaceChildren(html("button", { click: () => (panel.hidden = true) }, "Close"));
      filled(panel, {}, caseDetail(item, report)).hidden = false;
    },
    choose(facets) {
      for (const [key, value] of Object.entries(facets)) byId(key).value = value;
      show("Cases");
    },
  };

  function show(name) {
    if (name !== current) byId("detail").hidden = true;
    current = name;
    for (const tab of byId("views").children) tab.setAttribute("aria-current", tab.textContent === name);
    const items = filteredCases(cases, statuses);
    byId("count").textContent = `${items.length} of ${cases.length} cases`;
    byId("view").replaceChildren();
    filled(byId("view"), {}, views.get(name)(items, page));
  }

  drawHeading(report);
  fillSelect("status", [...statuses.keys()]);
  for (const key of FACETS) fillSelect(key, sortedNames(groupBy(cases, key)));
  byId("views").append(...[...views.keys()].map((name) => html("button", { click: () => show(name) }, name)));
  filled(byId("filters"), {
    input: () => show(current),
    submit: (event) => event.preventDefault(),
    reset: () => setTimeout(() => show(current)),
  }, []);
  show(current);
}
