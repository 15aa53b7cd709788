// Plays the idle game as a player would, in Chromium.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, launchWithProfile } from "./browsers.js";
import { chooseFile, newPlayer, openDenied, openTab, receiveFile, serve, setQuota, until } from "./harness.js";
import { hide, hireFirstMiner, press, reaches, read, reload, shows, start, url } from "./idle.js";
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
    await reaches(tab, Number(await read(tab, "gold")) + 1);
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
    await shows(frame, "status", "Denied");
    await frame.evaluate(() => {
      for (const name of ["restart", ...Array(5).fill("dig"), "hire"]) document.getElementsByName(name)[0].click();
    });
    await shows(frame, "miners", "1$");
    await reaches(frame, 1);
    await shows(frame, "warning", "Not saving");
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
    await shows(tab, "status", "Full");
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
  await chooseFile(other, file, () => press(other, "upload"));
  await shows(other, "status", "Loaded");
  assert.equal(await read(other, "gold"), "3");
  await reload(other);
  assert.equal(await read(other, "gold"), "3");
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
  await logs(/^Saved: 0 gold/, type("n"));
  await logs(/: 2 gold/, type("dd"));
  await logs(/^Loaded: 2 gold, 0 miners/, () => tab.reload());
  await logs(/: 5 gold/, type("ddd"));
  await logs(/^Saved: \d+ gold, 1 miners/, type("h"));
  // The wasm-bindgen page is the same game on the same origin.
  const page = await start(player, "Loaded");
  assert.equal(await read(page, "miners"), "1");
  await logs(/^Stopped.* another tab/);
  await press(page, "restart");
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
  await logs(/: 0 gold/);
  await logs(/: 2 gold/, type("dd"));
  await tab.evaluate(() => {
    dispatchEvent(new Event("blur"));
    portal.pause();
  });
  // This front saves in IndexedDB, which is the one rule that it breaks.
  assert.deepEqual(await tab.evaluate(() => portal.broken.filter((rule) => !/^used (indexedDB|localStorage)/.test(rule))), []);
});
