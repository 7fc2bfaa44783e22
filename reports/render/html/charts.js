// Charts, in SVG.

/** Maps the range of `values` to the pixels from `from` to `to`, and puts ticks at round numbers. */
function scale(values, from, to, logarithmic) {
  const warp = logarithmic ? Math.log10 : (value) => value;
  let low = warp(values.reduce((a, b) => Math.min(a, b)));
  let high = warp(values.reduce((a, b) => Math.max(a, b)));
  let step = 1;
  if (!logarithmic) {
    const rough = (high - low || Math.abs(high) / 10 || 1) / 4;
    const power = 10 ** Math.floor(Math.log10(rough));
    step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  }
  low = Math.floor(low / step);
  high = Math.max(Math.ceil(high / step), low + 1);
  const place = (value) => from + ((warp(value) / step - low) / (high - low)) * (to - from);
  place.ticks = Array.from({ length: high - low + 1 }, (_, i) => (logarithmic ? 10 ** (low + i) : (low + i) * step));
  return place;
}

const chart = (width, height, label, ...marks) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, marks.flat(2));
const caption = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const dot = (cx, cy, r, tone, title, more = {}) =>
  svg("circle", { cx, cy, r, class: `mark ${tone}`, ...more }, svg("title", {}, title));
const trace = (points, tone) => svg("polyline", { points: points.join(" "), class: `trace ${tone}` });

const verticalGrid = (x, top, bottom, format) =>
  x.ticks.map((tick) => [
    svg("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom, class: "grid" }),
    caption(x(tick), bottom + 14, "middle", format(tick)),
  ]);
const horizontalGrid = (y, left, right, format) =>
  y.ticks.map((tick) => [
    svg("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), class: "grid" }),
    caption(left - 6, y(tick) + 4, "end", format(tick)),
  ]);

function errorMap(rows) {
  const columns = Math.max(...rows.map((row) => row.length));
  const size = Math.min(14, 520 / columns);
  const cell = (mark, column, row) =>
    svg("rect", { x: column * size, y: row * size, width: size - 1, height: size - 1, class: mark === "." ? "band" : "mark bad" });
  const cells = rows.map((row, index) => [...row].map((mark, column) => cell(mark, column, index)));
  return chart(520, rows.length * size, "Map of the wrong elements", cells);
}

/** A column of samples for each repetition. */
function samplesChart(repetitions) {
  const y = scale(repetitions.flat(), 150, 10);
  const width = 440 / repetitions.length;
  const dots = repetitions.map((samples, column) =>
    samples.map((us, i) => {
      const x = 72 + width * (column + 0.2 + (0.6 * (i + 0.5)) / samples.length);
      return dot(x, y(us), 2, "plain", `process ${column + 1}: ${duration(us)}`);
    }),
  );
  const label = `${repetitions.length} worker processes; the samples of each are in time order`;
  return chart(520, 175, label, horizontalGrid(y, 70, 515, duration), dots, caption(292, 168, "middle", label));
}

/** Draws the change and its confidence interval. The shaded band is the range that counts as no change. */
function changeChart(item, threshold) {
  const { ratio, low = ratio, high = ratio } = item.change;
  const band = [1 / (1 + threshold) - 1, threshold];
  const x = scale([...band, low - 1, high - 1], 30, 490);
  const tone = trendTone(item);
  return chart(520, 56, "Change in time, with its confidence interval",
    svg("rect", { x: x(band[0]), y: 2, width: x(band[1]) - x(band[0]), height: 34, class: "band" }),
    verticalGrid(x, 2, 36, (tick) => change(1 + tick)),
    trace([[x(low - 1), 19], [x(high - 1), 19]], tone),
    dot(x(ratio - 1), 19, 4, tone, change(ratio)));
}

function roofline(items, context, open) {
  const placed = items.filter((item) => item.timing.flops > 0 && item.timing.bytes > 0);
  if (placed.length === 0) return null;
  const intensity = (item) => item.timing.flops / item.timing.bytes;
  const bandwidth = context.peak_gb_per_s;
  const peaks = [["f32", context.peak_gflop_per_s], ["f16 matrices", context.peak_matrix_gflop_per_s]]
    .filter(([, peak]) => bandwidth && peak);
  const x = scale([...placed.map(intensity), ...peaks.map(([, peak]) => (2 * peak) / bandwidth)], 70, 800, true);
  const [first, last] = [x.ticks[0], x.ticks.at(-1)];
  const heights = peaks.flatMap(([, peak]) => [1.3 * peak, Math.min(peak, first * bandwidth)]);
  const y = scale([...placed.map((item) => item.speed.gflop_per_s), ...heights], 290, 24, true);

  const roofs = peaks.map(([name, peak]) => {
    const corners = [first, Math.max(first, peak / bandwidth), last];
    return [
      trace(corners.map((at) => [x(at), y(Math.min(peak, at * bandwidth))]), "quiet"),
      caption(796, y(peak) - 5, "end", `${name}: ${figure(peak)} GFLOP/s`),
    ];
  });
  const dots = placed.map((item) =>
    dot(x(intensity(item)), y(item.speed.gflop_per_s), 4.5, trendTone(item), item.id, activates(() => open(item))));
  return html("div", { class: "roofline" }, chart(820, 326, "Roofline",
    verticalGrid(x, 24, 290, figure), horizontalGrid(y, 70, 800, figure), roofs, dots,
    caption(64, 12, "end", "GFLOP/s"), caption(435, 322, "middle", "FLOP per byte")));
}

/** Draws one case's time in each stored run. A run with no time is marked below the axis. */
function historyChart(history, dates) {
  const timed = history.filter(([, , us]) => us !== null);
  const y = scale([0, ...timed.map(([, , us]) => us)], 120, 10);
  const x = (run) => 80 + (425 * run) / (dates.length - 1);
  const dots = history.map(([run, status, us]) =>
    dot(x(run), us === null ? 130 : y(us), 3.5, status === "pass" ? "plain" : statusTone(status),
      `${dates[run]}: ${status}${us === null ? "" : `, ${duration(us)}`}`));
  const when = (date) => date.slice(0, 16).replace("T", " ");
  return chart(520, 152, "Time in each run",
    timed.length > 0 ? horizontalGrid(y, 70, 515, duration) : [],
    trace(timed.map(([run, , us]) => [x(run), y(us)]), "plain"), dots,
    caption(70, 148, "start", when(dates[0])), caption(515, 148, "end", when(dates.at(-1))));
}
