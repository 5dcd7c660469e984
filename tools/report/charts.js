// Elements and line charts. Strings only ever become text nodes or attribute values, never markup.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const colour = (index) => `var(--c${index % 6})`;
const whole = (value) => Math.round(value).toLocaleString("en");
const percent = (value) => (Number.isFinite(value) ? (100 * value).toFixed(1) : "–");

function short(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return Number(value.toPrecision(3)).toExponential();
  return size >= 1000 ? whole(value) : String(Number(value.toPrecision(3)));
}

// About five round steps from zero that reach `most`.
function ticks(most) {
  const power = 10 ** Math.floor(Math.log10((most || 1) / 5));
  const step = [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((one) => 5 * one >= (most || 1));
  return Array.from({ length: Math.ceil((most || 1) / step - 1e-9) + 1 }, (_, index) => index * step);
}

const legendEntry = (paint, name, value) =>
  html("span", {}, html("i", { style: `background: ${paint}` }), name, html("b", {}, value));

// Each line is {name, points: [[x, y], ...]}. `mark` is a point to ring. The legend reads the values under the pointer.
function chart(title, lines, { across = "iteration", xMost, yMost, mark, show = short } = {}) {
  const [width, height, left, right, top, bottom] = [530, 230, 48, 16, 10, 34];
  lines = lines.map((line) => ({ ...line, points: line.points.filter(([, y]) => y != null) }));
  lines = lines.filter((line) => line.points.length > 0);
  if (lines.length === 0) return null;
  const most = (axis) => Math.max(...lines.flatMap((line) => line.points.map((point) => point[axis])));
  xMost ??= most(0);
  const yTicks = ticks(yMost ?? most(1));
  const xTicks = ticks(xMost).filter((tick) => tick <= xMost && (across !== "iteration" || Number.isInteger(tick)));
  const x = (value) => left + ((width - left - right) * value) / xMost;
  const y = (value) => height - bottom - ((height - top - bottom) * value) / yTicks.at(-1);

  const legend = html("div", { class: "legend" });
  const cursor = svg("line", { class: "cursor", y1: top, y2: y(0) });
  const caption = svg("text", { x: x(xMost / 2), y: height - 2, "text-anchor": "middle" });
  function read(at) {
    const nearest = ({ points }) => points.reduce((a, b) => (Math.abs(b[0] - at) < Math.abs(a[0] - at) ? b : a));
    const reading = at != null;
    legend.replaceChildren(
      ...lines.map((line, index) => legendEntry(colour(index), line.name, reading ? show(nearest(line)[1]) : "")),
    );
    const place = reading ? nearest(lines[0])[0] : 0;
    fill(cursor, { x1: x(place), x2: x(place), visibility: reading ? "visible" : "hidden" }, []);
    caption.textContent = reading ? `${across} ${short(place)}` : across;
  }
  function follow(event) {
    const box = event.currentTarget.getBoundingClientRect();
    read(((((event.clientX - box.left) * width) / box.width - left) * xMost) / (width - left - right));
  }
  read(null);

  const dot = ([a, b], attributes) => svg("circle", { cx: x(a), cy: y(b), ...attributes });
  const plot = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, onpointermove: follow, onpointerleave: () => read(null) },
    yTicks.map((tick) => [
      svg("line", { x1: left, x2: width - right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 7, y: y(tick) + 4, "text-anchor": "end" }, short(tick)),
    ]),
    xTicks.map((tick) => svg("text", { x: x(tick), y: y(0) + 16, "text-anchor": "middle" }, short(tick))),
    lines.map(({ points }, index) => [
      svg("path", { d: "M" + points.map(([a, b]) => `${x(a)} ${y(b)}`).join("L"), stroke: colour(index) }),
      points.length <= 20 && points.map((point) => dot(point, { r: 2.5, fill: colour(index) })),
    ]).reverse(),
    mark && dot(mark, { r: 6, fill: "none", stroke: "var(--ink)", "stroke-width": 1.5 }),
    cursor,
    caption,
  );
  return html("div", { class: "card" }, html("h3", {}, title), legend, plot);
}
