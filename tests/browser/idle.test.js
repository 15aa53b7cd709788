// Plays the idle game as a player would, in Chromium.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, launchWithProfile } from "./browsers.js";
import { chooseFile, newPlayer, openDenied, openTab, receiveFile, serve, setQuota, until } from "./harness.js";
import { click, confirm, copySave, dig, goldOf, hide, hireFirstMiner, isShown, pasteSave } from "./idle.js";
import { press, reaches, read, reload, shows, start, startOver, url } from "./idle.js";
import { STORES } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

const notes = (tab) => tab.evaluate(() => Object.keys(localStorage).filter((item) => item.includes("unfinished")));

/** Another game on the origin takes all the room there is. */
async function fillUp(store) {
  const opening = indexedDB.open("filler");
  opening.onupgradeneeded = () => opening.result.createObjectStore("filler", { autoIncrement: true });
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const add = (size) =>
    new Promise((resolve, reject) => {
      if (store === "local_storage") return resolve(localStorage.setItem(`filler-${localStorage.length}`, "x".repeat(size)));
      const transaction = opening.result.transaction("filler", "readwrite");
      transaction.objectStore("filler").add(new Uint8Array(size).map(() => Math.random() * 256));
      [transaction.oncomplete, transaction.onabort] = [resolve, reject];
    });
  for (let size = 1 << 19; size > 32; ) await add(size).catch(() => (size >>= 1));
}

for (const store of STORES) {
  test(`${store}: an event saves the game, and it and its settings survive a reload`, async (t) => {
    const player = await newPlayer(t, browser, { portal: store });
    const tab = await start(player, "New game", store);
    await press(tab, "theme");
    await hireFirstMiner(tab);
    await shows(tab, "status", "Saved");
    await tab.evaluate(() => portal.sync());
    assert.deepEqual(await tab.evaluate(() => portal.broken), []);
    await reload(tab);
    assert.equal(await read(tab, "miners"), "1");
    assert.equal(await tab.getAttribute("html", "class"), "dark");
    // The miner still knows its employer.
    await reaches(tab, (await goldOf(tab)) + 1);
  });
}

test("the timer saves the game", async (t) => {
  const player = await newPlayer(t, browser);
  await player.profile.clock.install();
  const tab = await start(player);
  await press(tab, "dig", 3);
  await player.profile.clock.runFor(10_000);
  await shows(tab, "status", "Saved");
  assert.equal(await read(await start(player, "Loaded"), "gold"), "3");
});

for (const store of ["indexed_db", "local_storage"]) {
  test(`${store}: hiding, reloading and closing each save the last click`, async (t) => {
    const player = await newPlayer(t, browser);
    let tab = await start(player, "New game", store);
    await press(tab, "dig");
    await reload(tab);
    assert.equal(await read(tab, "gold"), "1");

    await press(tab, "dig");
    await Promise.all([tab.waitForEvent("close"), tab.close({ runBeforeUnload: true })]);
    tab = await start(player, "Loaded", store);
    assert.equal(await read(tab, "gold"), "2");

    await press(tab, "dig");
    await hide(tab);
    await shows(tab, "status", "Saved");
    assert.deepEqual(await notes(tab), []);
    assert.equal(await read(await start(player, "Loaded", store), "gold"), "3");
  });

  test(`${store}: with storage denied the game says so and runs on`, async (t) => {
    const frame = await openDenied(await newPlayer(t, browser), url(store));
    await shows(frame, "warning", "Progress is not being saved. Access was refused.*allowed to store data");
    await shows(frame, "status", "Not saved");
    assert.ok(await isShown(frame, "#keep"));
    await dig(frame, 4);
    const text = await copySave(frame);
    await shows(frame, "copy-result", "Select all");

    // What the warning advises works without storage, and so does all else.
    await click(frame, "[name=restart]");
    await click(frame, "dialog[open] [name=confirm]");
    assert.equal(await read(frame, "gold"), "0");
    await pasteSave(frame, text);
    await dig(frame, 1);
    await click(frame, "[name=hire]");
    await reaches(frame, 1);
    await click(frame, "[name=undo]");
    assert.deepEqual([await read(frame, "gold"), await read(frame, "miners")], ["0", "0"]);
    await shows(frame, "warning", "Progress is not being saved");
  });

  test(`${store}: with storage full the game says so, runs on and keeps the old save`, async (t) => {
    const player = await newPlayer(t, browser);
    // Chromium goes by the quota that it found at the first write.
    await setQuota(await openTab(player, "/blank.html"), 1e6);
    const tab = await start(player, "New game", store);
    await press(tab, "dig");
    await reload(tab);
    await tab.evaluate(fillUp, store);
    await hireFirstMiner(tab);
    await shows(tab, "warning", "Your latest progress could not be saved. There is not enough room.");
    await shows(tab, "status", "Not saved");
    assert.equal(await read(tab, "miners"), "1");
    await reaches(tab, 2);
    const other = await start(player, "Loaded", store);
    assert.deepEqual([await read(other, "gold"), await read(other, "miners")], ["1", "0"]);
  });
}

test("youtube_playables: a pause saves the game", async (t) => {
  const player = await newPlayer(t, browser, { portal: "youtube_playables" });
  const tab = await start(player, "New game", "youtube_playables");
  await press(tab, "dig", 2);
  await tab.evaluate(() => portal.pause());
  await shows(tab, "status", "Saved");
  await reload(tab);
  assert.equal(await read(tab, "gold"), "2");
});

test("a save outlives the browser", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "save-hecs-"));
  const player = { ...(await serve()), profile: await launchWithProfile(folder) };
  t.after(() => player.profile.close().then(() => rmSync(folder, { recursive: true })));
  const tab = await start(player);
  await hireFirstMiner(tab);
  await shows(tab, "status", "Saved");
  await player.profile.close();
  player.profile = await launchWithProfile(folder);
  assert.equal(await read(await start(player, "Loaded"), "miners"), "1");
});

test("a downloaded game goes on in another browser", async (t) => {
  const tab = await start(await newPlayer(t, browser));
  await press(tab, "dig", 3);
  const file = await receiveFile(tab, () => press(tab, "download"));
  const other = await start(await newPlayer(t, browser));
  await dig(other, 1);
  await press(other, "upload");
  await chooseFile(other, file, () => confirm(other));
  await shows(other, "news", "The save was imported");
  assert.equal(await read(other, "gold"), "3");
  await press(other, "undo");
  assert.equal(await read(other, "gold"), "1");
  await press(other, "undo");
  await shows(other, "status", "Saved");
  await reload(other);
  assert.equal(await read(other, "gold"), "3");
});

test("a copied save is on the clipboard, and can be pasted after a mail has wrapped it", async (t) => {
  const player = await newPlayer(t, browser);
  await player.profile.grantPermissions(["clipboard-read", "clipboard-write"]);
  const tab = await start(player);
  await dig(tab, 3);
  await press(tab, "copy");
  await shows(tab, "copy-result", "Copied");
  const text = await tab.evaluate(() => navigator.clipboard.readText());

  const other = await start(await newPlayer(t, browser));
  await press(other, "paste");
  await other.fill("#pasted", `  ${text.replace(/.{60}/g, "$&\n")}\n`);
  await confirm(other);
  assert.equal(await read(other, "gold"), "3");
});

test("New game, Upload and Paste ask first, and a no changes nothing", async (t) => {
  const tab = await start(await newPlayer(t, browser));
  tab.on("filechooser", () => assert.fail("it did not ask"));
  await dig(tab, 3);
  for (const name of ["restart", "upload", "paste"]) {
    for (const decline of [() => tab.click("dialog[open] [name=cancel]"), () => tab.keyboard.press("Escape")]) {
      await press(tab, name);
      assert.ok(await isShown(tab, `#ask-${name}`));
      await decline();
      await until(() => isShown(tab, `#ask-${name}`), false);
    }
  }
  assert.deepEqual([await read(tab, "gold"), await isShown(tab, "[name=undo]")], ["3", false]);
});

test("a new game stays after a reload, and can be undone even then", async (t) => {
  const tab = await start(await newPlayer(t, browser));
  await dig(tab, 27);
  await startOver(tab);
  await shows(tab, "news", "A new game has begun");
  await shows(tab, "status", "Saved");
  await reload(tab);
  assert.equal(await read(tab, "gold"), "0");
  await press(tab, "undo");
  assert.equal(await read(tab, "gold"), "27");
  await reload(tab);
  assert.equal(await read(tab, "gold"), "27");
});

test("a bad save changes nothing, and its message outlasts the next save", async (t) => {
  const tab = await start(await newPlayer(t, browser));
  await dig(tab, 4);
  const text = await copySave(tab);
  await dig(tab, 1);
  const says = (why) => shows(tab, "problem", `The save could not be imported. ${why}. This did not change your saves.`);
  for (const [pasted, why] of [
    ["", "(That is not a save of this game|The save is cut short)"],
    [text.slice(0, 40) + text.slice(44), "A save is damaged"],
    [text.slice(0, -20), "The save is cut short"],
  ]) {
    await pasteSave(tab, pasted);
    await says(why);
  }
  await press(tab, "upload");
  await chooseFile(tab, { name: "list.txt", mimeType: "text/plain", buffer: Buffer.from("a shopping list") }, () => confirm(tab));
  await says("That is not a save of this game");
  assert.deepEqual([await read(tab, "gold"), await isShown(tab, "[name=undo]")], ["5", false]);

  await press(tab, "hire");
  await shows(tab, "status", "Saved");
  await says("That is not a save of this game");
  await press(tab, "dismiss_problem");
  assert.equal(await isShown(tab, "#problem"), false);
});

test("a save that does not load is not played over, and can be tried again", async (t) => {
  const player = await newPlayer(t, browser);
  const tab = await start(player, "New game", "local_storage");
  await dig(tab, 27);
  await tab.goto(`${player.origin}/blank.html`);
  const items = () => tab.evaluate(() => ({ ...localStorage }));
  const store = (items) => tab.evaluate((items) => void Object.assign(localStorage, items), items);
  const saves = Object.entries(await items()).filter(([key]) => key.endsWith(".save"));
  const damaged = Object.fromEntries(saves.map(([key, value]) => [key, value.slice(0, -8)]));
  await store(damaged);

  await tab.goto(player.origin + url("local_storage"));
  await shows(tab, "warning", "The save could not be loaded. A save is damaged.*nothing is being saved now");
  await dig(tab, 2);
  await hide(tab);
  const after = Object.entries(await items()).filter(([key]) => key.endsWith(".save"));
  assert.deepEqual(Object.fromEntries(after), damaged);

  await store(Object.fromEntries(saves));
  await press(tab, "resume");
  await shows(tab, "news", "Your last save is back");
  assert.deepEqual([await read(tab, "gold"), await read(tab, "warning")], ["27", ""]);
});

/** A tab with one miner and no gold. Its clock stands still, but for `setClock`. */
async function startWithClock(t, store) {
  const player = await newPlayer(t, browser);
  const setClock = (hours) => player.profile.clock.setFixedTime(Date.UTC(2030, 0, 1) + hours * 3_600_000);
  await setClock(0);
  const tab = await start(player, "New game", store);
  await hireFirstMiner(tab);
  await shows(tab, "status", "Saved");
  return { player, tab, setClock };
}

for (const store of ["indexed_db", "local_storage"]) {
  test(`${store}: the time that the game was closed is paid for once, and it says so`, async (t) => {
    const { player, tab, setClock } = await startWithClock(t, store);
    await Promise.all([tab.waitForEvent("close"), tab.close({ runBeforeUnload: true })]);
    await setClock(3);
    const next = await start(player, "Loaded", store);
    assert.equal(await read(next, "news"), "You were away for 3 hours, and your miners dug 10800 gold.");
    assert.equal(await goldOf(next), 10_800);
    // While the clock stands still, the next save can have the same order and time as the one that was loaded.
    await setClock(3 + 1.5 / 3600);
    await reaches(next, 10_801);
    await reload(next);
    assert.deepEqual([await goldOf(next), await read(next, "news")], [10_801, ""]);
  });
}

test("a machine that slept is paid for, and a clock that is set back takes nothing away", async (t) => {
  const { tab, setClock } = await startWithClock(t);
  await setClock(24 * 400);
  await shows(tab, "news", "You were away for 400 days, and your miners dug 34560000 gold");
  await setClock(0);
  await dig(tab, 1);
  assert.equal(await goldOf(tab), 34_560_001);
  await setClock(1);
  await until(() => goldOf(tab), 34_563_601);
});

test("what a screen reader announces changes only when there is news", async (t) => {
  const { tab, setClock } = await startWithClock(t);
  await tab.evaluate(() => {
    globalThis.announced = [];
    const observer = new MutationObserver((changes) => announced.push(...changes.map((it) => it.attributeName ?? it.target.textContent)));
    for (const region of document.querySelectorAll("[role=status], [role=alert]")) {
      observer.observe(region, { subtree: true, childList: true, characterData: true, attributes: true });
    }
  });
  // A minute of work, two autosaves and some clicks.
  await setClock(1 / 60);
  await reaches(tab, 60);
  await press(tab, "hire");
  await dig(tab, 3);
  await hide(tab);
  await until(async () => (await notes(tab)).length, 0);
  await dig(tab, 1);
  assert.deepEqual(await tab.evaluate(() => announced), []);
  await startOver(tab);
  await shows(tab, "status", "Saved");
  assert.deepEqual(await tab.evaluate(() => announced), ["Saving...", "A new game has begun.", "hidden", "Saved"]);
});

test("the page says that it is loading, and takes no click that the save would replace", async (t) => {
  const player = await newPlayer(t, browser);
  const tab = await player.profile.newTab();
  const held = new Promise((resolve) => tab.route("**/*.wasm", resolve));
  // The other tab of this game never answers, so the saves are seconds away.
  await tab.addInitScript(() => void (navigator.locks.request = () => new Promise(() => {})));
  await tab.goto(player.origin + url(), { waitUntil: "commit" });
  const download = await held;
  await shows(tab, "status", "Loading");
  assert.equal(await isShown(tab, "main"), false);

  await tab.clock.setFixedTime(0); // The game never gives up waiting.
  await download.continue();
  await until(() => isShown(tab, "main"), true);
  await dig(tab, 1);
  assert.deepEqual([await read(tab, "status"), await read(tab, "gold")], ["Loading...", "0"]);
});

test("the page says when it cannot start, and starts after a reload", async (t) => {
  const player = await newPlayer(t, browser);
  for (const file of ["**/*.wasm", "**/game.js"]) {
    const tab = await player.profile.newTab();
    await tab.route(file, (request) => request.abort(), { times: 1 });
    await tab.goto(player.origin + url());
    await shows(tab, "failure", "The game could not start");
    assert.equal(await isShown(tab, "main"), false);
    await Promise.all([tab.waitForEvent("load"), press(tab, "reload")]);
    await shows(tab, "status", "(New game|Loaded)");
  }
  await shows(await openTab(player, url("nowhere")), "failure", "The game could not start");
});

test("a game that throws says so and stops", async (t) => {
  const tab = await start(await newPlayer(t, browser));
  await tab.evaluate(() => document.getElementById("wage").remove());
  await shows(tab, "failure", "The game ran into an error");
  assert.equal(await isShown(tab, "main"), false);
});

test("when the storage comes late, the save returns, and Undo has what was played meanwhile", async (t) => {
  const player = await newPlayer(t, browser, { portal: "playgama" });
  const first = await start(player, "New game", "playgama");
  await dig(first, 27);
  await hide(first);
  await shows(first, "status", "Saved");
  await first.close();

  player.account.isDown = true;
  const setClock = (minutes) => player.profile.clock.setFixedTime(Date.UTC(2030, 0, 1, 0, minutes));
  let minutes = 0;
  // The game's waits end only as its clock moves.
  const inTime = (tab, id, text) => until(() => setClock(minutes++).then(() => read(tab, id)), text);
  const tab = await openTab(player, url("playgama"));
  await inTime(tab, "warning", /^Progress is not being saved. The storage cannot be reached.*Keep the game open/);
  await until(() => tab.isEnabled("[name=dig]"), true);
  await dig(tab, 3);

  player.account.isDown = false;
  await inTime(tab, "news", /^Your last save is back/);
  assert.deepEqual([await read(tab, "gold"), await read(tab, "warning")], ["27", ""]);
  await press(tab, "undo");
  assert.equal(await read(tab, "gold"), "3");
});

test("on a small phone all fits the screen, and can be tapped", async (t) => {
  const phone = { viewport: { width: 320, height: 568 }, isMobile: true, hasTouch: true };
  const player = await newPlayer(t, { newProfile: () => browser.newProfile(phone) });
  const tab = await start(player);
  const misfits = () =>
    tab.evaluate(() => {
      const found = document.documentElement.scrollWidth > 320 ? ["the page"] : [];
      for (const element of document.querySelectorAll("button, dialog, textarea, .box")) {
        const { left, right, width, height } = element.getBoundingClientRect();
        if (width > 0 && (left < 0 || right > 320 || width < 44 || height < 44)) found.push(element.outerHTML);
      }
      return found;
    });
  for (let count = 0; count < 5; count++) await tab.tap("[name=dig]");
  await tab.tap("[name=hire]");
  assert.equal(await read(tab, "miners"), "1");
  await startOver(tab);
  await pasteSave(tab, "a shopping list");
  assert.deepEqual(await misfits(), []);
  for (const name of ["copy", "paste", "upload", "restart"]) {
    await tab.tap(`[name=${name}]`);
    assert.deepEqual(await misfits(), []);
    await tab.tap("dialog[open] [name=cancel]");
  }
});

/** The macroquad front, which logs what it shows. */
async function openMacroquad(player) {
  const tab = await player.profile.newTab();
  const lines = [];
  tab.on("console", (line) => lines.push(line.text()));
  await tab.goto(`${player.origin}/idle/macroquad.html`);
  /** Does `act`, and waits for a line that matches `news`. */
  async function logs(news, act) {
    if (act) lines.length = 0;
    await act?.();
    await until(() => lines.join("\n"), new RegExp(news.source, "m"));
    assert.deepEqual(lines.filter((line) => /save.hecs|panic|No \w+ function/.test(line)), []);
  }
  return { tab, logs, type: (keys) => () => tab.keyboard.type(keys) };
}

test("macroquad's own loader runs the same game, and it saves on events and on closing", async (t) => {
  const player = await newPlayer(t, browser);
  const { tab, logs, type } = await openMacroquad(player);
  await logs(/^New game: 0 gold/);
  assert.equal(await tab.locator("#loading").count(), 0);
  await logs(/: 1 gold.*Start a new game\?/, type("dn"));
  await logs(/: 2 gold.*D: dig/, type("xd"));
  await logs(/: 0 gold.*U: undo/, type("ny"));
  await logs(/: 2 gold/, type("u"));
  await logs(/^Saved: 0 gold/, type("u"));
  await logs(/: 2 gold/, type("dd"));
  await logs(/^Loaded: 2 gold, 0 miners/, () => tab.reload());
  await logs(/: 5 gold/, type("ddd"));
  await logs(/^Saved: \d+ gold, 1 miners/, type("h"));
  // The wasm-bindgen page is the same game on the same origin.
  const page = await start(player, "Loaded");
  assert.equal(await read(page, "miners"), "1");
  await logs(/^Stopped.* another tab/);
  await startOver(page);
  await press(page, "dig", 3);
  await logs(/^Loaded: 3 gold, 0 miners/, type("p"));
  await shows(page, "status", "Stopped");
});

test("a macroquad tab that gets no frames saves for the tab that takes over", async (t) => {
  const player = await newPlayer(t, browser);
  const { tab, logs, type } = await openMacroquad(player);
  await logs(/^New game: 0 gold/);
  await logs(/: 4 gold/, type("dddd"));
  await tab.evaluate(() => void (globalThis.requestAnimationFrame = () => 0));
  assert.equal(await read(await start(player, "Loaded"), "gold"), "4");
});

test("on YouTube, macroquad's loader keeps off the Page Visibility API", async (t) => {
  const { tab, logs, type } = await openMacroquad(await newPlayer(t, browser, { portal: "youtube_playables" }));
  await logs(/: 0 gold.*D: dig/);
  await logs(/: 2 gold/, type("dd"));
  await tab.evaluate(() => {
    dispatchEvent(new Event("blur"));
    portal.pause();
  });
  // This front saves in IndexedDB, which is the one rule that it breaks.
  assert.deepEqual(await tab.evaluate(() => portal.broken.filter((rule) => !/^used (indexedDB|localStorage)/.test(rule))), []);
});
