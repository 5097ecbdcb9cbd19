const $ = id => document.getElementById(id);
const takesFiles = ["image", "sound"].includes(model.modality);
const token = new URLSearchParams(location.search).get("token");
const percent = share => share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`;
const number = value => value.toLocaleString("en", { maximumSignificantDigits: 4 });

// Children are nodes or plain strings, so nothing from the user or the model is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}
const heading = text => element("h2", {}, text);
const soft = text => element("p", { className: "soft" }, text);
const warning = text => element("p", { className: "warning" }, text);
const field = (title, control) => element("label", {}, title, control);
const choice = (name, options) => element("select", { name }, ...options.map(([value, text]) => new Option(text, value)));

function bar([name, share]) {
  const made = element("div", { className: "bar" }, element("span", {}, name), element("span", {}, percent(share)));
  made.style.setProperty("--share", `${100 * share}%`);
  return made;
}

function cell(value) {
  if (Array.isArray(value)) return value.map(cell).join(", ");
  return typeof value === "number" ? number(value) : value ?? "gap";
}

function medium(source) {
  if (Array.isArray(source)) return soft(cell(source));
  if (Object.getPrototypeOf(source) === Object.prototype) return element("div", {}, ...Object.entries(source).map(([name, value]) => soft(`${name}: ${cell(value)}`)));
  const isFile = source instanceof File, src = isFile ? URL.createObjectURL(source) : source;
  const isSound = isFile ? model.modality === "sound" : src.startsWith("data:audio");
  return isSound ? element("audio", { src, controls: true }) : element("img", { src, alt: "", onerror() { this.remove(); } });
}

function card(media, ...rest) {
  const shown = element("div", { className: "media" }, ...media.filter(Boolean).map(medium));
  return element("article", { className: "panel" }, shown, ...rest);
}

function area([name, share]) {
  const made = bar([name, share]), swatch = element("span", {}, "\u25a0 ");
  swatch.style.color = `rgb(${model.colours[model.classes.indexOf(name)]})`;
  made.firstChild.prepend(swatch);
  return made;
}

function prediction(row) {
  if (row.shares) return Object.entries(row.shares).filter(([, share]) => share).sort((a, b) => b[1] - a[1]).map(area);
  if (row.probs) {
    const likeliest = Object.entries(row.probs).sort((a, b) => b[1] - a[1]).slice(0, 3);
    return [heading(String(row.label) || "No tags"), ...likeliest.map(bar)];
  }
  return Object.keys(row).filter(key => key.endsWith("prediction")).flatMap(key => {
    const target = key.slice(0, -"prediction".length), [low, high] = [row[`${target}low`], row[`${target}high`]];
    return [heading(`${target.replace(/_$/, ": ")}${number(row[key])}`), soft(`Nine times in ten, from ${number(low)} to ${number(high)}`)];
  });
}

const perInput = show => (rows, files) => rows.map((row, at) => {
  const name = model.modality === "vector" ? null : soft(row.input);
  return row.error ? card([], warning(`Cannot read this: ${row.error}.`), name) : card([files[at], row.map, row.output], ...show(row), name);
});

const VERBS = {
  predict: {
    title: "Predict",
    options: () => ({ probs: model.task === "classifier", unfamiliar: model.unfamiliar }),
    cards: perInput(row => [...prediction(row), row.unfamiliar && warning("Unlike the training data. The answer may mean little.")]),
    hasMaps: model.task !== "regressor" && takesFiles,
  },
  verify: {
    title: "Compare",
    count: 2,
    cards: ([row], files) => [card(files, heading(row.same ? "The same" : "Different"),
      soft(`Similarity ${row.similarity.toFixed(3)}. A match needs ${row.threshold.toFixed(3)}.`))],
  },
  translate: {
    title: "Translate",
    fields: () => [field("Turn into", choice("to", model.classes.map(name => [name, name])))],
    cards: perInput(() => []),
  },
  sample: {
    title: "Generate",
    count: 0,
    fields: () => model.classes.length > 1 ? [field("Class", choice("label", [["", "Each in turn"], ...model.classes.map(name => [name, name])]))] : [],
    options: () => ({ n: model.modality === "image" ? 24 : 6, seed: Math.floor(Math.random() * 1e9) }),
    cards: rows => rows.map(row => card([row.output])),
  },
  reconstruct: { title: "Reconstruct", cards: perInput(() => []) },
  score: {
    title: "Score",
    cards: perInput(row => "unusual" in row
      ? [heading(row.unusual ? "Unusual" : "Normal"), soft(`Score ${number(row.score)}. The threshold is ${number(model.threshold)}.`)]
      : [heading(number(row.score)), soft("Higher looks less real.")]),
    hasMaps: model.task !== "gan" && takesFiles,
  },
};
const offered = model.verbs.filter(name => name in VERBS);
let verb, readers, held = [];

const asAddress = file => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
});

// The controls for one typed input, and a function that reads it.
function typed(title) {
  if (!model.columns.length) {
    const isText = model.modality === "text", box = element("textarea", { rows: 3, required: true });
    const read = () => isText ? box.value : box.value.trim().split(/[\s,;]+/).map(Number);
    return [[field(`${title}${isText ? "Text" : `${model.length} numbers`}`, box)], read];
  }
  const control = column => column.kind === "category" && column.choices.length
    ? choice("", [["", ""], ...column.choices.filter(Boolean).map(name => [name, name])])
    : column.kind === "text" ? element("textarea", { rows: 3 })
    : element("input", column.kind === "file" ? { type: "file" } : { placeholder: column.kind === "date" ? "YYYY-MM-DD" : "" });
  const boxes = model.columns.map(control);
  const value = (column, box, text = box.value.trim()) => text === "" ? null
    : column.kind === "file" ? asAddress(box.files[0])
    : column.kind === "number" && isFinite(text) ? Number(text) : text;
  const read = async () => Object.fromEntries(await Promise.all(model.columns.map(async (column, at) => [column.name, await value(column, boxes[at])])));
  return [boxes.map((box, at) => field(title + model.columns[at].name, box)), read];
}

function pick(name) {
  const { title, count = 1, fields = () => [] } = VERBS[verb = name];
  const inputs = takesFiles || !count ? [] : (count === 2 ? ["First: ", "Second: "] : [""]).map(typed);
  readers = inputs.map(([, read]) => read);
  $("fields").replaceChildren(...fields(), ...inputs.flatMap(([controls]) => controls));
  $("drop").hidden = !(takesFiles && count);
  $("drop").lastChild.textContent = `Drop ${count === 2 ? "two " : ""}${model.modality}s here, or click to choose`;
  Object.assign($("go"), { hidden: !$("drop").hidden, textContent: title });
  for (const button of $("verbs").children) button.ariaPressed = button.value === name;
  $("results").replaceChildren();
  $("status").textContent = "";
  held = [];
}

async function post(files, hasMaps = VERBS[verb].hasMaps) {
  const { options = () => ({}) } = VERBS[verb], body = new FormData();
  const chosen = [...new FormData($("ask"))].filter(([, value]) => value);
  const query = new URLSearchParams({ ...options(), ...Object.fromEntries(chosen), ...hasMaps && { maps: true } });
  files.forEach(file => body.append("files", file));
  const response = await fetch(`${verb}?${query}`, {
    method: "POST",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: takesFiles ? body : JSON.stringify({ inputs: await Promise.all(readers.map(read => read())) }),
  });
  if ([400, 413].includes(response.status) && hasMaps) return post(files, false);  // Some nets give none, and large images get none.
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function ask(files = []) {
  const asked = verb;
  $("status").textContent = "Working\u2026";
  try {
    const rows = await post(files);
    if (asked !== verb) return;
    $("results").className = verb === "sample" && model.modality === "image" ? "small" : "";
    $("results").replaceChildren(...VERBS[verb].cards(rows, files));
    $("status").textContent = "";
  } catch (error) {
    $("status").replaceChildren(warning(error.message));
  }
}

$("files").onchange = () => {
  held = VERBS[verb].count === 2 && held.length === 1 ? [...held, ...$("files").files] : [...$("files").files];
  $("files").value = "";
  if (VERBS[verb].count === 2 && held.length === 1) $("status").textContent = `${held[0].name}, and now the second.`;
  else if (held.length) ask(held);
};
$("ask").onsubmit = event => { event.preventDefault(); ask(); };
$("fields").onchange = () => { if (verb === "translate" && held.length) ask(held); };

const kinds = { classifier: "classifier", regressor: "regressor", metric: "matcher", anomaly: "defect detector", gan: "generator", translation: "translator" };
const kind = kinds[model.task] ?? model.task, things = model.columns.length ? "rows" : model.finds_faces ? "faces" : `${model.modality}s`;
const known = model.classes.slice(0, 12).join(", ") + (model.classes.length > 12 ? ` and ${model.classes.length - 12} more` : "");
$("about").textContent = `${/^[aeiou]/.test(kind) ? "An" : "A"} ${kind} of ${things}${known && model.task !== "anomaly" ? `: ${known}` : ""}.`;
if (offered.length > 1) $("verbs").append(...offered.map(name => element("button", { type: "button", value: name, onclick: () => pick(name) }, VERBS[name].title)));
if (offered.length) pick(offered[0]);
