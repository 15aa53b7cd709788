// The page that `savetool view` writes, opened from the disk as a developer would.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./browsers.js";
import { SITE, until } from "./harness.js";

const browser = await launch();
const folder = mkdtempSync(join(tmpdir(), "save-hecs-"));
after(() => (rmSync(folder, { recursive: true }), browser.close()));

/** A PNG of one pixel. */
const THUMBNAIL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** Opens the page of `saves`. The test fails if it throws, or asks for any other file. */
async function view(t, saves, ...flags) {
  const files = saves.map((save, at) => {
    writeFileSync(join(folder, `${at}.json`), JSON.stringify({ "save-hecs": 1, data_version: 0, ...save }));
    return `${at}.json`;
  });
  const command = ["view", ...files, ...flags, "-o", "page.html", "--force"];
  execFileSync(join(SITE, "../debug/savetool"), command, { cwd: folder, stdio: "pipe" });

  const url = pathToFileURL(join(folder, "page.html")).href;
  const profile = await browser.newProfile();
  const tab = await profile.newTab();
  const faults = [];
  tab.on("pageerror", (error) => faults.push(error));
  tab.on("request", (request) => request.url() === url || faults.push(request.url()));
  t.after(async () => {
    await profile.close();
    assert.deepEqual(faults, []);
  });
  await tab.goto(url);
  return tab;
}

const texts = (tab, selector) => tab.locator(selector).allTextContents();
const untilShown = (tab, label) => until(() => tab.textContent("#detail h3"), label);

async function search(tab, query) {
  await tab.fill("#search", query);
  return texts(tab, "#entities b");
}

const village = () => ({
  meta: { name: "Before the boss", play_time: "1h 5m", fields: { level: 12 }, thumbnail: THUMBNAIL },
  entities: [
    { id: "0v1", name: "hero", components: { health: { current: 7, max: 10 }, pets: [{ $ref: "1v1" }, { $ref: "9v1" }] } },
    { id: "1v1", components: { kind: "Grey wolf", $scene: "old inn" } },
    { id: "2v1", components: { kind: "Vase", tiles: Array.from({ length: 900 }, (_, at) => (at * at) % 251) } },
  ],
  outside: [{ id: "9v1", state: "despawned" }],
  resources: { day: 4 },
  sections: {
    "deep cave": {
      data_version: 0,
      entities: [{ id: "5v1", name: "boss", components: { hunts: { $ref: "hero" } } }],
      outside: [{ name: "hero" }],
    },
  },
});

test("it shows the thumbnail and the metadata", async (t) => {
  const tab = await view(t, [village()]);
  assert.equal(await tab.title(), "Before the boss");
  assert.match(await tab.textContent("#saves"), /play time1h 5m.*field level12/);
  assert.equal(await tab.locator("#saves img").evaluate((image) => image.naturalWidth), 1);
  assert.equal(await tab.isVisible("#notes, #changes >> nth=0"), false);
});

test("the treemap gives each key its share of the area, and leads to its entities", async (t) => {
  const tab = await view(t, [village()]);
  await tab.waitForSelector(".tile");
  const shares = await tab.locator(".tile").evaluateAll((tiles) => {
    const area = (it) => it.getBoundingClientRect().width * it.getBoundingClientRect().height;
    return tiles.map((tile) => [Number(tile.title.match(/([\d.]+)%/)[1]), (100 * area(tile)) / area(tile.parentNode)]);
  });
  assert.ok(shares.length > 5 && shares.every(([said, drawn]) => Math.abs(said - drawn) < 0.2), `${shares}`);

  await tab.click('.tile[title^="tiles"]');
  assert.deepEqual(await texts(tab, "#entities b"), ["2v1"]);
  await tab.check('[value="scenes"]');
  await tab.click('.tile[title^="deep cave"]');
  assert.deepEqual(await texts(tab, "#entities b"), ["boss"]);
});

test("entities are found by name, value, key and scene", async (t) => {
  const tab = await view(t, [village()]);
  for (const [query, found] of [
    ["", ["Resources", "hero", "1v1", "2v1", "boss"]],
    ["WOLF", ["1v1"]],
    ["hero", ["hero", "boss"]],
    ['"current: 7"', ["hero"]],
    ["has:kind vase", ["2v1"]],
    ['in:"old inn"', ["1v1"]],
    ["in:deep*", ["boss"]],
    ["dragon", []],
  ]) {
    assert.deepEqual(await search(tab, query), found, query);
  }
});

test("references are links, both ways and across scenes, and Back retraces them", async (t) => {
  const tab = await view(t, [village()]);
  assert.deepEqual(await texts(tab, "#detail dd"), ["{current: 7, max: 10}", "[1v1, a despawned entity]"]);
  await tab.click("#detail dd a");
  await untilShown(tab, "1v1");
  await tab.goBack();
  await untilShown(tab, "hero");
  await tab.click("#detail li a");
  await untilShown(tab, "boss");
  await tab.click("#detail dd a");
  await untilShown(tab, "hero");
});

test("given two saves, it shows what changed", async (t) => {
  const later = village();
  later.entities[0].components.health.current = 9;
  later.entities[2] = { id: "3v1", components: { kind: "Coin" } };
  const tab = await view(t, [village(), later], "--by", "handle");
  assert.deepEqual(await texts(tab, ".change"), ['"hero" (0v1)health › current7 → 9', "2v1removed", "3v1added"]);
  assert.deepEqual(await search(tab, "is:changed"), ["hero"]);
  assert.deepEqual(await search(tab, "is:added"), ["3v1"]);

  await tab.fill("#change-search", "removed");
  await tab.click(".change a");
  await untilShown(tab, "2v1removed");
  assert.match(await tab.textContent("#detail"), /"Vase"/);
});

test("text from a save stays text", async (t) => {
  const markup = '</script><!--<script><img src=x onerror="pwned=1"><b>&amp;';
  const save = (value) => ({
    meta: { name: `${markup}\u202e`, scene: markup, fields: { [markup]: markup }, thumbnail: btoa("<svg onload='pwned=1'/>") },
    entities: [{ name: markup, components: { [markup]: { [markup]: value, self: { $ref: markup } } } }],
    sections: { [markup]: { data_version: 0, entities: [{ components: { [markup]: value } }] } },
  });
  const tab = await view(t, [save("old"), save(markup)]);
  await until(() => tab.locator("img").count(), 0);
  assert.equal(await tab.title(), `${markup}\\u{202e}`);
  for (const selector of ["#entities b", "#detail dt", "#detail dd a", "#entities .tag:last-of-type >> nth=1"]) {
    assert.equal((await texts(tab, selector))[0], markup, selector);
  }
  assert.ok((await tab.textContent("#changes")).includes(markup));
  assert.deepEqual(await tab.evaluate(() => ["pwned" in globalThis, document.scripts.length]), [false, 2]);
});

test("of 100,000 entities it draws only those in view, and says that it leaves out the rest", async (t) => {
  const entities = Array.from({ length: 100_500 }, (_, at) => ({ id: `${at}v1`, components: { number: at } }));
  entities[0].components = { near: { $ref: "99999v1" }, far: { $ref: "100000v1" } };
  const tab = await view(t, [{ entities }], "--limit", "100000");
  assert.match(await tab.textContent("#notes"), /lists 100,000 of the save's 100,500 entities/);
  assert.ok((await tab.locator("*").count()) < 1000);
  assert.ok((await texts(tab, "#detail dd")).includes("100000v1 (not on this page)"));

  await tab.locator("#entities").evaluate((list) => (list.scrollTop = list.scrollHeight));
  await until(() => tab.locator(".row").count(), 400);
  await tab.click("#detail dd a");
  await untilShown(tab, "99999v1");
  assert.deepEqual(await search(tab, "98765"), ["98765v1"]);
  assert.equal(await tab.textContent("#entity-count"), "1 of 100,000");
});
