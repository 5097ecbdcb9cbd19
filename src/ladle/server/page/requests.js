// Jobs run one after another. A job has its verb, its options, its files or typed inputs, and gathers what it is told.

const IN_FLIGHT = 3;
const token = new URLSearchParams(location.search).get("token");
const isTable = file => !takesFiles && model.table_suffixes.some(suffix => file.name.toLowerCase().endsWith(suffix));
let queue = Promise.resolve(), stopper = new AbortController();

const asAddress = file => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
});

async function post(job, body, more) {
  const headers = { Accept: "application/x-ndjson", ...token && { Authorization: `Bearer ${token}` } };
  const response = await fetch(`${job.verb}?${new URLSearchParams({ ...job.options, ...more })}`, { method: "POST", headers, body, signal: job.signal });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server failed, with the status ${response.status}.` }));
  throw Object.assign(new Error(detail[0]?.msg ?? detail), { status: response.status });
}

// The parts of an answer: first what is known of the inputs, and then their rows as they are done.
async function* partsOf(job, body, more) {
  const reader = (await post(job, body, more)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const part of lines.map(line => JSON.parse(line))) {
      part.warnings?.forEach(one => job.warnings.add(one));
      part.notes?.forEach(one => job.notes.add(one));
      yield part;
    }
  }
}

async function rowsOf(job, body, more) {
  const rows = [];
  for await (const part of partsOf(job, body, more)) rows.push(...part.rows ?? []);
  return rows;
}

function form(files, byNumber = false) {
  const body = new FormData();
  files.forEach((file, at) => body.append("files", file, byNumber ? `${at} ${file.name}` : file.name));
  return body;
}

function advance(done, total, isShown) {
  Object.assign($("working").firstChild, { max: total, value: done });
  $("status").textContent = `${number(done)} of ${number(total)} are done.`;
  if (isShown) showResults();
}

async function askTable(job, results) {
  for await (const part of partsOf(job, form(job.files))) {
    const isShown = results.rows.length < MOST_SHOWN;
    if (part.rows) add(results, part.rows, job);
    else Object.assign(results, part);
    advance(part.done ?? 0, results.total, isShown);
  }
}

// Each file is a request of its own, so there may be any number of them, and one that is refused fails alone.
async function askEach(job, results) {
  const { files } = job;
  let pictures = takesFiles && VERBS[job.verb].pictures?.(files.length) || [];
  const ask = async (file, [richest, ...others]) => {
    try {
      return await rowsOf(job, form([file]), richest);
    } catch (error) {
      if (![400, 413].includes(error.status)) throw error;
      if (!richest) return [{ input: file.name, error: error.message.replace(/\.$/, "") }];
      if (error.status === 413) job.warnings.add(`${file.name} is too large to be drawn on.`);
      else pictures = others;  // This net cannot draw them.
      return ask(file, others);
    }
  };
  const start = file => { const rows = ask(file, pictures); rows.catch(() => {}); return rows; };
  const waiting = files.slice(0, IN_FLIGHT).map(start);
  for (const [at, file] of files.entries()) {
    add(results, await waiting.shift(), job, [file], at);
    if (at + IN_FLIGHT < files.length) waiting.push(start(files[at + IN_FLIGHT]));
    advance(at + 1, files.length, at < MOST_SHOWN);
  }
}

// Two files may have one name, so they are numbered for the request.
async function askTogether(job, results) {
  const rows = await rowsOf(job, form(job.files, job.verb !== "verify")), [a, b] = job.files.map(file => file.name);
  const named = (row, file = job.files[parseInt(row.input)]) => file ? { ...row, input: file.name, [FILE]: file } : { a, b, ...row };
  add(results, rows.map(row => named(row)), job, job.files);
}

async function askTyped(job, results) {
  const cell = async value => value instanceof File ? asAddress(value) : value, isRow = input => input?.constructor === Object;
  const sent = async input => isRow(input) ? Object.fromEntries(await Promise.all(Object.entries(input).map(async ([name, value]) => [name, await cell(value)]))) : input;
  const rows = await rowsOf(job, JSON.stringify({ inputs: await Promise.all(job.inputs.map(sent)) })), [first, second] = job.inputs;
  if (second !== undefined) [rows[0].a, rows[0].b] = job.inputs.map(one => typeof one === "string" ? one : JSON.stringify(one));
  else if (isRow(first)) {
    results.columns = model.columns.map(column => column.name);
    rows[0].cells = results.columns.map(name => first[name]?.name ?? first[name]);
  }
  add(results, rows, job);
}

async function carryOut(job) {
  const table = job.files.find(isTable), results = resultsFor(job.verb, table), before = results.rows.length;
  $("working").hidden = false;
  $("working").firstChild.removeAttribute("value");
  $("status").textContent = "Working\u2026";
  $("progress").scrollIntoView({ block: "nearest" });
  try {
    await (table ? askTable : !job.files.length ? askTyped : VERBS[job.verb].together ? askTogether : askEach)(job, results);
  } catch (error) {
    results.isCut ||= results.rows.length > before;
    job.warnings.add(job.signal.aborted ? "Stopped before the end." : error instanceof TypeError ? "The server did not answer. Is it still running?" : error.message);
    if (error.message.includes("the option")) $("reading").open = true;
  }
  $("working").hidden = true;
  $("status").replaceChildren(results.rows.length > before ? summary(results) : "", ...[...job.warnings].slice(0, 5).map(warning), ...[...job.notes].map(soft));
  showResults();
}

function submit(job) {
  const whole = { ...job, signal: stopper.signal, warnings: new Set(), notes: new Set() };
  queue = queue.then(() => carryOut(whole));
}

$("stop").onclick = () => { stopper.abort(); stopper = new AbortController(); };
