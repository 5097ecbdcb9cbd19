// Results stay until they are cleared. A table has its own, and a verb's other answers gather in one set.

const MOST_SHOWN = 256;
const allResults = [];  // The latest first.

function resultsFor(verb, table) {
  const isAlone = Boolean(table) || verb === "cluster";  // The numbers of groups hold for one job.
  const known = isAlone ? -1 : allResults.findIndex(one => one.verb === verb && !one.isAlone);
  const name = table ? table.name.replace(/\.\w+$/, " with answers") : "answers";
  allResults.unshift(...known < 0 ? [{ verb, table, isAlone, name, rows: [], cards: [], taken: new Set() }] : allResults.splice(known, 1));
  return allResults[0];
}

// Add a request's rows. Their cards go to a `place` before those of earlier jobs.
function add(results, rows, job, files = [], place = 0) {
  const { kept = row => row, cards } = VERBS[results.verb], own = rows.map((row, at) => kept(row, at, job.options));
  for (const row of own) {
    nameFiles(row, results.taken);
    results.rows.push(row);
  }
  if (!results.table && place < MOST_SHOWN) results.cards.splice(place, 0, ...cards(own, files));
  results.cards.splice(MOST_SHOWN);
}

function summary({ rows, table, isCut }) {
  const failed = rows.filter(row => row.error).length;
  return `${table ? `${table.name}: ` : ""}${counted(rows.length, "result")}${failed ? `, ${number(failed)} with an error` : ""}.`
    + (rows.length > MOST_SHOWN ? ` ${MOST_SHOWN} are shown, and all can be saved.` : "") + (isCut ? " A job stopped before its end." : "");
}

function section(results) {
  const button = (text, onclick, className = "") => element("button", { onclick, className }, text), files = filesOf(results.rows).length;
  const tools = element("div", { className: "tools" },
    button("Save the answers as CSV", () => download(`${results.name}.csv`, [csv(results)])),
    files > 0 && button(files > 1 ? `Save all ${number(files)} files` : "Save as a zip", () => saveAll(results)),
    button("Clear", () => { allResults.splice(allResults.indexOf(results), 1); $("status").replaceChildren(); showResults(); }, "quiet"),
    soft(summary(results)));
  const parts = results.table ? [grid(tabulated(results.rows.slice(0, MOST_SHOWN), results.columns))] : results.cards;
  const isSmall = results.verb === "sample" && model.modality === "image";
  return element("section", {}, tools, element("div", { className: isSmall ? "cards small" : "cards" }, ...parts));
}

function showResults() {
  $("results").replaceChildren(...allResults.filter(one => one.verb === verb && one.rows.length).map(section));
}
