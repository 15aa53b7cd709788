// What every store promises, and how IndexedDB and localStorage fail.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { ENGINE, launch } from "./browsers.js";
import { CHROMIUM_ONLY, newPlayer, openDenied, openFramed, openProbe, setQuota, until } from "./harness.js";
import { newAccount, STORES } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

/** More than the store holds; IndexedDB is given a quota for it. */
const TOO_MUCH = { indexed_db: 4e6, local_storage: 4e6, poki: 8e5, crazy_games: 8e5, playgama: 8e5, youtube_playables: 12e5 };

for (const store of STORES) {
  async function newTabs(t) {
    const player = await newPlayer(t, browser, { portal: store });
    return (query) => openProbe(player, { store, ...query });
  }
  async function reload({ tab }) {
    await tab.evaluate(() => portal.sync());
    assert.deepEqual(await tab.evaluate(() => portal.broken), []);
    await tab.reload();
  }

  describe(store, () => {
    test("saves, lists and deletes across a reload", async (t) => {
      const game = await (await newTabs(t))();
      assert.equal(await game.load_level("a"), "NotFound");
      for (const [slot, level] of [["a", 1], ["a", 2], ["Глава 1/2", 3], ["gone", 4]]) {
        assert.equal(await game.save_level(slot, level, 40_000 * (level === 3 ? 2 : 0)), "ok");
      }
      assert.equal(await game.delete("gone"), "ok");
      await reload(game);
      assert.deepEqual(await game.list(), ["Глава 1/2 Good", "a Good"]);
      assert.deepEqual([await game.load_level("a"), await game.load_level("Глава 1/2")], ["2", "3"]);
      assert.equal(await game.clear(), "ok");
      assert.deepEqual(await game.list(), []);
    });

    test("a write is conditional on what was read", async (t) => {
      const game = await (await newTabs(t))();
      for (const state of ["absent", "present"]) {
        assert.equal(await game.race("key"), "Conflict", state);
        assert.equal(await game.size("key"), "first".length);
      }
    });

    // Only Chromium's driver can set a quota.
    const skip = store === "indexed_db" && ENGINE !== "chromium";
    test("a full store keeps the old save, and backups make way for new ones", { skip }, async (t) => {
      const game = await (await newTabs(t))();
      if (store === "indexed_db") await setQuota(game.tab, 3e6);
      assert.equal(await game.save_level("a", 1), "ok");
      assert.equal(await game.save_level("a", 2, TOO_MUCH[store]), "Full");
      assert.equal(await game.load_level("a"), "1");
      // Chromium gives back the room of a deleted record only some time later.
      if (store === "indexed_db") await setQuota(game.tab, undefined);
      for (const level of [3, 4, 5, 6]) assert.equal(await game.save_level("a", level, TOO_MUCH[store] * 0.3), "ok");
      await reload(game);
      assert.equal(await game.load_level("a"), "6");
    });

    if (store === "youtube_playables") return; // YouTube gives each game a store of its own.

    test("two games on one origin stay apart", async (t) => {
      const open = await newTabs(t);
      const one = await open({ studio: "a/b", game: "c" });
      await one.save_level("a", 1);
      await one.tab.evaluate(() => portal.sync());
      for (const names of [{ studio: "a", game: "b/c" }, { studio: "a/b", game: "c2" }]) {
        const other = await open(names);
        assert.deepEqual(await other.list(), []);
        assert.equal(await other.save_level("a", 2), "ok");
        assert.equal(await other.clear(), "ok");
      }
      await one.tab.reload();
      assert.equal(await one.load_level("a"), "1");
    });
  });
}

for (const store of ["indexed_db", "local_storage"]) {
  test(`${store}: denied storage is neither empty nor replaced by memory`, async (t) => {
    const game = await openProbe(await newPlayer(t, browser), { store, open: openDenied });
    assert.deepEqual([await game.save_level("a", 1), await game.load_level("a"), await game.list()], Array(3).fill("Denied"));
  });
}

test("the game learns where saves may not last", async (t) => {
  const mayNotLast = async (store, open, player) => {
    const game = await openProbe(await newPlayer(t, browser, { portal: store, account: { ...newAccount(), player } }), { store, open });
    assert.equal(await game.start(), "ok");
    return game.may_not_last();
  };
  assert.equal(await mayNotLast("indexed_db"), false);
  // Chromium, as its driver starts it, denies another site's frame all storage.
  for (const store of ENGINE === "chromium" ? [] : ["indexed_db", "local_storage", "crazy_games", "playgama"]) {
    assert.equal(await mayNotLast(store, openFramed, null), ENGINE === "webkit", `a guest on ${store}`);
  }
  for (const store of ["crazy_games", "playgama", "youtube_playables"]) {
    assert.equal(await mayNotLast(store, openFramed, "ada"), false, `an account on ${store}`);
  }
  if (ENGINE === "chromium") {
    assert.equal(await mayNotLast("indexed_db", (player, path) => openFramed(player, path, { credentialless: "" }, "127.0.0.1")), true);
  }
});

test("indexed_db: blocked third-party data is denied, and not just out of reach", CHROMIUM_ONLY, async (t) => {
  assert.equal(await (await openProbe(await newPlayer(t, browser), { open: openFramed })).start(), "Denied");
});

const damageItem = async (how) => {
  const item = "save-hecs/studio/game/a.save";
  const value = localStorage.getItem(item);
  const flipped = value.slice(0, -50) + (value.at(-50) === "A" ? "B" : "A") + value.slice(-49);
  localStorage.setItem(item, { "not base64": "{ü}".repeat(99), empty: "", "cut short": value.slice(0, 500), flipped }[how]);
};

const damageRecord = (how) =>
  new Promise((resolve) => {
    indexedDB.open("save-hecs/studio/game/").onsuccess = ({ target }) => {
      const transaction = target.result.transaction(["fronts", "rests"], "readwrite");
      if (how === "rest missing") transaction.objectStore("rests").delete("a.save");
      else transaction.objectStore("fronts").put({ text: "rubbish", null: null, "no bytes": { tag: 1, size: 9e9 } }[how], "a.save");
      transaction.oncomplete = () => resolve(target.result.close());
    };
  });

for (const [store, damage, ways] of [
  ["local_storage", damageItem, ["not base64", "empty", "cut short", "flipped"]],
  ["indexed_db", damageRecord, ["text", "null", "no bytes", "rest missing"]],
]) {
  test(`${store}: a corrupt value is an error, or gives way to its backup`, async (t) => {
    const game = await openProbe(await newPlayer(t, browser), { store });
    for (const how of ways) {
      await game.clear();
      await game.save_level("a", 1, 70_000);
      await game.tab.evaluate(damage, how);
      assert.match(await game.load_level("a"), /^(Corrupt|Truncated)$/, how);
      if (!["flipped", "rest missing"].includes(how)) assert.deepEqual(await game.list(), ["a Damaged"], how);

      assert.equal(await game.save_level("a", 2, 70_000), "ok", how);
      await game.save_level("a", 3, 70_000);
      await game.tab.evaluate(damage, how);
      assert.equal(await game.load_level("a"), "2 from a backup", how);
    }
  });
}

test("indexed_db: a write whose transaction aborts is no success", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 1);
  await game.tab.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    globalThis.durabilities = new Set();
    IDBObjectStore.prototype.put = function (value, key) {
      durabilities.add(this.transaction.durability);
      const request = put.call(this, value, key);
      if (key === "a.save") request.addEventListener("success", () => this.transaction.abort());
      return request;
    };
  });
  assert.equal(await game.save_level("a", 2), "Io");
  assert.equal(await game.load_level("a"), "1");
  assert.deepEqual(await game.tab.evaluate(() => [...durabilities]), ["strict"]);
});

test("indexed_db: saving goes on after the player clears the site's data", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 1);
  await game.tab.evaluate(() => new Promise((done) => (indexedDB.deleteDatabase("save-hecs/studio/game/").onsuccess = () => done())));
  assert.equal(await game.save_level("a", 2), "ok");
  assert.equal(await game.load_level("a"), "2");
});

/** Makes the next `count` transactions fail as WebKit's do once it has cut the connection. */
function cutConnections(count) {
  const { transaction } = IDBDatabase.prototype;
  IDBDatabase.prototype.transaction = function (...args) {
    if (count-- > 0) this.close(); // It fires no event.
    else IDBDatabase.prototype.transaction = transaction;
    return transaction.apply(this, args);
  };
}

test("indexed_db: a connection that is lost without an event is opened again", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 1);
  await game.tab.evaluate(cutConnections, 1);
  assert.equal(await game.save_level("a", 2), "ok");
  await game.tab.evaluate(cutConnections, 2);
  assert.equal(await game.write("key", "value"), "Unavailable");
  assert.equal(await game.save_level("a", 3), "ok");
  assert.equal(await game.load_level("a"), "3");
});

test("indexed_db: a write whose answer is lost with the connection is no conflict with itself", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 1);
  await game.tab.evaluate(() => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (value, key) {
      if (key === "a.save") {
        IDBObjectStore.prototype.put = put;
        Object.defineProperty(this.transaction, "error", { value: new DOMException("connection lost", "UnknownError") });
        this.transaction.oncomplete = this.transaction.onabort;
      }
      return put.call(this, value, key);
    };
  });
  assert.equal(await game.save_level("a", 2), "ok");
  assert.equal(await game.load_level("a"), "2");
});

// Firefox puts the question to the player, and waits.
test("the request for persistence gives the browser's answer", CHROMIUM_ONLY, async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  assert.equal(await game.request_persistence(), await game.tab.evaluate(() => navigator.storage.persisted()));
  await game.tab.evaluate(() => void (navigator.storage.persist = async () => true));
  assert.equal(await game.request_persistence(), true);
});

test("stored scenes leave memory for a game that asks ahead", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.ask_ahead();
  assert.equal(await game.fill_chunks(100), "ok");
  assert.equal(await game.save("a"), "ok");
  for (const level of [17, 71]) {
    const name = `chunk/${level}`;
    assert.equal(await game.enter_chunk(name), "Unavailable");
    await until(() => game.is_scene_ready(name), true);
    assert.equal(await game.enter_chunk(name), level);
    assert.equal(await game.save("a"), "ok");

    await game.tab.reload();
    await game.ask_ahead();
    assert.equal(await game.load("a"), false);
  }
});
