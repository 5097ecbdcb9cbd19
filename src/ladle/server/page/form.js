// The form, which changes with the verb.

let verb, readers, held = [];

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
    : element("input", column.kind === "file" ? { type: "file" }
      : column.kind === "number" && !column.unit && column.width === 1 ? { type: "number", step: "any" } : { placeholder: column.kind === "date" ? "YYYY-MM-DD" : "" });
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
  const { title, count, together, takesCodes, fields = () => [] } = VERBS[verb = name];
  const isTyped = takesCodes || (!takesFiles && (count ?? !together));
  const inputs = isTyped ? (count === 2 ? ["First: ", "Second: "] : [""]).map(typed) : [];
  readers = inputs.map(([, read]) => read);
  $("fields").replaceChildren(...fields().filter(Boolean), ...inputs.flatMap(([controls]) => controls));
  $("drop").hidden = Boolean(takesCodes) || count === 0 || (count === 2 && !takesFiles);
  $("drop").lastChild.textContent = invitation(count);
  Object.assign($("go"), { hidden: !isTyped && count !== 0, textContent: title });
  for (const button of $("verbs").children) button.ariaPressed = button.value === name;
  hold([]);
  if ($("working").hidden) $("status").replaceChildren();
  showResults();
}

// Keep the latest files, to ask again with other options. How one table was read says nothing of the next.
function hold(files) {
  held = files;
  $("reading").hidden = !files.some(isTable);
  for (const control of $("reading").querySelectorAll("[name]")) control.value = "";
}

function ask(files = []) {
  const chosen = [...new FormData($("ask"))].filter(([, value]) => value), inputs = files.length ? [] : readers.map(read => read());
  submit({ verb, files, inputs, options: { ...VERBS[verb].options?.(), ...Object.fromEntries(chosen) } });
}

$("files").onchange = () => {
  const isPair = VERBS[verb].count === 2;
  hold([...isPair && held.length === 1 ? held : [], ...$("files").files]);
  $("files").value = "";
  if (isPair && held.length === 1) $("status").textContent = `${held[0].name}, and now the second.`;
  else if (held.length) ask(held);
};
$("ask").onsubmit = event => {
  event.preventDefault();
  if (!$("go").hidden && !$("reading").contains(document.activeElement)) ask();
};
$("fields").onchange = () => { if (verb === "translate" && held.length) ask(held); };
$("reading").onchange = () => ask(held);

$("about").textContent = introduction();
const offered = Object.keys(VERBS).filter(name => model.verbs.includes(name));
if (offered.length > 1) $("verbs").append(...offered.map(name => element("button", { type: "button", value: name, onclick: () => pick(name) }, VERBS[name].title)));
if (offered.length) pick(offered[0]);
