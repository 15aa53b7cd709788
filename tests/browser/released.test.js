// What version 0.1.0 stored must open. The files in `released/` are what it left in each store.
// Never rewrite them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { launch } from "./browsers.js";
import { newPlayer, openProbe, openTab, until } from "./harness.js";
import { goldOf, shows, url } from "./idle.js";
import { newAccount, STORES } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

async function fillBrowser(stored) {
  const revive = (_, value) => (value?.base64 ? Uint8Array.from(atob(value.base64), (it) => it.charCodeAt(0)) : value);
  const { localStorage: items, indexedDB: databases } = JSON.parse(stored, revive);
  for (const [item, value] of Object.entries(items)) localStorage.setItem(item, value);
  for (const [name, stores] of Object.entries(databases)) {
    const opening = indexedDB.open(name, 1);
    opening.onupgradeneeded = () => {
      for (const [storeName, records] of Object.entries(stores)) {
        const store = opening.result.createObjectStore(storeName);
        for (const [key, value] of Object.entries(records)) store.put(value, key);
      }
    };
    await new Promise((resolve) => (opening.onsuccess = resolve));
    opening.result.close();
  }
}

async function returningPlayer(t, file, portal, changes) {
  const stored = readFileSync(new URL(`released/${file}.json`, import.meta.url), "utf8");
  const player = await newPlayer(t, browser, { portal, account: { ...newAccount(JSON.parse(stored).portal), ...changes } });
  await (await openTab(player, "/blank.html")).evaluate(fillBrowser, stored);
  return player;
}

const SLOT_FILES = [
  ...STORES.map((store) => ({ file: store, store, portal: store })),
  { file: "playgama", store: "playgama", portal: "playgama_1" },
  { file: "playgama-guest", store: "playgama", portal: "playgama", player: null },
  { file: "playgama-guest", store: "playgama", portal: "playgama" },
];

for (const { file, store, portal, player = "ada" } of SLOT_FILES) {
  test(`slots, backups and trash of ${file} open on ${portal}, for ${player ?? "a guest"}`, async (t) => {
    const game = await openProbe(await returningPlayer(t, `slots-${file}`, portal, { player }), { store });
    assert.deepEqual(await game.list(), ["Глава 1/2 Good", "a Good"]);
    assert.deepEqual([await game.load_level("Глава 1/2"), await game.load_level("a")], ["3", "2"]);
    assert.deepEqual([await game.backups(), await game.trash()], [1, ["gone"]]);
    assert.equal(await game.save_level("a", 9), "ok");
    await game.tab.evaluate(() => portal.sync());
    await game.tab.reload();
    assert.deepEqual(await game.list(), ["a Good", "Глава 1/2 Good"]);
    assert.equal(await game.load_level("a"), "9");
  });
}

test("playgama: a save that Bridge kept in localStorage after a failed upload comes back", async (t) => {
  const game = await openProbe(await returningPlayer(t, "slots-playgama-failed-upload", "playgama"), { store: "playgama" });
  assert.deepEqual(await game.list(), ["a-guest Good", "Глава 1/2 Good", "a Good"]);
  assert.deepEqual([await game.load_level("a-guest"), await game.load_level("a")], ["5", "2"]);
});

for (const [file, store, gold] of [...STORES.map((store) => [store, store, 0]), ["closed-while-saving", "indexed_db", 100]]) {
  test(`the idle game and its settings go on from ${file}`, async (t) => {
    const tab = await openTab(await returningPlayer(t, `idle-${file}`, store), url(store));
    await shows(tab, "miners", "1$");
    assert.ok((await goldOf(tab)) >= gold);
    await until(() => tab.evaluate(() => document.documentElement.className), "dark");
  });
}
