// Findings, each with the shader's source around it.

const LINES_OF_CONTEXT = 5;
const SEVERITY_TONES = { error: "bad", warning: "doubtful", note: "quiet" };

const severityIn = (item, finding) => (finding.allowed ? "note" : item.failure !== undefined ? "error" : "warning");
const placeName = ({ file, line, column }) => [file || "shader", line, line && column].filter(Boolean).join(":");

/** Shows `lines`, numbered from `first`, with line number `marked` highlighted. */
const listing = (lines, first, marked) =>
  html("pre", { class: "source" }, lines.map((text, index) =>
    html("span", { "data-line": first + index || "", class: first + index === marked ? "marked" : "" }, text)));

/** The lines around a place. If the report does not have its file, only its own line or instruction is shown. */
function excerpt(place, report) {
  const lines = report.sources.get(place.file);
  if (!lines || !place.line) {
    const text = place.source || place.instruction;
    return text ? [listing([text], place.line, place.line)] : [];
  }
  const first = Math.max(1, place.line - LINES_OF_CONTEXT);
  const whole = html("details", { toggle: () => whole.children.length === 1 && whole.append(listing(lines, 1, place.line)) },
    html("summary", {}, "Whole file"));
  return [listing(lines.slice(first - 1, place.line + LINES_OF_CONTEXT), first, place.line), whole];
}

function findingCard(finding, severity, report) {
  const facts = [
    ["variable", finding.variable],
    ["seen in", finding.invocation],
    ["simulated device", finding.device],
    ["it depends on the device", finding.condition],
    ["allowed", finding.allowed],
  ];
  return html("div", { class: "finding" },
    html("h2", {}, html("span", { class: SEVERITY_TONES[severity] }, severity), `: ${finding.message} [${finding.kind}]`),
    finding.places.flatMap((place) =>
      [html("p", { class: "id" }, placeName(place), place.note && `: ${place.note}`), ...excerpt(place, report)]),
    facts.filter(([, value]) => value).map(([name, value]) => html("p", {}, `${name}: ${value}`)));
}

/** Shows each bug once, if any of the filtered cases hit it. */
function findingsView(items, page) {
  const { report } = page;
  const shown = new Set(items);
  const bugs = report.bugs.filter((bug) => bug.cases.some((index) => shown.has(report.cases[index])));
  function draw(bug) {
    const example = report.cases[bug.example];
    return filled(findingCard(example.findings[bug.finding], bug.severity, report), {}, [
      html("p", {}, html("button", { class: "id", click: () => page.open(example) }, example.id),
        bug.cases.length > 1 && ` and ${bug.cases.length - 1} more`),
      example.reproducer && html("pre", {}, `reproducer: ${example.reproducer}`),
      example.rerun ? html("pre", {}, `run again: ${example.rerun}`) : null,
    ]);
  }
  const list = html("div", {});
  return paged(list, list, bugs, draw, 50);
}
