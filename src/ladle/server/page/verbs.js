// What each verb asks for, and how its answers are shown. `cards` gets the rows of one request, and its files.

const takesFiles = ["image", "sound"].includes(model.modality);
const FILE = Symbol("the file that a row is about");
const MOST_HEAT_MAPS = 24;  // They take longer than the answers themselves.
const largestFirst = shares => Object.entries(shares).sort((a, b) => b[1] - a[1]);

function area([name, share]) {
  const made = bar([name, share]), swatch = element("span", {}, "\u25a0 ");
  swatch.style.color = `rgb(${model.colours[model.classes.indexOf(name)]})`;
  made.firstChild.prepend(swatch);
  return made;
}

function prediction(row) {
  if (row.shares) return largestFirst(row.shares).filter(([, share]) => share).map(area);
  if (row.probs && Array.isArray(model.threshold)) {
    const tags = largestFirst(row.probs).filter(([name, share]) => share >= Math.fround(model.threshold[model.classes.indexOf(name)] ?? 0.5));
    return [heading(tags.map(([name]) => name).join(", ") || "No tags"), ...tags.map(bar)];
  }
  if (row.probs) return [heading(model.label ? `${model.label}: ${row.label}` : String(row.label)), ...largestFirst(row.probs).slice(0, 3).map(bar)];
  return model.targets.flatMap(name => {
    const [value, low, high] = ["prediction", "low", "high"].map(key => number(row[key] ?? row[`${name}_${key}`]));
    return [heading(`${name}: ${value}`), soft(`Nine times in ten, from ${low} to ${high}`)];
  });
}

const nameOf = (row, files) => (files.length || model.modality === "text") && soft(row.input);
const unread = (row, files) => card([], warning(`Cannot read this: ${row.error}.`), nameOf(row, files));
const picture = files => takesFiles && files[0];

const oneCard = show => (rows, files) => [rows[0].error ? unread(rows[0], files)
  : card([picture(files), rows[0].map, rows[0].output], ...show(rows[0], rows), nameOf(rows[0], files), saveLinks(rows[0]))];

function matches(rows, files) {
  if (rows[0].error) return [unread(rows[0], files)];
  const lines = rows.flatMap((row, at) => [
    heading((rows.length > 1 ? `${at + 1}. ` : "") + (row.same ? row.label : `${model.finds_faces ? "Nobody" : "Nothing"} in the gallery`)),
    soft(row.same ? `Most like ${row.match}, with a similarity of ${row.similarity.toFixed(2)}.` : "Even the nearest is not alike enough.")]);
  return [card([model.finds_faces ? marked(files[0], rows.map(row => row.box)) : picture(files)], ...lines, nameOf(rows[0], files))];
}

function groups(rows, files) {
  const one = row => row.error ? unread(row, files) : card([takesFiles && (row.box ? marked(row[FILE], [row.box]) : row[FILE])],
    heading(row.cluster ? `Group ${row.cluster}` : "In no group"), soft(row.input));
  return rows.toSorted((a, b) => (a.cluster || rows.length + 1) - (b.cluster || rows.length + 1)).map(one);
}

const made = rows => rows.map(row => card([row.output], row.label && soft(row.label), saveLinks(row)));
const withClass = (row, at, { label }) => model.classes.length > 1 ? { label: label ?? model.classes[at % model.classes.length], ...row } : row;
const classField = () => model.classes.length > 1 && field("Class", choice("label", [["", "Each in turn"], ...model.classes.map(name => [name, name])]));

// `count` is the number of inputs, if that is fixed. With `together`, all files go in one request.
// `pictures` lists options that ask for some, the richest first. `kept` makes a row what people should take away.
const VERBS = {
  search: {
    title: model.finds_faces ? "Who is it?" : "What is it?",
    options: () => ({ k: 1 }),
    kept: ({ rank, ...row }) => row.same ? row : { ...row, match: "", label: "" },
    cards: matches,
  },
  predict: {
    title: "Predict",
    options: () => ({ probs: model.task === "classifier", unfamiliar: model.unfamiliar }),
    pictures: count => model.task === "segmenter" ? [{ maps: true, masks: true }, { masks: true }]
      : model.task === "classifier" && count <= MOST_HEAT_MAPS ? [{ maps: true }] : [],
    cards: oneCard(row => [...prediction(row), row.unfamiliar && warning("Unlike the training data. The answer may mean little.")]),
  },
  verify: {
    title: "Compare",
    count: 2,
    together: true,
    cards: ([row], files) => [card(takesFiles ? files : [], heading(row.same ? "The same" : "Different"),
      soft(`Similarity ${row.similarity.toFixed(3)}. A match needs ${row.threshold.toFixed(3)}.`))],
  },
  translate: {
    title: "Translate",
    fields: () => [field("Turn into", choice("to", model.classes.map(name => [name, name])))],
    kept: (row, at, { to }) => ({ ...row, to }),
    cards: oneCard(row => [soft(`As ${row.to}`)]),
  },
  reconstruct: { title: "Reconstruct", cards: oneCard(() => []) },
  sample: {
    title: "Generate",
    count: 0,
    fields: () => [classField(), field("How many", element("input", { name: "n", type: "number", min: 1, max: model.most_inputs, value: model.modality === "image" ? 24 : 6 }))],
    options: () => ({ seed: Math.floor(Math.random() * 1e9) }),
    kept: withClass,
    cards: made,
  },
  score: {
    title: "Score",
    pictures: () => model.task === "gan" ? [] : [{ maps: true }],
    cards: oneCard(row => "unusual" in row
      ? [heading(row.unusual ? "Unusual" : "Normal"), soft(`Score ${number(row.score)}. The threshold is ${number(model.threshold)}.`)]
      : [heading(number(row.score)), soft("Higher looks less real.")]),
  },
  cluster: { title: "Group", together: true, kept: row => ({ ...row, cluster: row.error || row.cluster < 0 ? "" : row.cluster + 1 }), cards: groups },
  embed: {
    title: "Embed",
    cards: oneCard((row, rows) => [soft(`${counted(rows.length, "vector")} of ${counted(row.embedding.length, "number")}, in the CSV.`)]),
  },
  decode: { title: "Decode", takesCodes: true, fields: () => [classField()], kept: withClass, cards: made },
};

function introduction() {
  const things = model.columns.length ? `a table's rows with ${listed(model.columns.map(column => column.name))}`
    : model.finds_faces ? "photos of faces" : model.modality === "vector" ? `rows of ${counted(model.length, "number")}` : `${model.modality}s`;
  const classes = listed(model.classes), does = {
    classifier: Array.isArray(model.threshold) ? `gives each any of the tags ${classes}` : model.label ? `predicts ${model.label}: ${classes}` : `sorts them into ${classes}`,
    regressor: `estimates ${listed(model.targets)}`,
    segmenter: `outlines ${classes}`,
    metric: `tells which of them show the same${model.verbs.includes("search") ? ", or one that its gallery knows" : ""}`,
    anomaly: "says how unusual each is",
    autoencoder: "compresses and rebuilds them",
    translation: `turns ${model.classes.join(" into ")} or back`,
    gan: "makes more like those that it has learnt from",
  };
  return `This model takes ${things}, and ${does[model.task] ?? "turns each into a vector"}.`;
}
