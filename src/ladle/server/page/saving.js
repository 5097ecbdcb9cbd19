// Results as files to take away. A result is a row of the API, with the names of its pictures or sounds in `saved`.

const FORMULA = new RegExp(model.formula);
const PICTURES = { output: "result", mask: "mask", map: "map" };
const isAddress = value => typeof value === "string" && value.startsWith("data:");

// Give each of a row's pictures and sounds a file name that none of the `taken` ones has.
function nameFiles(row, taken) {
  const keys = Object.keys(PICTURES).filter(key => isAddress(row[key]));
  row.saved = Object.fromEntries(keys.map(key => {
    const own = (row.input ?? ["sample", row.label].filter(Boolean).join(" ")).replace(/\.[a-z]\w{1,4}$/i, "").slice(0, 80);
    const stem = [own, row.to, key !== "output" && key].filter(Boolean).join("-").replace(/[\\/:*?"<>|\x00-\x1f]/g, "_");
    const ending = row[key].startsWith("data:audio") ? "wav" : "png";
    let count = 1, name = row.input ? `${stem}.${ending}` : `${stem} (1).${ending}`;
    while (taken.has(name.toLowerCase())) name = `${stem} (${++count}).${ending}`;
    taken.add(name.toLowerCase());
    return [key, name];
  }));
}

const saveLinks = row => element("p", { className: "saves" }, ...Object.entries(row.saved).map(([key, name]) =>
  element("a", { href: row[key], download: name, ariaLabel: `Save ${name}` }, row.input ? `Save the ${PICTURES[key]}` : "Save")));

// A row's answers as pairs of a name and a cell. Probabilities, shares and vectors get a column for each entry.
function answers({ cells, saved, error, ...row }) {
  if (cells) delete row.input;
  return Object.entries(row).flatMap(([key, value]) =>
    value === null ? []
    : key in saved ? [[key, saved[key]]]
    : key.startsWith("box") ? [[key, [value].flat().join(" ")]]
    : typeof value === "object" ? Object.entries(value).map(([name, one]) => [`${key}_${name}`, Array.isArray(one) ? one.join(" ") : one])
    : [[key, value]]);
}

// The user's own columns, and then the answers.
function tabulated(rows, columns = []) {
  const each = rows.map(row => new Map(answers(row))), keys = new Set();
  each.forEach(own => own.forEach((_, key) => keys.add(key)));
  const unlike = name => columns.includes(name) ? unlike(`model_${name}`) : name;
  return {
    own: columns.length,
    header: [...columns, ...[...keys, "error"].map(unlike)],
    lines: rows.map((row, at) => [...columns.map((_, place) => row.cells?.[place]), ...[...keys].map(key => each[at].get(key)), row.error]),
  };
}

function csv({ rows, columns, delimiter, decimal }) {
  const separator = delimiter === ";" ? ";" : ",", mark = separator === ";" && decimal === "," ? "," : ".";
  const text = cell => typeof cell === "number" ? String(Math.abs(cell) < 1e6 ? Number(cell.toPrecision(6)) : Math.round(cell)).replace(".", mark)
    : (FORMULA.test(cell ?? "") ? "'" : "") + (cell ?? "");
  const quoted = cell => /["\r\n]/.test(cell) || cell.includes(separator) ? `"${cell.replaceAll('"', '""')}"` : cell;
  const { header, lines } = tabulated(rows, columns);
  return "\ufeff" + [header, ...lines].map(line => line.map(text).map(quoted).join(separator) + "\r\n").join("");  // Excel needs the BOM.
}

const CRC = Array.from({ length: 256 }, (_, byte) => Array(8).fill().reduce(crc => crc >>> 1 ^ (crc & 1) * 0xedb88320, byte));

// A zip of [name, bytes] pairs, stored as they are. Browsers have no way of their own to make one.
function zip(files) {
  const little = (...fields) => Uint8Array.from(fields.flatMap(([size, value]) => Array.from({ length: size }, (_, at) => value >>> 8 * at & 255)));
  const body = [], directory = [];
  let offset = 0, listSize = 0;
  for (const [text, bytes] of files) {
    const name = new TextEncoder().encode(text), crc = ~bytes.reduce((sum, byte) => CRC[(sum ^ byte) & 255] ^ sum >>> 8, -1);
    const common = little([2, 20], [2, 0x800], [4, 0], [2, 33], [4, crc], [4, bytes.length], [4, bytes.length], [2, name.length], [2, 0]);
    body.push(little([4, 0x04034b50]), common, name, bytes);
    directory.push(little([4, 0x02014b50], [2, 20]), common, little([4, 0], [2, 0], [4, 0], [4, offset]), name);
    offset += 30 + name.length + bytes.length;
    listSize += 46 + name.length;
  }
  return [...body, ...directory, little([4, 0x06054b50], [4, 0], [2, files.length], [2, files.length], [4, listSize], [4, offset], [2, 0])];
}

function download(name, parts) {
  element("a", { href: URL.createObjectURL(new Blob(parts)), download: name }).click();
}

const filesOf = rows => rows.flatMap(row => Object.entries(row.saved).map(([key, name]) => [name, row[key]]));
const bytesOf = address => Uint8Array.from(atob(address.split(",")[1]), character => character.charCodeAt());

function saveAll(results) {
  const files = filesOf(results.rows).map(([name, address]) => [name, bytesOf(address)]);
  download(`${results.name}.zip`, zip([...files, ["answers.csv", new TextEncoder().encode(csv(results))]]));
}
