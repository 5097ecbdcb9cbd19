// The form, the requests and their progress.

const MOST_SHOWN = 200, IN_FLIGHT = 3;
const token = new URLSearchParams(location.search).get("token");
const isTable = file => !takesFiles && model.table_suffixes.some(suffix => file.name.toLowerCase().endsWith(suffix));
const kept = {};  // Each verb's results.
let verb, readers, held = [], job;

const asAddress = file => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
});

// The controls for one typed input, and a function that reads it.
function typed(title) {
  const { takesCodes } = VERBS[verb];
  if (takesCodes || !model.columns.length) {
    const isText = model.modality === "text" && !takesCodes, box = element("textarea", { rows: 3, required: true });
    const read = () => isText ? box.value : box.value.trim().split(/[\s,;]+/).map(Number);
    return [[field(title + (isText ? "Text" : counted(takesCodes ? model.code_size : model.length, "number")), box)], read];
  }
  const control = column => column.kind === "category" && column.choices.length
    ? choice("", [["", ""], ...column.choices.filter(Boolean).map(name => [name, name])])
    : column.kind === "text" ? element("textarea", { rows: 3 })
    : element("input", column.kind === "file" ? { type: "file" } : { placeholder: column.kind === "date" ? "YYYY-MM-DD" : "" });
  const boxes = model.columns.map(control);
  const value = (column, box, text = box.value.trim()) => text === "" ? null
    : column.kind === "file" ? box.files[0]
    : column.kind === "number" && isFinite(text) ? Number(text) : text;
  const read = () => Object.fromEntries(model.columns.map((column, at) => [column.name, value(column, boxes[at])]));
  return [boxes.map((box, at) => field(title + model.columns[at].name, box)), read];
}

function invitation(count) {
  if (takesFiles) return `Drop ${count === 2 ? "two " : ""}${model.modality}s here, or click to choose`;
  const beside = model.columns.some(column => column.kind === "file") ? " with the files that it names" : "";
  return `Drop a CSV or a workbook${beside} here, or click to choose`;
}

function pick(name) {
  job?.abort();
  job = null;
  $("working").hidden = true;
  const { title, count, together, takesCodes, fields = () => [] } = VERBS[verb = name];
  const isTyped = takesCodes || (!takesFiles && (count ?? !together));
  const inputs = isTyped ? (count === 2 ? ["First: ", "Second: "] : [""]).map(typed) : [];
  readers = inputs.map(([, read]) => read);
  $("fields").replaceChildren(...fields().filter(Boolean), ...inputs.flatMap(([controls]) => controls));
  $("drop").hidden = Boolean(takesCodes) || count === 0 || (count === 2 && !takesFiles);
  $("drop").lastChild.textContent = invitation(count);
  $("reading").hidden = $("drop").hidden || takesFiles;
  Object.assign($("go"), { hidden: !isTyped && count !== 0, textContent: title });
  for (const button of $("verbs").children) button.ariaPressed = button.value === name;
  held = [];
  $("status").replaceChildren();
  show(kept[verb] ??= fresh());
}

const fresh = (name = "answers") => ({ name, rows: [], cards: [], taken: Object.create(null) });

function show(results) {
  const { rows, cards, columns, isTable } = results, files = filesOf(rows).length;
  const parts = isTable ? [grid(tabulated(rows.slice(0, MOST_SHOWN), columns))] : cards;
  $("results").className = verb === "sample" && model.modality === "image" ? "small" : "";
  $("results").replaceChildren(...parts);
  $("tools").hidden = !rows.length;
  Object.assign($("zip"), { hidden: !files, textContent: files > 1 ? `Save all ${number(files)} files` : "Save as a zip" });
}

async function post(body, options, signal) {
  const chosen = [...new FormData($("ask"))].filter(([, value]) => value);
  const query = new URLSearchParams({ ...VERBS[verb].options?.(), ...Object.fromEntries(chosen), ...options });
  const headers = { Accept: "application/x-ndjson", ...token && { Authorization: `Bearer ${token}` } };
  const response = await fetch(`${verb}?${query}`, { method: "POST", headers, body, signal });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server failed, with the status ${response.status}.` }));
  throw Object.assign(new Error(detail[0]?.msg ?? detail), { status: response.status });
}

// The parts of an answer: first what is known of the inputs, and then their rows as they are done.
async function* partsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

async function rowsOf(response) {
  const rows = [];
  for await (const part of partsOf(response)) rows.push(...part.rows ?? []);
  return rows;
}

function form(files) {
  const body = new FormData();
  files.forEach(file => body.append("files", file));
  return body;
}

function advance(done, total) {
  Object.assign($("working").firstChild, { max: total, value: done });
  $("status").textContent = `${number(done)} of ${number(total)} are done.`;
}

// Add a request's rows to the results. Its cards go before those of earlier jobs.
function add(results, rows, files, place = 0) {
  rows.forEach(row => nameFiles(row, results.taken));
  results.rows.push(...rows);
  if (place < MOST_SHOWN) results.cards.splice(place, 0, ...VERBS[verb].cards(rows, files));
  results.cards.splice(Math.max(MOST_SHOWN, rows.length));
}

async function askTable(files, signal, warnings) {
  let results, total;
  for await (const part of partsOf(await post(form(files), {}, signal))) {
    if (part.rows) {
      const isShown = results.rows.length < MOST_SHOWN;
      part.rows.forEach(row => { nameFiles(row, results.taken); results.rows.push(row); });
      advance(part.done, total);
      if (isShown) show(results);
    } else {
      ({ total } = part);
      warnings.push(...part.warnings);
      results = kept[verb] = { ...part, ...fresh(files.find(isTable).name.replace(/\.\w+$/, " with answers")), isTable: true };
    }
  }
}

// Each file is a request of its own, so there may be any number of them, and one that is refused fails alone.
async function askEach(files, results, signal, warnings) {
  let pictures = takesFiles && VERBS[verb].pictures?.(files.length);
  const ask = async (file, options) => {
    try {
      return await rowsOf(await post(form([file]), options, signal));
    } catch (error) {
      if (![400, 413].includes(error.status)) throw error;
      if (!options) return [{ input: file.name, error: error.message.replace(/\.$/, "") }];
      if (error.status === 413) warnings.push(`${file.name} is too large to be drawn on. ${error.message}`);
      else pictures = false;  // This net gives none.
      return ask(file, false);
    }
  };
  const start = file => { const rows = ask(file, pictures); rows.catch(() => {}); return rows; };
  const waiting = files.slice(0, IN_FLIGHT).map(start);
  for (const [at, file] of files.entries()) {
    add(results, await waiting.shift(), [file], at);
    if (at + IN_FLIGHT < files.length) waiting.push(start(files[at + IN_FLIGHT]));
    advance(at + 1, files.length);
    if (at < MOST_SHOWN) show(results);
  }
}

async function askOnce(files, results, signal) {
  const inputs = files.length ? [] : readers.map(read => read()), isRow = model.columns.length && inputs.length === 1 && !VERBS[verb].takesCodes;
  const sent = async row => row.constructor !== Object ? row
    : Object.fromEntries(await Promise.all(Object.entries(row).map(async ([name, cell]) => [name, cell instanceof File ? await asAddress(cell) : cell])));
  const rows = await rowsOf(await post(files.length ? form(files) : JSON.stringify({ inputs: await Promise.all(inputs.map(sent)) }), {}, signal));
  if (isRow) rows.forEach(row => row.cells = model.columns.map(({ name }) => inputs[0][name]?.name ?? inputs[0][name]));
  if (isRow) results.columns = model.columns.map(column => column.name);
  if (VERBS[verb].count === 2) [rows[0].a, rows[0].b] = files.length ? files.map(file => file.name) : inputs.map(one => JSON.stringify(one));
  add(results, rows, files);
}

async function ask(files = []) {
  job?.abort();
  const own = job = new AbortController(), warnings = [], hasTable = files.some(isTable), { together, count } = VERBS[verb];
  if (!hasTable && (kept[verb].isTable || (together && !count))) kept[verb] = fresh();  // Groups' numbers hold for one job.
  $("working").hidden = false;
  $("working").firstChild.removeAttribute("value");
  $("status").textContent = "Working\u2026";
  try {
    if (hasTable) await askTable(files, own.signal, warnings);
    else if (files.length && !together) await askEach(files, kept[verb], own.signal, warnings);
    else await askOnce(files, kept[verb], own.signal);
  } catch (error) {
    warnings.push(own.signal.aborted ? "Stopped before the end." : error instanceof TypeError ? "The server did not answer to the end. Is it still running?" : error.message);
  }
  if (job !== own) return;
  const { rows } = kept[verb], failed = rows.filter(row => row.error).length;
  const summary = `${counted(rows.length, "result")}${failed ? `, ${number(failed)} with an error` : ""}.` + (rows.length > MOST_SHOWN ? ` ${MOST_SHOWN} are shown, and all can be saved.` : "");
  $("working").hidden = true;
  $("status").replaceChildren(rows.length ? summary : "", ...warnings.slice(0, 5).map(warning));
  show(kept[verb]);
}

$("files").onchange = () => {
  held = VERBS[verb].count === 2 && held.length === 1 ? [...held, ...$("files").files] : [...$("files").files];
  $("files").value = "";
  if (VERBS[verb].count === 2 && held.length === 1) $("status").textContent = `${held[0].name}, and now the second.`;
  else if (held.length) ask(held);
};
$("ask").onsubmit = event => { event.preventDefault(); if (!$("go").hidden) ask(); };
$("fields").onchange = () => { if (verb === "translate" && held.length) ask(held); };
$("reading").onchange = () => { if (held.length) ask(held); };
$("stop").onclick = () => job.abort();
$("csv").onclick = () => download(`${kept[verb].name}.csv`, [csv(kept[verb])]);
$("zip").onclick = () => saveAll(kept[verb]);
$("clear").onclick = () => { kept[verb] = fresh(); pick(verb); };

$("about").textContent = introduction();
const offered = Object.keys(VERBS).filter(name => model.verbs.includes(name));
if (offered.length > 1) $("verbs").append(...offered.map(name => element("button", { type: "button", value: name, onclick: () => pick(name) }, VERBS[name].title)));
if (offered.length) pick(offered[0]);
