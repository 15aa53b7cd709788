// What is particular to each portal. stores.test.js runs its tests on them too.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browsers.js";
import { newPlayer, openProbe } from "./harness.js";
import { newAccount, PORTALS } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

/** The game on a new device, signed in to `account`. */
async function play(t, store, account) {
  const player = await newPlayer(t, browser, { portal: store, account });
  return [await openProbe(player, { store }), player.account, player];
}
const setFault = ({ tab }, fault) => tab.evaluate((fault) => void (portal.fault = fault), fault);
const sync = ({ tab }) => tab.evaluate(() => portal.sync());

for (const store of PORTALS) {
  test(`${store}: a save follows the player to another device`, async (t) => {
    const [game, account] = await play(t, store);
    await game.save_level("a", 7);
    await sync(game);
    const [elsewhere] = await play(t, store, account);
    assert.equal(await elsewhere.load_level("a"), "7");
  });
}

for (const [store, faults] of Object.entries({
  crazy_games: { dataModuleDisabled: "Denied", other: "Io" },
  youtube_playables: { API_UNAVAILABLE: "Unavailable", UNKNOWN: "Unavailable", nothing: "Unavailable", SIZE_LIMIT_EXCEEDED: "Full", INVALID_PARAMS: "Io" },
})) {
  test(`${store}: the SDK's errors are typed, and change nothing`, async (t) => {
    const [game] = await play(t, store);
    await game.save_level("a", 1);
    for (const [fault, kind] of Object.entries(faults)) {
      await setFault(game, fault);
      assert.equal(await game.save_level("a", 2), kind, fault);
      await setFault(game, null);
      assert.equal(await game.load_level("a"), "1", fault);
    }
  });
}

for (const store of ["crazy_games", "playgama", "youtube_playables"]) {
  test(`${store}: without its SDK it is unavailable, not empty`, async (t) => {
    const game = await openProbe(await newPlayer(t, browser), { store });
    assert.deepEqual([await game.load_level("a"), await game.save_level("a", 1)], ["Unavailable", "Unavailable"]);
  });
}

test("poki: the game saves although an ad blocker stops the SDK", async (t) => {
  const [blocked] = await play(t, "poki");
  await setFault(blocked, "blocked");
  const absent = await openProbe(await newPlayer(t, browser), { store: "poki" });
  for (const game of [blocked, absent]) {
    assert.equal(await game.save_level("a", 1), "ok");
    assert.equal(await game.load_level("a"), "1");
  }
});

test("poki: the page's other items count towards the limit, unless Poki ignores them", async (t) => {
  const [game] = await play(t, "poki");
  await game.tab.evaluate(() => localStorage.setItem("poki_ignore_cache", "x".repeat(2e6)));
  assert.equal(await game.save_level("a", 1, 300_000), "ok");
  await game.tab.evaluate(() => localStorage.setItem("replays", "x".repeat(500_000)));
  assert.equal(await game.save_level("b", 2, 300_000), "Full");
});

test("crazy_games: older localStorage saves and keys move once", async (t) => {
  const [game, account, player] = await play(t, "crazy_games", newAccount({ muted: "by the portal" }));
  const older = await openProbe(player, { store: "local_storage" });
  // With its backups this is more than CrazyGames takes.
  for (const level of [1, 2, 3]) await older.save_level("a", level, 400_000);
  await older.tab.evaluate(() => Object.assign(localStorage, { "best-score": "90", muted: "locally", other: "1" }) && null);
  await game.tab.reload();

  assert.equal(await game.load_level("a"), "3");
  const items = () => game.tab.evaluate(() => ["best-score", "muted", "other"].map((key) => CrazyGames.SDK.data.getItem(key)));
  assert.deepEqual(await items(), ["90", "by the portal", null]);
  assert.equal(await older.load_level("a"), "3", "the original stays");

  account.data = {}; // Another player signs in on this browser.
  await game.tab.reload();
  assert.equal(await game.load_level("a"), "NotFound");
  assert.deepEqual(await items(), [null, null, null]);
});

test("crazy_games: older localStorage saves never replace the account's", async (t) => {
  const [first, account] = await play(t, "crazy_games");
  await first.save_level("a", 50);
  await sync(first);
  const [game, , player] = await play(t, "crazy_games", account);
  const older = await openProbe(player, { store: "local_storage" });
  await older.save_level("a", 1);
  await older.tab.close();
  await game.tab.reload();
  assert.equal(await game.load_level("a"), "50");
});

test("youtube_playables: a failed first load is retried before anything is saved", async (t) => {
  const [first, account] = await play(t, "youtube_playables");
  await first.save_level("a", 1);
  const [game] = await play(t, "youtube_playables", account);
  await setFault(game, "API_UNAVAILABLE");
  assert.equal(await game.save_level("b", 2), "Unavailable");
  await setFault(game, null);
  assert.equal(await game.save_level("b", 2), "ok");
  assert.deepEqual(await game.list(), ["b Good", "a Good"]);
  assert.deepEqual(await game.tab.evaluate(() => portal.broken), []);
});

test("youtube_playables: outside YouTube, where the SDK keeps nothing, it is denied", async (t) => {
  const [game] = await play(t, "youtube_playables");
  await game.tab.evaluate(() => void (ytgame.IN_PLAYABLES_ENV = false));
  assert.equal(await game.save_level("a", 1), "Denied");
});

test("a save over an old one is one download and one upload, which has the save and its backup", async (t) => {
  const [game, account] = await play(t, "youtube_playables");
  await game.save_level("a", 1);
  const lengths = [];
  for (let level = 2; level <= 12; level++) {
    account.calls = [];
    assert.equal(await game.save_level("a", level), "ok");
    assert.deepEqual(account.calls, ["get", "set"], `level ${level}`);
    lengths.push(account.data.saved.split("\n").length);
  }
  assert.equal(lengths.at(-1), lengths.at(-3), "old backups leave with later uploads");
  account.data.saved = account.data.saved.replace(/\n.*/, "\ndamaged");
  await game.tab.reload();
  assert.equal(await game.load_level("a"), "11 from a backup");
});

test("a save that evicts backups is in the first upload, and costs none if that fails", async (t) => {
  const [game, account] = await play(t, "youtube_playables");
  for (const level of [1, 2, 3]) await game.save_level("a", level, 300_000);
  assert.equal(await game.backups(), 2);
  account.uploadsLeft = 0;
  assert.equal(await game.save_level("a", 4, 700_000), "Unavailable");
  Object.assign(account, { isDown: false, uploadsLeft: 1 });
  assert.equal(await game.backups(), 2);
  assert.equal(await game.save_level("a", 4, 700_000), "ok");
  account.isDown = false;
  await game.tab.reload();
  assert.equal(await game.load_level("a"), "4");
});

test("a save into another slot than the last is one upload too", async (t) => {
  const [game, account] = await play(t, "youtube_playables");
  await game.start();
  for (const slot of ["a", "b", "c", "a", "b"]) {
    account.calls = [];
    assert.equal(await game.save_level(slot, 1), "ok");
    assert.deepEqual(account.calls, ["get", "set"], slot);
  }
});

test("crazy_games: backups make way when the game's other items have taken the room", async (t) => {
  const [game] = await play(t, "crazy_games", newAccount({ replays: "x".repeat(500_000) }));
  for (const level of [1, 2, 3, 4]) await game.save_level("a", level, 80_000);
  assert.equal(await game.backups(), 3);
  assert.equal(await game.save_level("a", 5, 500_000), "Full");
  assert.equal(await game.backups(), 3);
  assert.deepEqual([await game.save_level("a", 6, 350_000), await game.load_level("a")], ["ok", "6"]);
});

test("crazy_games: the last tab's saves reach the next, and so do another device's", async (t) => {
  const [first, account, player] = await play(t, "crazy_games");
  await first.save_level("a", 1);
  await sync(first);
  const [phone] = await play(t, "crazy_games", account);
  await phone.save_level("phone", 50);
  await sync(phone);
  await first.save_level("a", 2); // Its SDK has not uploaded this, and knows nothing of the phone.

  const second = await openProbe(player, { store: "crazy_games" });
  assert.deepEqual([await second.load_level("a"), await second.load_level("phone")], ["2", "50"]);
  await second.save_level("a", 3);
  await second.tab.close();
  assert.equal(await first.take_over(), "ok");
  assert.deepEqual([await first.load_level("phone"), await first.load_level("a")], ["50", "3"]);
});

test("a portal's string that was cut short has damaged saves, not absent ones", async (t) => {
  const [game, account] = await play(t, "youtube_playables");
  await game.save_level("a", 1, 5000);
  await game.save_level("b", 2, 5000);
  const whole = account.data.saved;
  account.data.saved = whole.slice(0, -3000);
  await game.tab.reload();
  assert.equal(await game.load_level("a"), "1");
  assert.match(await game.load_level("b"), /^(Corrupt|Truncated)$/);
  for (const length of [5, 11, 15, 100]) {
    account.data.saved = whole.slice(0, length);
    await game.tab.reload();
    assert.match(await game.load_level("b"), /^(Corrupt|Truncated)$/, `${length} characters`);
  }
});

test("a portal's string from elsewhere is not overwritten until the game clears it", async (t) => {
  const [game, account] = await play(t, "youtube_playables", newAccount({ saved: '{"gold":12}' }));
  assert.deepEqual([await game.load_level("a"), await game.save_level("a", 1)], ["Corrupt", "Corrupt"]);
  assert.equal(account.data.saved, '{"gold":12}');
  assert.deepEqual([await game.clear(), await game.save_level("a", 1)], ["ok", "ok"]);
});
