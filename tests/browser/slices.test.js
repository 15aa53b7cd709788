// A large save shares the page with the game, until the page may be about to go.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browsers.js";
import { newPlayer, openProbe, until } from "./harness.js";

const browser = await launch();
after(() => browser.close());

/** Enough for several blocks of each type, and few enough for every store. */
const LARGE = 5000;

/**
 * A game on so slow a machine that each step of a save uses up its slice. The test gets the
 * messages by which the library asks for a new task, and they wait in `held` while `holds()`.
 */
async function openGame(t, store, spawns) {
  const player = await newPlayer(t, browser, { portal: store });
  const probe = await openProbe(player, { store });
  const hash = await probe.tab.evaluate(async (spawns) => {
    globalThis.game = await newGame();
    await game.new_game();
    game.make_world(spawns, true);

    let now = Date.now();
    Date.now = () => (now += 10);
    Object.assign(globalThis, { tasks: 0, held: [], holds: () => false });
    const { postMessage } = MessagePort.prototype;
    MessagePort.prototype.postMessage = function (...args) {
      tasks++;
      if (holds()) held.push(this);
      else postMessage.apply(this, args);
    };
    return game.values();
  }, spawns);
  return { player, probe, tab: probe.tab, hash };
}

/** Begins a save, which gets three tasks and no fourth. */
async function saveHalf(tab) {
  await tab.evaluate(() => {
    holds = () => tasks > 3;
    game.save("a").then(() => (globalThis.isSaved = true));
  });
  await until(() => tab.evaluate(() => held.length), 1);
  assert.equal(await tab.evaluate(() => "isSaved" in globalThis), false);
}

async function assertHolds(probe, slot, hash) {
  assert.equal(await probe.load(slot), false);
  assert.equal(await probe.values(), hash);
}

const tasksOfSave = (tab) => tab.evaluate(() => ((tasks = 0), game.save("a").then(() => tasks)));

test("a large save takes many tasks, and holds the world as it was in the first", async (t) => {
  const { probe, tab, hash } = await openGame(t, "indexed_db", LARGE);
  await tab.evaluate(() => void (holds = () => (game.make_world(tasks, true), false)));
  assert.ok((await tasksOfSave(tab)) >= 10);
  await assertHolds(probe, "a", hash);
});

test("so does the first frame's world, with which an autosave is compared", async (t) => {
  const { tab } = await openGame(t, "indexed_db", LARGE);
  const tasks = await tab.evaluate(async () => {
    game.frame();
    game.make_world(10, true);
    await game.autosave();
    return tasks;
  });
  assert.ok(tasks >= 10);
});

test("a small save takes no task of its own", async (t) => {
  const { probe, tab, hash } = await openGame(t, "local_storage", 500);
  assert.equal(await tasksOfSave(tab), 0);
  await assertHolds(probe, "a", hash);
});

for (const store of ["indexed_db", "local_storage", "youtube_playables"]) {
  test(`${store}: hiding the page finishes a save that is half done, and later ones do not pause`, async (t) => {
    const { probe, tab, hash } = await openGame(t, store, LARGE);
    await saveHalf(tab);
    await tab.evaluate(() => {
      if (portal.pause) return portal.pause();
      Object.defineProperty(document, "hidden", { value: true });
      document.dispatchEvent(new Event("visibilitychange"));
    });
    await until(() => tab.evaluate(() => globalThis.isSaved), true);
    await assertHolds(probe, "a", hash);
    // A portal's store asks for one, to forget its download then, and does not wait for it.
    assert.ok((await tasksOfSave(tab)) <= 1);
    assert.deepEqual(await tab.evaluate(() => portal.broken), []);
  });
}

test("local_storage: a save that is half done is stored before the page goes", async (t) => {
  const { probe, tab, hash } = await openGame(t, "local_storage", LARGE);
  await saveHalf(tab);
  await tab.reload();
  await assertHolds(probe, "a", hash);
});

test("indexed_db: a save that is half done does not hold up the one that a closing page makes", async (t) => {
  const { probe, tab } = await openGame(t, "indexed_db", LARGE);
  await tab.evaluate(() => game.autosave_on_hide());
  await saveHalf(tab);
  const hash = await tab.evaluate((spawns) => (game.make_world(spawns, true), game.values()), LARGE + 1);
  await tab.reload();
  await tab.evaluate(async () => (await newGame()).new_game());
  const [newest] = await probe.list();
  await assertHolds(probe, newest.split(" ")[0], hash);
});

test("another tab that takes over gets the save that was half done", async (t) => {
  const { player, tab, hash } = await openGame(t, "indexed_db", LARGE);
  await saveHalf(tab);
  // The handover needs tasks of its own.
  await tab.evaluate(() => void (holds = () => false));
  await assertHolds(await openProbe(player), "a", hash);
});
