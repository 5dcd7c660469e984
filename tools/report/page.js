// The sections of the report. report.cpp makes the data.

const data = JSON.parse(document.getElementById("data").textContent);
const { training, validation, results } = data;
const done = training.iterations.at(-1) ?? 0;

const count = (number, one, many = one + "s") => `${whole(number)} ${number === 1 ? one : many}`;
const bar = (share, paint) => html("span", { class: "bar", style: `--share: ${100 * share}%; --colour: ${paint}` });
const row = (tag, cells, attributes) => html("tr", attributes, cells.map((cell) => html(tag, {}, cell)));
const table = (heads, rows) => html("table", { class: "list" }, row("th", heads), rows);
const section = (title, text, cards = [], kind = "") =>
  html("section", {}, html("h2", {}, title), html("p", {}, text), html("div", { class: `grid ${kind}` }, cards));

function duration(seconds) {
  if (seconds < 1) return `${short(1000 * seconds)} ms`;
  if (seconds < 120) return `${short(seconds)} s`;
  return seconds < 7200 ? `${short(seconds / 60)} min` : `${short(seconds / 3600)} h`;
}

function line(history, key, name, scale = 1, which = "means") {
  const values = history.series[key]?.[which] ?? [];
  return { name, points: values.map((value, at) => [history.iterations[at], value == null ? null : scale * value]) };
}

function heading() {
  const device = data.ranks > 1 ? `${data.ranks} ranks of ${data.device}` : data.device;
  const classes = count(data.classes, "class", "classes");
  const facts = [data.model, data.backbone, classes, `batch ${data.batch}`, device];
  const tile = (label, value, note) =>
    html("div", { class: "card" }, html("p", {}, label), html("b", {}, value), html("p", {}, note));
  const early = data.has_model && data.patience ? "stopped early" : "unfinished";
  const best = validation.series[data.metric];
  const seconds = training.series["seconds.total"]?.sum;
  const suggested = results?.overall.suggested && rates(results.overall, results.overall.suggested);
  return html(
    "header",
    {},
    html("div", { class: "brand" }, "Cairn report"),
    html("h1", {}, data.name),
    html("p", {}, facts.filter(Boolean).join(" · ")),
    html(
      "div",
      { class: "grid tiles" },
      tile("Iterations", whole(done), done >= data.planned ? "finished" : `of ${whole(data.planned)}, ${early}`),
      best && tile(`Best ${data.metric.replace(".", " ")}`, percent(best.most), `at iteration ${whole(best.most_at)}`),
      suggested && tile("Suggested threshold", suggested.threshold.toFixed(2), `F1 ${percent(suggested.f1)}`),
      seconds && tile("Time in steps", duration(seconds), `${short((done * data.batch) / seconds)} images/s`),
      tile("Faults", whole(data.faults.count), `${count(data.changes.count, "setting")} changed`),
    ),
  );
}

function trainingSection() {
  if (done === 0) return section("Training", "No iteration is done yet.");
  const parts = new Map(); // with the stages of a cascade as one
  for (const key of Object.keys(training.series).filter((one) => one.startsWith("losses."))) {
    const part = line(training, key, key.replace(/^losses\.loss_|_stage\d+$/g, ""));
    parts.get(part.name)?.points.forEach(([, value], at) => part.points[at] && (part.points[at][1] += value));
    parts.set(part.name, part);
  }
  const merged = training.lines_per_point > 1;
  const norms = [line(training, "grad_norm", merged ? "mean" : "before clipping")];
  if (merged) norms.push(line(training, "grad_norm", "largest", 1, "peaks"));
  return section("Training", merged ? `Each point is the mean of ${whole(training.lines_per_point)} iterations.` : "", [
    chart("Loss", [line(training, "loss", "training"), line(validation, "loss", "validation")]),
    chart("Parts of the training loss", [...parts.values()]),
    chart("Learning rate", [line(training, "lr", "lr")]),
    chart("Gradient norm", norms),
  ]);
}

function validationSection() {
  if (validation.iterations.length === 0) return null;
  const plot = (title, kind, figures) =>
    chart(title, figures.map((name) => line(validation, `${kind}.${name}`, name, 100)));
  const figures = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR"];
  // The recall of boxes and masks is called AR100.
  const figure = (kind, name) => validation.series[`${kind}.${name}`] ?? validation.series[`${kind}.${name}100`];
  const last = ["box", "mask", "keypoints"]
    .filter((kind) => validation.series[`${kind}.AP`])
    .map((kind) => row("td", [kind, ...figures.map((name) => percent(figure(kind, name)?.last))]));
  const others = [
    plot("Mask AP", "mask", figures.slice(0, 3)),
    plot("Keypoint AP", "keypoints", figures.slice(0, 3)),
    plot("DensePose", "densepose", ["part_accuracy"]),
    plot("VOC AP50", "voc", ["AP50_07", "AP50_12"]),
  ];
  const heads = [`Iteration ${whole(validation.iterations.at(-1))}`, ...figures];
  return section("Validation", "", [
    plot("Box AP", "box", figures.slice(0, 3)),
    others.some(Boolean) ? others : plot("Box AP by size", "box", figures.slice(3, 6)),
    html("div", { class: "card wide scroll" }, table(heads, last)),
  ]);
}

function timeSection() {
  const total = training.series["seconds.total"]?.sum;
  if (!total) return null;
  const phases = ["forward", "backward", "update", "data", "reduce"];
  const rows = phases.map((phase, index) => {
    const sum = training.series[`seconds.${phase}`]?.sum ?? 0;
    const share = [`${percent(sum / total)}%`, bar(sum / total, colour(index))];
    return row("td", [phase, duration(sum / done), duration(sum), share]);
  });
  rows.push(row("td", ["whole step", duration(total / done), duration(total), ""]));
  return section("Time", "Data is time spent waiting for images, and reduce is time spent waiting for other ranks.", [
    chart("Milliseconds in a step", phases.map((phase) => line(training, `seconds.${phase}`, phase, 1000))),
    html("div", { class: "card scroll" }, table(["Phase", "A step", "In all", "Share"], rows)),
  ]);
}

function rates({ objects }, [hundredths, found, wrong]) {
  const [precision, recall] = [found / (found + wrong), objects > 0 ? found / objects : 0];
  return { threshold: hundredths / 100, precision, recall, f1: (2 * found) / (found + wrong + objects) };
}

function tradeoffCharts(entry) {
  const all = entry.tallies.map((tally) => rates(entry, tally));
  if (all.length === 0) return [html("p", { class: "card wide" }, `Nothing was detected as ${entry.name}.`)];
  const best = entry.suggested && rates(entry, entry.suggested);
  const curve = [[0, all[0].precision], ...all.map((at) => [at.recall, at.precision])];
  // A tally holds for every threshold down to the next one's.
  const steps = (key, name) => ({
    name,
    points: all.flatMap((at, index) => [
      [at.threshold, at[key]],
      [all[index + 1] ? all[index + 1].threshold + 0.01 : at.threshold, at[key]],
    ]),
  });
  const square = { xMost: 1, yMost: 1 };
  return [
    chart(`Precision and recall: ${entry.name}`, [{ name: "precision", points: curve }], {
      ...square,
      across: "recall",
      mark: best && [best.recall, best.precision],
    }),
    chart(`By threshold: ${entry.name}`, [steps("precision", "precision"), steps("recall", "recall"), steps("f1", "F1")], {
      ...square,
      across: "score threshold",
      mark: best && [best.threshold, best.f1],
    }),
  ];
}

function classesSection() {
  const charts = html("div", { class: "grid wide", style: "margin: 0" });
  const kinds = ["box", "mask"].filter((kind) => results.classes.some((entry) => kind in entry));
  const overall = { ...results.overall, name: "all classes" };
  if (validation.iterations.at(-1) === results.iteration) {
    for (const kind of kinds) overall[kind] = validation.series[`${kind}.AP`]?.last;
  }
  // The weakest first, and those with no objects last.
  const entries = [overall, ...[...results.classes].sort((a, b) => (a.box ?? 2) - (b.box ?? 2))];
  function pick(index) {
    rows.forEach((one, at) => one.classList.toggle("picked", at === index));
    charts.replaceChildren(...tradeoffCharts(entries[index]));
  }
  const rows = entries.map((entry, index) => {
    const best = entry.suggested ? rates(entry, entry.suggested) : {};
    const scores = kinds.map((kind, at) => [percent(entry[kind]), bar(entry[kind] ?? 0, colour(at))]);
    const figures = [best.threshold?.toFixed(2) ?? "–", ...[best.precision, best.recall, best.f1].map(percent)];
    const choose = () => pick(index);
    return row("td", [entry.name, whole(entry.objects), ...scores, ...figures], { tabindex: 0, onclick: choose, onfocus: choose });
  });
  pick(0);
  const filter = ({ target }) =>
    rows.forEach((one, at) => (one.hidden = !entries[at].name.toLowerCase().includes(target.value.toLowerCase())));
  const heads = ["Class", "Objects", ...kinds.map((kind) => `${kind} AP`), "Threshold", "Precision", "Recall", "F1"];
  const listed = results.classes.length;
  return section(
    "Classes",
    `Boxes at an IoU of 0.5, on ${count(results.images, "image")} after iteration ${whole(results.iteration)}. ` +
      "Each threshold gives the best F1. Choose a class to see its curves." +
      (listed < results.class_count ? ` Only the ${whole(listed)} commonest are listed.` : ""),
    [
      charts,
      html(
        "div",
        { class: "card wide" },
        listed > 10 && html("input", { type: "search", placeholder: "Find a class", oninput: filter }),
        html("div", { class: "scroll" }, table(heads, rows)),
      ),
    ],
  );
}

function confusionSection() {
  const { names, counts } = results.confusion;
  const [others, background] = [names.length, names.length + 1];
  const some = names.length < results.class_count;
  const places = [...names.keys(), ...(some ? [others] : []), background];
  const head = (place, last) => {
    const name = [...names, "other classes", last][place];
    return html("th", { title: name }, html("div", {}, place < others ? name : html("i", {}, name)));
  };
  const rows = places.map((truth) => {
    const sum = counts[truth].reduce((a, b) => a + b);
    const cells = places.map((predicted) => {
      if (truth === predicted && truth >= others) return html("td");
      const value = counts[truth][predicted];
      const paint = value === 0 ? "var(--line)" : colour(truth === predicted ? 2 : 4);
      const strength = value === 0 ? 35 : 12 + (58 * value) / sum;
      return html("td", { style: `background: color-mix(in srgb, ${paint} ${strength}%, transparent)` }, value > 0 && whole(value));
    });
    return html("tr", {}, head(truth, "no object"), cells);
  });
  const top = html("tr", {}, html("th"), places.map((place) => head(place, "missed")));
  return section(
    "Confusion",
    `Rows are what is there, and columns what was detected with a score of ${results.percent / 100} or more.` +
      (some ? ` These ${names.length} classes have the most mistakes.` : ""),
    html("div", { class: "card matrix" }, html("table", {}, top, rows)),
  );
}

function picture(image) {
  const [width, height] = image.size;
  const unit = Math.max(width, (4 * height) / 3) / 360; // about a pixel of the screen
  const kinds = ["found", "wrong", "missed"];
  const text = ({ name, score }) => (score == null ? name : `${name} ${score.toFixed(2)}`);
  const each = (kind, draw) => image[kind].boxes.map((entry) => draw(entry, `var(--${kind})`, kind === "missed"));
  const frame = (entry, stroke, missed) => {
    const [x, y, across, down] = entry.box;
    const attributes = { x, y, width: across, height: down, stroke, "stroke-dasharray": missed ? "5 3" : "none" };
    return svg("rect", attributes, svg("title", {}, text(entry)));
  };
  // A missed object is named at its foot, where a wrong detection of it is not. No name is drawn over another.
  const placed = [];
  const label = (entry, paint, missed) => {
    const [left, top, , down] = entry.box;
    const length = 6.2 * unit * text(entry).length;
    const x = Math.max(Math.min(left, width - length), 2 * unit);
    const y = missed ? Math.min(top + down + 12 * unit, height - 4 * unit) : Math.max(top - 4 * unit, 12 * unit);
    if (placed.some((one) => Math.abs(one.y - y) < 12 * unit && x < one.x + one.length && one.x < x + length)) return null;
    placed.push({ x, y, length });
    return svg("text", { x, y, fill: paint, "font-size": 11 * unit, "stroke-width": 3 * unit }, text(entry));
  };
  const few = image.wrong.count + image.missed.count <= 12;
  return html(
    "div",
    { class: "card picture" },
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}` },
      svg("image", { href: image.url, width, height, preserveAspectRatio: "none" }),
      kinds.map((kind) => each(kind, frame)),
      few && [each("wrong", label), each("missed", label)],
    ),
    html(
      "div",
      {},
      html("h3", {}, image.name),
      html("div", { class: "legend" }, kinds.map((kind) => legendEntry(`var(--${kind})`, kind, whole(image[kind].count)))),
    ),
  );
}

function resultSections() {
  if (!results) return section("Classes", `There are no results by class: ${data.no_results}`);
  const text = results.worst.length > 0
    ? "Those with the most mistakes at that threshold. Point at a box for its class."
    : "No image has a mistake at that threshold.";
  return [classesSection(), confusionSection(), section("Worst images", text, results.worst.map(picture), "pictures")];
}

function faultsSection() {
  const { count: all, latest } = data.faults;
  const cards = latest.map((fault) =>
    html(
      "div",
      { class: "card fault wide" },
      html("h3", {}, `${fault.kind} at iteration ${whole(fault.iteration)}, rank ${fault.rank}: ${fault.node}`),
      html("p", {}, [fault.found, fault.source, fault.images?.join(", ")].filter(Boolean).join("\n")),
      html("pre", {}, fault.advice),
    ),
  );
  return section("Faults", all === 0 ? "None." : all > latest.length ? `The last ${latest.length} of ${whole(all)}.` : "", cards);
}

function settingsSection() {
  const changes = data.changes.latest.map((one) => row("td", [one.key, whole(one.iteration), one.before, one.after]));
  return section("Settings", "", [
    changes.length > 0 && html("div", { class: "card wide scroll" }, table(["Changed", "After iteration", "From", "To"], changes)),
    html("details", { class: "card wide" }, html("summary", {}, "config.yaml"), html("pre", {}, data.config)),
  ]);
}

document.title = `${data.name} · Cairn report`;
fill(document.body, {}, [
  heading(),
  trainingSection(),
  validationSection(),
  resultSections(),
  timeSection(),
  faultsSection(),
  settingsSection(),
]);
