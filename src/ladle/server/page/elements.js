// The pieces of the page. Children are nodes or plain strings, so nothing from the user or the model is read as HTML.

const $ = id => document.getElementById(id);
const percent = share => share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`;
const number = value => value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const listed = names => names.slice(0, 12).join(", ") + (names.length > 12 ? ` and ${names.length - 12} more` : "");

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

function shown(value) {
  if (Array.isArray(value)) return value.map(shown).join(", ");
  return typeof value === "number" ? number(value) : String(value ?? "");
}

// A file, a `data:` address, a table's row or a list of numbers.
function medium(source) {
  if (source instanceof Node) return source;
  if (Array.isArray(source)) return soft(shown(source));
  if (Object.getPrototypeOf(source) === Object.prototype) return element("div", {}, ...Object.entries(source).map(([name, value]) => soft(`${name}: ${shown(value)}`)));
  const isFile = source instanceof File, src = isFile ? URL.createObjectURL(source) : source;
  const isSound = isFile ? model.modality === "sound" : src.startsWith("data:audio");
  return isSound ? element("audio", { src, controls: true }) : element("img", { src, alt: isFile ? source.name : "The model's result", onerror() { this.remove(); } });
}

// A photo with a numbered frame round each face. A box is "left top width height".
function marked(file, boxes) {
  const image = medium(file), whole = element("div", { className: "marked" }, image);
  image.onload = () => whole.append(...boxes.map((box, at) => {
    const frame = element("span", {}, boxes.length > 1 && String(at + 1)), sides = [image.naturalWidth, image.naturalHeight];
    box.split(" ").forEach((pixels, side) => frame.style[["left", "top", "width", "height"][side]] = `${100 * pixels / sides[side % 2]}%`);
    return frame;
  }));
  return whole;
}

function card(media, ...rest) {
  return element("article", { className: "panel" }, element("div", { className: "media" }, ...media.filter(Boolean).map(medium)), ...rest);
}

// The answers come first, so that they show on a narrow screen.
function grid({ header, lines, own }) {
  const line = (tag, cells) => element("tr", {}, ...[...cells.slice(own), ...cells.slice(0, own)].map(
    (cell, at) => element(tag, { className: at < cells.length - own ? "answer" : "" }, shown(cell))));
  const table = element("table", {}, line("th", header), ...lines.map(cells => line("td", cells)));
  return element("section", { className: "panel rows", tabIndex: 0, ariaLabel: "The table with its answers" }, table);
}
