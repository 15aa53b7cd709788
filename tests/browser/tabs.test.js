// One tab plays at a time, in a game that has slots and documents and no `Saves`.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ENGINE, launch } from "./browsers.js";
import { CHROMIUM_ONLY, hang, newPlayer, openFramed, openProbe, until } from "./harness.js";
import { newAccount, STORES } from "./stand-ins.js";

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

/** From now until `catchUp()`, the page sees none of what other tabs write to localStorage. */
function holdBackLocalStorage() {
  const real = localStorage;
  const calls = {
    getItem: (item) => copy[item] ?? null,
    setItem: (item, value) => real.setItem(item, (copy[item] = String(value))),
    removeItem: (item) => (delete copy[item], real.removeItem(item)),
  };
  const copy = Object.assign(Object.create(calls), real);
  Object.defineProperty(globalThis, "localStorage", { value: copy, configurable: true });
  globalThis.catchUp = () => void Object.defineProperty(globalThis, "localStorage", { value: real });
}

/** Two tabs. The first still sees level 1, and the second has the game and has saved level 2. */
async function staleAndFresh(t, store) {
  const player = await newPlayer(t, browser, { portal: store, account: { ...newAccount(), player: null } });
  const [stale, fresh] = [await openProbe(player, { store }), await openProbe(player, { store })];
  await stale.save_level("a", 1);
  assert.equal(await fresh.load_level("a"), "1");
  await stale.tab.evaluate(holdBackLocalStorage);
  assert.equal(await fresh.save_level("a", 2), "ok");
  return [stale, fresh];
}

for (const [store, isClosed] of [["local_storage", false], ["local_storage", true], ["playgama", false]]) {
  test(`${store}: a tab that sees localStorage late waits for the saves of one that ${isClosed ? "was closed" : "hands over"}`, async (t) => {
    const [stale, fresh] = await staleAndFresh(t, store);
    if (isClosed) await fresh.tab.close();
    assert.equal(await stale.take_over(), "ok");
    await stale.tab.evaluate(() => void (globalThis.loaded = callProbe("load_level", "a")));
    await sleep(700);
    await stale.tab.evaluate(() => catchUp());
    assert.deepEqual([await stale.tab.evaluate(() => loaded), await stale.save_level("a", 3)], ["2", "ok"]);
  });
}

test("a tab that the other's saves do not reach neither loads nor saves", async (t) => {
  const [stale] = await staleAndFresh(t, "local_storage");
  assert.equal(await stale.take_over(), "ok");
  const outcomes = await stale.tab.evaluate(async () => {
    // Each pause is over at once and seems to have taken a second, which uses up the tab's patience.
    const real = setTimeout;
    let now = performance.now();
    performance.now = () => now;
    globalThis.setTimeout = (wake) => queueMicrotask(() => wake((now += 1000)));
    const outcomes = [await callProbe("load_level", "a"), await callProbe("write", "a.save", "stale")];
    globalThis.setTimeout = real;
    delete performance.now;
    catchUp();
    return outcomes;
  });
  assert.deepEqual(outcomes, ["Unavailable", "Unavailable"]);
  assert.equal(await stale.load_level("a"), "2");
});

/** Makes the page's messages to other tabs arrive `millis` late. */
function delayMessages(millis) {
  const { postMessage } = BroadcastChannel.prototype;
  BroadcastChannel.prototype.postMessage = function (message) {
    setTimeout(postMessage.bind(this, structuredClone(message)), millis);
  };
}

test("a tab whose messages are late keeps the game until they have arrived", async (t) => {
  // This SDK has not uploaded the save, so only a message can bring it.
  const store = "crazy_games";
  const player = await newPlayer(t, browser, { portal: store });
  const old = await openProbe(player, { store });
  await old.save_level("a", 1);
  await old.tab.evaluate(delayMessages, 1200);
  assert.equal(await (await openProbe(player, { store })).load_level("a"), "1");
});

test("a tab that stopped for one that never came can go on, or hand over to a third", async (t) => {
  const player = await newPlayer(t, browser);
  const old = await openProbe(player);
  async function askAndLeave() {
    const deaf = await openProbe(player);
    await deaf.tab.evaluate(() => {
      Object.defineProperty(BroadcastChannel.prototype, "onmessage", { set() {} });
      const { request } = LockManager.prototype;
      // However slow the machine is, it robs nobody.
      LockManager.prototype.request = function (...args) {
        return args[1].steal ? new Promise(() => {}) : request.apply(this, args);
      };
      callProbe("start");
    });
    await until(() => old.ownership(), "Lost");
    await deaf.tab.close();
    await until(() => old.tab.evaluate(async () => (await navigator.locks.query()).held.length), 1);
  }
  await old.save_level("a", 1);
  await askAndLeave();
  assert.deepEqual([await old.save_level("a", 2), await old.take_over(), await old.save_level("a", 3)], ["TakenOver", "ok", "ok"]);
  await askAndLeave();
  assert.deepEqual([await (await openProbe(player)).load_level("a"), await old.ownership()], ["3", "Lost"]);
});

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
