// Building blocks. Strings always become text nodes, so text from a case can never become markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

/** Attributes that let a mouse or a keyboard trigger `action`. */
const activates = (action) => ({ tabindex: 0, click: action, keydown: (event) => event.key === "Enter" && action() });

/** Text whose lines may break after each / and _. */
const breakable = (text) => text.split(/(?<=[/_])/).flatMap((piece) => [piece, html("wbr", {})]);

const figure = (value) => (value >= 1000 ? value.toFixed(0) : String(Number(value.toPrecision(3))));
const percent = (share, digits) => `${(share * 100).toFixed(digits)}%`;
const change = (ratio) => (ratio >= 1 ? "+" : "") + percent(ratio - 1, 1);

function duration(us) {
  if (us < 1e3) return `${figure(us)} µs`;
  return us < 1e6 ? `${figure(us / 1e3)} ms` : `${figure(us / 1e6)} s`;
}

function statusTone(status) {
  if (status === "pass") return "good";
  return status === "unsupported" || status === "xfail" ? "doubtful" : "bad";
}

function trendTone(item) {
  if (item.failure !== undefined) return "bad";
  return { faster: "good", fixed: "good", inconclusive: "doubtful" }[item.change?.trend] ?? "plain";
}

/** Draws `items` into `container` a page at a time, so that a large report stays fast. */
function paged(root, container, items, draw, pageSize) {
  let shown = 0;
  const more = html("button", { type: "button", click: () => extend() });
  function extend() {
    container.append(...items.slice(shown, shown + pageSize).map(draw));
    shown += pageSize;
    more.textContent = `Show more (${items.length - shown} left)`;
    more.hidden = shown >= items.length;
  }
  extend();
  return [root, more];
}
