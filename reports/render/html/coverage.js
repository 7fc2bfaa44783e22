// Each shader, with what the cases reached and the mutants that survived.

/** The class and the tooltip of one line. `line` is undefined where the source has no code. */
function coverageMark(line) {
  if (!line) return { class: "" };
  const branches = line.branches ?? [];
  const taken = branches.filter(Boolean).length;
  const ways = branches.length > 0 ? `; ${taken} of ${branches.length} branches taken` : "";
  const title = `${line.cases} cases${ways}`;
  return { class: line.cases === 0 ? "marked" : taken < branches.length ? "partial" : "reached", title };
}

function coveredFile({ file, lines }, report) {
  const byLine = new Map(lines.map((line) => [line.line, line]));
  const survivors = groupBy(report.mutants.filter((mutant) => mutant.file === file && !mutant.caught), "line");
  const source = report.sources.get(file);
  const numbers = source ? source.map((_, index) => index + 1) : [...byLine.keys()];
  return html("div", { class: "finding" }, html("h2", {}, file),
    html("pre", { class: "source" }, numbers.flatMap((number) => [
      html("span", { "data-line": number, ...coverageMark(byLine.get(number)) }, source?.[number - 1] ?? ""),
      ...(survivors.get(number) ?? []).map(({ change, column }) =>
        html("span", { "data-line": "", class: "doubtful" }, `survived, at column ${column}: ${change}`)),
    ])));
}

const coverageView = (_, { report }) => [
  html("p", { class: "quiet" },
    "Red: no case reached the line. Yellow: no case took one way of its branch. The filters do not apply here."),
  ...report.coverage.map((file) => coveredFile(file, report)),
];
