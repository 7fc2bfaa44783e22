// The time of each node of a graph.

const NAMED_OPS = 6;

/** The ops that take the most time, each as [name, share, class]. The last entry may stand for all the others. */
function opShares(nodes) {
  const shares = [...groupBy(nodes, "op")]
    .map(([op, some]) => [op, some.reduce((sum, node) => sum + node.share, 0)])
    .sort((a, b) => b[1] - a[1]);
  const named = shares.slice(0, NAMED_OPS).map(([op, share], rank) => [op, share, `series${rank}`]);
  const rest = shares.slice(NAMED_OPS).reduce((sum, [, share]) => sum + share, 0);
  return shares.length > NAMED_OPS ? [...named, ["other ops", rest, "quiet"]] : named;
}

/** A column for each node, in the graph's order. */
function nodeChart(nodes, classOf, width) {
  const y = scale([0, ...nodes.map((node) => node.us)], 170, 10);
  const step = (width - 80) / nodes.length;
  const columns = nodes.map((node, place) => {
    const title = `node ${node.index} (${[node.op, node.module].filter(Boolean).join(", ")}): ${duration(node.us)}, ${percent(node.share, 1)}`;
    const size = { width: step > 3 ? step - 1 : step, height: y(0) - y(node.us) };
    return svg("rect", { x: 72 + place * step, y: y(node.us), ...size, class: `mark ${classOf(node)}` }, svg("title", {}, title));
  });
  const ticks = scale([0, nodes.length - 1], 0, 1).ticks.filter((tick) => Number.isInteger(tick) && tick < nodes.length);
  return chart(width, 204, "Time of each node", horizontalGrid(y, 70, width - 5, duration), columns,
    ticks.map((tick) => caption(72 + (tick + 0.5) * step, 184, "middle", `${tick}`)), caption(width / 2 + 32, 200, "middle", "node"));
}

/** The slowest nodes first. */
function nodeTable(nodes, classOf) {
  const body = html("tbody", {});
  const titles = [["node", "number"], ["op", ""], ["time", "number"], ["share", "number"], ["output and module", ""]];
  const head = html("tr", {}, titles.map(([title, kind]) => html("th", { class: kind }, title)));
  const draw = (node) => html("tr", { title: node.kernels.join(", ") },
    html("td", { class: "number" }, `${node.index}`), html("td", { class: classOf(node) }, breakable(node.op)),
    html("td", { class: "number" }, duration(node.us)), html("td", { class: "number" }, percent(node.share, 1)),
    html("td", {}, node.output, html("span", { class: "quiet" }, node.module ? ` · ${node.module}` : "")));
  return paged(html("table", {}, html("thead", {}, head), body), body, [...nodes].sort((a, b) => b.us - a.us), draw, 10);
}

function nodeParts(nodes, width) {
  const shares = opShares(nodes);
  const classOf = (node) => shares.find(([op]) => op === node.op)?.[2] ?? "quiet";
  const total = nodes.reduce((sum, node) => sum + node.us, 0);
  const legend = shares.map(([op, share, kind]) => html("span", { class: kind }, `■ ${op} ${percent(share, 0)}`));
  return [
    html("p", { class: "quiet" }, `The ${nodes.length} nodes take ${duration(total)} when each runs alone.`),
    html("p", { class: "legend" }, legend),
    nodeChart(nodes, classOf, width),
    ...nodeTable(nodes, classOf),
  ];
}

function nodesView(items) {
  const list = html("div", {});
  const draw = (item) => html("section", { class: "nodes" }, html("h2", {}, item.id), nodeParts(item.timing.nodes, 1000));
  return paged(list, list, items.filter((item) => item.timing?.nodes), draw, 10);
}
