// Shows the data that `savetool view` has put into the page. `values.rs` gives the form of an entry.
// Text from a save only ever becomes a text node or a tooltip.

const byId = (id) => document.getElementById(id);
const { save, entities: entries } = JSON.parse(byId("data").textContent);

/** A list gets so many more rows each time that its end comes into view. */
const ROWS_AT_ONCE = 200;
/** Of the references to an entry, and of its changes. */
const MOST_IN_DETAIL = 200;
/** Where the titles and values of an entry begin. */
const FIRST_VALUE = 3;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) {
    if (child) made.append(typeof child === "string" ? visible(child) : child);
  }
  return made;
}

/** Control characters are spelt out, since they can hide or reorder the text around them. */
const visible = (text) =>
  text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);

const count = (number) => number.toLocaleString("en");

function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(number, 1)) / 10));
  const amount = (number / 1024 ** power).toFixed(power === 0 ? 0 : 1);
  return `${amount} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Fills `list` with the first of `items`, and with more as it is scrolled. */
function fill(list, items, makeRow) {
  let shown = 0;
  function addRows() {
    list.append(...items.slice(shown, (shown += ROWS_AT_ONCE)).map(makeRow));
  }
  list.replaceChildren(items.length ? "" : element("p", "faint", "Nothing to show."));
  list.scrollTop = 0;
  list.onscroll = () => {
    if (list.scrollTop + 2 * list.clientHeight >= list.scrollHeight) addRows();
  };
  addRows();
}

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

// The saves

function showSaves() {
  for (const [position, { file, name, facts, thumbnail }] of save.saves.entries()) {
    const when = save.saves.length === 1 ? "" : ["Before: ", "After: "][position];
    const list = element("dl");
    for (const [fact, value] of facts) {
      list.append(element("div", "", element("dt", "", fact), element("dd", "", value)));
    }
    const text = element("div", "", element("p", "faint", when + file), element("h1", "", name || file), list);
    byId("saves").append(element("div", "card save", thumbnail && picture(thumbnail), text));
    document.title = visible(name || file);
  }
  byId("notes").append(...save.notes.map((note) => element("li", "", note)));
}

function picture(base64) {
  const image = element("img");
  image.alt = "The save's thumbnail";
  image.onerror = () => image.replaceWith(element("p", "faint", "The browser cannot show the thumbnail."));
  // A browser tells the kinds of bitmap apart by their bytes, and takes none of them for SVG.
  image.src = `data:image/png;base64,${base64}`;
  return image;
}

// The treemap

function showTreemap() {
  const options = new FormData(byId("treemap-options"));
  const measure = options.get("measure");
  const tiles = save[options.get("by")].filter((tile) => tile[measure] > 0);
  tiles.sort((a, b) => b[measure] - a[measure]);
  const total = tiles.reduce((sum, tile) => sum + tile[measure], 0);
  const map = byId("treemap");
  const boxes = squarify(tiles.map((tile) => tile[measure] / total), map.clientWidth, map.clientHeight);
  byId("byte-count").textContent = bytes(total);
  map.replaceChildren();
  for (const [position, tile] of tiles.entries()) {
    const share = `${((100 * tile[measure]) / total).toFixed(1)}%`;
    map.append(tileButton(tile, bytes(tile[measure]), share, boxes[position], position));
  }
}

function tileButton({ title, detail, shape, search }, size, share, box, position) {
  const button = element("button", "tile");
  const lines = [element("b", "", title), ...[size, share, detail].map((line) => element("span", "", line))];
  if (box.width > 44) button.append(...lines.slice(0, Math.max(0, Math.floor((box.height - 8) / 18))));
  button.title = [title, size, share, detail, shape].filter(Boolean).map(visible).join("\n");
  for (const side in box) button.style[side] = `${box[side]}px`;
  // Steps of the golden angle keep neighbours apart.
  button.style.background = search ? `hsl(${215 + position * 137.5} var(--tile))` : "var(--line)";
  button.disabled = !search;
  button.onclick = () => {
    byId("search").value = /\s/.test(search) ? search.replace(/:(.*)/s, ':"$1"') : search;
    showEntries();
    byId("entities-section").scrollIntoView();
  };
  return button;
}

/** A box for each of the descending `shares`, in strips whose boxes are as square as can be. */
function squarify(shares, width, height) {
  const areas = shares.map((share) => share * width * height);
  const free = { left: 0, top: 0, width, height };
  const boxes = [];
  while (boxes.length < areas.length) {
    const [along, across, start, edge] =
      free.width > free.height ? ["height", "width", "top", "left"] : ["width", "height", "left", "top"];
    const first = boxes.length;
    let [end, sum, best] = [first, 0, Infinity];
    for (; end < areas.length; end++) {
      const square = ((sum + areas[end]) / free[along]) ** 2;
      const worstRatio = Math.max(areas[first] / square, square / areas[end]);
      if (worstRatio > best) break;
      [sum, best] = [sum + areas[end], worstRatio];
    }
    const thickness = sum / free[along];
    let offset = free[start];
    for (const area of areas.slice(first, end)) {
      boxes.push({ [start]: offset, [edge]: free[edge], [along]: area / thickness, [across]: thickness });
      offset += area / thickness;
    }
    free[edge] += thickness;
    free[across] -= thickness;
  }
  return boxes;
}

// The entities

const labelOf = (number) => entries[number][2] ?? entries[number][1] ?? "Resources";
const isEntity = (number) => entries[number][1] !== null;

function placeOf(number) {
  const [scene, isRemoved] = save.places[entries[number][0]];
  return { scene, isRemoved };
}

function valuesOf(number) {
  const [entry, values] = [entries[number], []];
  for (let at = FIRST_VALUE; at < entry.length; at += 2) {
    const [key, title] = save.titles[entry[at]];
    values.push({ key, title, pieces: typeof entry[at + 1] === "string" ? [entry[at + 1]] : entry[at + 1] });
  }
  return values;
}

function linkTo(number, ...children) {
  const link = element("a", "", ...children);
  link.href = `#${number}`;
  return link;
}

/** What a search looks through, for each entry. It is made for the first one. */
let texts;

function textOf(number) {
  const parts = [labelOf(number), entries[number][1], placeOf(number).scene];
  for (const { title, pieces } of valuesOf(number)) {
    parts.push(title, pieces.map((piece) => (typeof piece === "number" ? labelOf(piece) : piece)).join(""));
  }
  return parts.join("\n").toLowerCase();
}

/** A function that says whether the entry of some number fits one term of a search. */
function testFor(filter, word) {
  const fits = (name) => name === word || (word.endsWith("*") && name.startsWith(word.slice(0, -1)));
  if (filter === "has") {
    const isWanted = save.titles.map(([key]) => fits(key));
    if (fits("$name")) return (number) => entries[number][2] !== null;
    return (number) => entries[number].some((it, at) => at >= FIRST_VALUE && at % 2 === 1 && isWanted[it]);
  }
  if (filter === "in") {
    const isInLiveScene = ({ key, pieces }) => key === "$scene" && fits(String(pieces[0]).slice(1, -1));
    return (number) => {
      const { scene } = placeOf(number);
      return scene === null ? valuesOf(number).some(isInLiveScene) : fits(scene);
    };
  }
  if (filter === "is") {
    return (number) => word === statusOf(number) || word === (placeOf(number).scene === null ? "live" : "stored");
  }
  texts ??= entries.map((_, number) => textOf(number));
  const lowercase = word.toLowerCase();
  return (number) => texts[number].includes(lowercase);
}

function showEntries() {
  const terms = byId("search").value.matchAll(/(?:(has|in|is):)?(?:"([^"]*)"|(\S+))/g);
  const tests = Array.from(terms, ([, filter, quoted, word]) => testFor(filter, quoted ?? word));
  const all = [...entries.keys()];
  const found = all.filter((number) => tests.every((test) => test(number)));
  const [some, total] = [found, all].map((numbers) => count(numbers.filter(isEntity).length));
  byId("entity-count").textContent = tests.length ? `${some} of ${total}` : total;
  fill(byId("entities"), found, entryRow);
}

function entryRow(number) {
  const { scene } = placeOf(number);
  const keys = valuesOf(number).map(({ key }) => key).filter((key) => !key.startsWith("$"));
  const sceneTag = scene !== null && element("span", "tag", scene);
  const row = linkTo(number, element("b", "", labelOf(number)), statusTag(number), sceneTag, keys.join(", "));
  row.className = "row";
  if (number === chosen()) row.setAttribute("aria-current", "true");
  return row;
}

/** The entry that the address names, so that Back retraces the links that were followed. */
function chosen() {
  const number = Number(location.hash.slice(1) || NaN);
  return number in entries ? number : firstEntity;
}

function showDetail() {
  const number = chosen();
  const detail = byId("detail");
  byId("entities").querySelector("[aria-current]")?.removeAttribute("aria-current");
  byId("entities").querySelector(`[href="#${number}"]`)?.setAttribute("aria-current", "true");
  if (!(number in entries)) return detail.replaceChildren(element("p", "faint", "The page has no entities."));

  const [, id, name] = entries[number];
  const { scene } = placeOf(number);
  const place = scene === null ? "in the live world" : `in the stored scene ${scene}`;
  const list = element("dl");
  for (const { title, pieces } of valuesOf(number)) {
    list.append(element("dt", "", title), element("dd", "", ...pieces.map(pieceNode)));
  }
  detail.replaceChildren(
    element("h3", "", labelOf(number), statusTag(number)),
    element("p", "faint", name === null ? place : `${id}, ${place}`),
    list,
  );
  addList(detail, "Changes", changesOf.get(number) ?? [], (change) => [whatOf(change), " ", sidesOf(change)]);
  addList(detail, "Referred to by", referrersOf(number), ({ from, title }) => [
    linkTo(from, labelOf(from)),
    element("span", "faint", ` ${title}`),
  ]);
  detail.scrollTop = 0;
}

function pieceNode(piece) {
  if (typeof piece === "number") return linkTo(piece, labelOf(piece));
  return typeof piece === "string" ? piece : element("i", "faint", piece[0]);
}

function addList(parent, heading, items, makeChildren) {
  if (items.length === 0) return;
  const rows = items.slice(0, MOST_IN_DETAIL).map((item) => element("li", "", ...makeChildren(item)));
  if (items.length > rows.length) rows.push(element("li", "faint", `and ${count(items.length - rows.length)} more`));
  parent.append(element("h4", "", heading), element("ul", "", ...rows));
}

function referrersOf(number) {
  const found = [];
  for (const [from, entry] of entries.entries()) {
    for (let at = FIRST_VALUE; at < entry.length; at += 2) {
      const value = entry[at + 1];
      if (typeof value !== "string" && value.includes(number)) found.push({ from, title: save.titles[entry[at]][1] });
    }
  }
  return found;
}

// The changes

const changes = (save.changes ?? []).map(([entry, owner, key, field, left, right]) => ({ entry, owner, key, field, left, right }));
const changesOf = new Map();
for (const change of changes) {
  if (!changesOf.has(change.entry)) changesOf.set(change.entry, []);
  changesOf.get(change.entry).push(change);
}

const isOfWhole = (change) => change.key === null && change.field === null;
const whatOf = ({ key, field }) => [key, field].filter((it) => it !== null).join(" › ");

function statusOf(number) {
  if (placeOf(number).isRemoved) return "removed";
  if (!changesOf.has(number)) return null;
  return changesOf.get(number).some(isOfWhole) ? "added" : "changed";
}

function statusTag(number) {
  const status = statusOf(number);
  return status && element("span", `tag ${{ removed: "old", added: "new", changed: "" }[status]}`, status);
}

function sidesOf(change) {
  const { left, right } = change;
  if (isOfWhole(change)) return left === null ? element("span", "new", "added") : element("span", "old", "removed");
  const side = (text, className) => element("span", text === null ? "faint" : className, text ?? "(absent)");
  return element("span", "sides", side(left, "old"), " → ", side(right, "new"));
}

function changeRow(change) {
  const owner = change.entry === null ? change.owner : linkTo(change.entry, change.owner);
  return element("div", "change", element("span", "", owner), element("span", "", whatOf(change)), sidesOf(change));
}

function showChanges() {
  const words = wordsOf(byId("change-search").value);
  const found = changes.filter((change) => {
    const whole = change.left === null ? "added" : "removed";
    change.text ??= [change.owner, whatOf(change), isOfWhole(change) ? whole : [change.left, change.right]].join("\n").toLowerCase();
    return words.every((word) => change.text.includes(word));
  });
  const total = changes.length ? count(changes.length) : "The saves are the same.";
  byId("change-count").textContent = words.length ? `${count(found.length)} of ${count(changes.length)}` : total;
  fill(byId("changes"), found, changeRow);
}

const firstEntity = Math.max(0, entries.findIndex((entry) => entry[1] !== null));
showSaves();
showEntries();
showDetail();
if (save.changes) {
  byId("changes-section").hidden = false;
  byId("search").placeholder = "Search, has:KEY, in:SCENE, is:changed";
  showChanges();
}
new ResizeObserver(showTreemap).observe(byId("treemap"));
byId("treemap-options").onchange = showTreemap;
byId("search").oninput = showEntries;
byId("change-search").oninput = showChanges;
addEventListener("hashchange", () => {
  showDetail();
  byId("detail").scrollIntoView({ block: "nearest" });
});
