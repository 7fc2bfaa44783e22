// The panel that shows the details of one case.

const part = (title, ...content) => (content[0] ? [html("h3", {}, title), ...content] : []);
const verbatim = (text) => text && html("pre", {}, text);
const peakShare = ({ share_of_peak: share, memory_bound: memory }) =>
  share === null ? "" : `${percent(share, 0)} ${memory ? "memory" : "arithmetic"}`;
const interval = ({ low, high }) => (low === undefined ? "" : `${change(low)} to ${change(high)}`);

function worstTable(worst) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", ["element", "got", "wanted", "allowed"]),
    worst.map((one) => row("td", [`${one.tensor}[${one.index.join(", ")}]`, one.got, one.wanted, one.allowed])));
}

function verdictLine(item) {
  const facts = [
    item.wrong && `${item.wrong} of ${item.elements} elements wrong`,
    item.unconstrained && `${item.unconstrained} unconstrained`,
    item.status === "pass" && `${percent(item.budget_used, 0)} of the error bound used`,
    item.weak && item.weakness,
    item.flaky && "flaky: it passed only when retried",
    !item.speed && item.device_us !== null && duration(item.device_us),
  ];
  return html("p", {}, html("span", { class: statusTone(item.status) }, item.status),
    facts.filter(Boolean).map((fact) => ` · ${fact}`));
}

function timingParts({ speed, timing }) {
  const facts = [
    duration(speed.median_us) + (speed.spread === null ? "" : ` ±${percent(speed.spread, 1)}`),
    `${figure(speed.gb_per_s)} GB/s`,
    `${figure(speed.gflop_per_s)} GFLOP/s`,
    peakShare(speed),
    timing.cold ? "cold cache" : "warm cache",
    timing.host_clock && "host clock",
  ];
  return part("Timing", html("p", {}, facts.filter(Boolean).join(" · ")), samplesChart(timing.samples_us));
}

function changeParts(item, threshold) {
  const { trend, ratio, old_us: before } = item.change;
  const facts = [ratio && change(ratio), interval(item.change), before && `${duration(before)} before`];
  return part("Against the baseline",
    html("p", {}, html("span", { class: trendTone(item) }, trend), facts.filter(Boolean).map((fact) => ` · ${fact}`)),
    ratio ? changeChart(item, threshold ?? 0) : null);
}

function caseDetail(item, report) {
  return [
    html("h2", {}, item.id),
    verdictLine(item),
    ...part("Message", verbatim(item.message)),
    ...part("Diagnosis", verbatim(item.diagnosis)),
    ...part("Findings", ...item.findings.map((finding) => findingCard(finding, severityIn(item, finding), report))),
    ...part("Notes", verbatim(item.notes?.join("\n"))),
    ...part("Error map", item.error_map && errorMap(item.error_map)),
    ...part("Worst elements", item.worst && worstTable(item.worst)),
    ...(item.change ? changeParts(item, report.context.threshold) : []),
    ...(item.speed ? timingParts(item) : []),
    ...(item.timing?.nodes ? part("Nodes", ...nodeParts(item.timing.nodes, 520)) : []),
    ...part("Over time", item.history && historyChart(item.history, report.dates)),
    ...part("Device", verbatim(item.device)),
    ...part("Kernels", verbatim(item.kernels.join(", "))),
    ...part("Reproducer", verbatim(item.reproducer)),
    ...part("Run again", verbatim(item.rerun)),
  ];
}
