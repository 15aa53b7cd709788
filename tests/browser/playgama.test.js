// Playgama Bridge hides failures and switches players without a reload. No account may lose a save to that.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { launch } from "./browsers.js";
import { newPlayer, openProbe } from "./harness.js";
import { newAccount } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

const KEY = "save-hecs_2fstudio_2fgame_2f";

async function play(t, account, portal = "playgama") {
  return openProbe(await newPlayer(t, browser, { portal, account }), { store: "playgama" });
}

/** What each slot of the game holds. */
async function levels(game) {
  const found = {};
  for (const line of await game.list()) {
    const [slot] = line.split(" ");
    found[slot] = Number(await game.load_level(slot));
  }
  return found;
}

/** An account with two slots and a backup. */
async function usedAccount(t, changes) {
  const account = { ...newAccount(), ...changes };
  const game = await play(t, account);
  for (const [slot, level] of [["a", 49], ["a", 50], ["b", 60]]) assert.equal(await game.save_level(slot, level), "ok");
  return account;
}

async function signIn(game, account, player = "ada") {
  account.player = player;
  await game.tab.evaluate(() => portal.signIn());
}

for (const portal of ["playgama", "playgama_1"]) {
  describe(portal, () => {
    test("a cloud that is down at the start is not taken for an empty one", async (t) => {
      const account = await usedAccount(t);
      account.isDown = true;
      const game = await play(t, account, portal);
      assert.deepEqual([await game.list(), await game.save_level("c", 1)], ["Unavailable", "Unavailable"]);
      account.isDown = false;
      assert.equal(await game.save_level("d", 2), "ok");
      const elsewhere = await play(t, account, portal);
      assert.deepEqual(await levels(elsewhere), { a: 50, b: 60, d: 2 });
      assert.equal(await elsewhere.backups(), 1);
    });

    test("a write that the cloud did not take is no success", async (t) => {
      const account = await usedAccount(t);
      const game = await play(t, account, portal);
      await game.load_level("a");
      account.uploadsLeft = 0;
      assert.equal(await game.save_level("a", 51), "Unavailable");
      Object.assign(account, { isDown: false, uploadsLeft: Infinity });
      assert.equal(await game.save_level("a", 51), "ok");
      await game.tab.reload();
      assert.deepEqual(await levels(game), { a: 51, b: 60 });
    });

    test("a guest's saves join the account's at sign-in, and replace none", async (t) => {
      const account = await usedAccount(t);
      account.player = null;
      const game = await play(t, account, portal);
      for (const slot of ["a", "c"]) assert.equal(await game.save_level(slot, 1), "ok");
      await game.tab.reload();
      assert.deepEqual(await levels(game), { a: 1, c: 1 });

      await signIn(game, account);
      assert.equal(await game.save_level("a", 2), "Conflict", "the running game has not seen the account's");
      assert.deepEqual(await levels(game), { a: 50, b: 60, "a-guest": 1, c: 1 });
      assert.equal(await game.delete("c"), "ok");
      await game.tab.reload();
      for (const device of [game, await play(t, account, portal)]) {
        assert.deepEqual(await levels(device), { a: 50, b: 60, "a-guest": 1 });
      }
    });
  });
}

test("two devices that play in turn keep each other's saves", async (t) => {
  const account = newAccount();
  const devices = [await play(t, account), await play(t, account)];
  for (const level of [0, 1, 2, 3]) assert.equal(await devices[level % 2].save_level(`s${level}`, level), "ok");
  assert.deepEqual(await levels(devices[0]), { s0: 0, s1: 1, s2: 2, s3: 3 });
});

test("a player who signs in during a download does not get the last one's string", async (t) => {
  const account = await usedAccount(t);
  const game = await play(t, account);
  await game.start();
  const { answer } = account;
  const graces = { ...(await usedAccount(t)).data };
  account.answer = (request) => {
    const reply = structuredClone(answer.call(account, request));
    Object.assign(account, { answer, player: "grace", data: { ...graces } });
    return reply;
  };
  await game.tab.evaluate(() => {
    const platform = bridge.storage._platformBridge;
    const { getDataFromStorage } = platform;
    platform.getDataFromStorage = (keys) => getDataFromStorage(keys).finally(portal.signIn);
  });
  assert.equal(await game.write("key", "value"), "ok");
  for (const value of graces[KEY].split("\n").slice(1)) assert.ok(account.data[KEY].includes(value));
});

test("a write of the game's own through Bridge does not undo a save", async (t) => {
  const account = newAccount();
  const game = await play(t, account);
  for (let level = 1; level <= 5; level++) {
    const both = async (level) => {
      const saving = callProbe("save_level", "a", level);
      for (let writes = 0; writes < 5; writes++) await bridge.storage.set("own", `${level}`);
      return saving;
    };
    await game.start();
    assert.equal(await game.tab.evaluate(both, level), "ok");
    assert.deepEqual([await game.load_level("a"), account.data.own], [`${level}`, `${level}`]);
  }
});

test("a Bridge whose failures cannot be seen is refused", async (t) => {
  const account = await usedAccount(t);
  const game = await play(t, account);
  await game.tab.evaluate(() => void delete bridge.storage._platformBridge);
  assert.deepEqual([await game.list(), await game.save_level("a", 1)], ["Denied", "Denied"]);
});

for (const platform of ["vk", "telegram"]) {
  test(`${platform}: saves longer than a value survive, also an upload that stops at any piece`, async (t) => {
    const account = await usedAccount(t, { platform });
    const game = await play(t, account);
    assert.equal(await game.save_level("a", 51, 6000), "ok");
    let uploads = 0;
    for (; ; uploads++) {
      account.uploadsLeft = uploads;
      const outcome = await game.save_level("a", 52, 6000);
      Object.assign(account, { isDown: false, uploadsLeft: Infinity });
      if (outcome === "ok") break;
      assert.deepEqual([outcome, await game.load_level("a")], ["Unavailable", "51"]);
    }
    assert.ok(uploads > 4);
    assert.deepEqual(await levels(await play(t, account)), { a: 52, b: 60 });

    // Another device's upload has replaced one piece.
    const [, set] = / ([ab])-/.exec(account.data[KEY]);
    account.data[`${KEY}-${set}1`] = account.data[`${KEY}-${set}1`].replace(/^.{16}/, "0".repeat(16));
    assert.deepEqual(await levels(await play(t, account)), { a: 51, b: 60 });
  });
}

test("yandex: a save above its limit is Full, whatever the game allows", async (t) => {
  const game = await play(t, await usedAccount(t, { platform: "yandex" }));
  assert.deepEqual([await game.save_level("c", 1, 160_000), await game.save_level("c", 1, 100_000)], ["Full", "ok"]);
});
