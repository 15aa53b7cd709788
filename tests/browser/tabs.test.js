// One tab plays at a time, in a game that has slots and documents and no `Saves`.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ENGINE, launch } from "./browsers.js";
import { CHROMIUM_ONLY, hang, newPlayer, openFramed, openProbe, until } from "./harness.js";
import { STORES } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

for (const store of STORES) {
  test(`${store}: a new tab takes over, and the old one saves, stops and can take the game back`, async (t) => {
    const player = await newPlayer(t, browser, { portal: store });
    const old = await openProbe(player, { store });
    await old.save_level("a", 1);
    await old.save_level_on_hide("last", 2);

    const fresh = await openProbe(player, { store });
    assert.deepEqual([await fresh.load_level("last"), await fresh.load_level("a")], ["2", "1"]);
    assert.deepEqual([await old.ownership(), await fresh.ownership()], ["Lost", "Held"]);
    assert.equal(await fresh.save_level("a", 3), "ok");
    assert.equal(await fresh.swap_volume(7), 0);
    for (const outcome of [await old.save_level("b", 4), await old.delete("a"), await old.clear()]) assert.equal(outcome, "TakenOver");

    assert.equal(await old.take_over(), "ok");
    assert.deepEqual([await old.load_level("a"), await old.swap_volume()], ["3", 7]);
    assert.deepEqual([await old.save_level("a", 5), await fresh.save_level("c", 6)], ["ok", "TakenOver"]);
    assert.deepEqual(await old.tab.evaluate(() => portal.broken), []);
  });
}

for (const store of ["indexed_db", "local_storage", "youtube_playables"]) {
  test(`${store}: a tab that hangs is robbed, and what it does on waking fails`, async (t) => {
    const player = await newPlayer(t, browser, { portal: store });
    const [old, fresh] = [await openProbe(player, { store }), await openProbe(player, { store })];
    await old.save_level("a", 1);
    const wake = await hang(player, old.tab, () => callProbe("write", "a.save", "stale"));
    assert.equal(await fresh.load_level("a"), "1");
    assert.equal(await fresh.save_level("a", 2), "ok");
    assert.equal(await wake(), "TakenOver");
    assert.deepEqual([await old.ownership(), await fresh.ownership(), await fresh.load_level("a")], ["Lost", "Held", "2"]);
    assert.deepEqual([await old.take_over(), await old.load_level("a")], ["ok", "2"]);
  });
}

// Chromium, as its driver starts it, denies such a frame all storage.
test("in another site's frame too, a tab hands over and one that hangs is robbed", { skip: ENGINE === "chromium" }, async (t) => {
  const player = await newPlayer(t, browser);
  const [old, fresh] = [await openProbe(player, { open: openFramed }), await openProbe(player, { open: openFramed })];
  await old.start();
  await old.save_level_on_hide("a", 1);
  assert.deepEqual([await fresh.load_level("a"), await old.save_level("a", 2)], ["1", "TakenOver"]);

  const wake = await hang(player, fresh.tab, () => callProbe("write", "a.save", "stale"));
  assert.deepEqual([await old.take_over(), await wake(), await old.load_level("a")], ["ok", "TakenOver", "1"]);
});

test("a tab that has crashed is not waited for", CHROMIUM_ONLY, async (t) => {
  const player = await newPlayer(t, browser);
  const old = await openProbe(player);
  await old.save_level("a", 1);
  const devtools = await player.profile.newCDPSession(old.tab);
  // The command gets no answer from the tab that it ends.
  await Promise.all([old.tab.waitForEvent("crash"), void devtools.send("Page.crash").catch(() => {})]);
  const fresh = await openProbe(player);
  assert.deepEqual([await fresh.load_level("a"), await fresh.save_level("a", 2)], ["1", "ok"]);
});

test("a slow upload is waited for longer than a silent tab", async (t) => {
  const store = "youtube_playables";
  const player = await newPlayer(t, browser, { portal: store });
  const old = await openProbe(player, { store });
  await old.start();
  await old.save_level_on_hide("a", 9);
  await old.tab.evaluate(() => {
    const { saveData } = ytgame.game;
    ytgame.game.saveData = (data) => new Promise((resolve) => setTimeout(resolve, 6500)).then(() => saveData(data));
  });
  assert.equal(await (await openProbe(player, { store })).load_level("a"), "9");
});

test("of three tabs the last to ask plays, also when two ask at once", async (t) => {
  const player = await newPlayer(t, browser);
  const tabs = [await openProbe(player), await openProbe(player), await openProbe(player)];
  const writers = async () => {
    const outcomes = [];
    for (const game of tabs) outcomes.push(await game.write("key", "value"));
    return outcomes.join(" ");
  };
  for (const [at, game] of tabs.entries()) {
    assert.equal(await game.load_level("a"), at === 0 ? "NotFound" : `${at}`);
    assert.equal(await game.save_level("a", at + 1), "ok");
  }
  assert.equal(await writers(), "TakenOver TakenOver ok");

  const wake = await hang(player, tabs[2].tab);
  await tabs[0].tab.evaluate(() => void (globalThis.asking = callProbe("take_over")));
  await until(() => tabs[1].tab.evaluate(async () => (await navigator.locks.query()).pending.length > 0), true);
  await tabs[1].tab.evaluate(() => void (globalThis.asking = callProbe("take_over")));
  assert.equal(await tabs[0].tab.evaluate(() => asking), "TakenOver");
  await wake();
  assert.equal(await tabs[1].tab.evaluate(() => asking), "ok");
  assert.equal(await writers(), "TakenOver ok TakenOver");
});

test("a page's stores are handed over together, and one that it opens later takes nothing back", async (t) => {
  const player = await newPlayer(t, browser);
  const old = await openProbe(player);
  const inNewStore = (store) => old.tab.evaluate((store) => callOn(newProbe(store), "write", "key", "value"), store);
  assert.equal(await old.save_level("a", 1), "ok");
  assert.deepEqual([await inNewStore("indexed_db"), await inNewStore("local_storage"), await old.save_level("a", 2)], ["ok", "ok", "ok"]);

  const fresh = await openProbe(player);
  await fresh.start();
  for (const store of ["indexed_db", "local_storage", "poki"]) assert.equal(await inNewStore(store), "TakenOver", store);
  assert.equal(await fresh.ownership(), "Held");
});

test("a tab of another game takes nothing over", async (t) => {
  const player = await newPlayer(t, browser);
  const games = [await openProbe(player, { game: "one" }), await openProbe(player, { game: "two" })];
  for (const game of [...games, ...games]) assert.equal(await game.save_level("a", 1), "ok");
});

test("without Web Locks a stale tab still overwrites nothing", async (t) => {
  const player = await newPlayer(t, browser);
  const [stale, fresh] = [await openProbe(player), await openProbe(player)];
  for (const { tab } of [stale, fresh]) await tab.evaluate(() => void delete Navigator.prototype.locks);
  await stale.save_level("a", 1);
  assert.deepEqual([await fresh.load_level("a"), await fresh.save_level("a", 2)], ["1", "ok"]);
  assert.equal(await stale.save_level("a", 3), "Conflict");
});
