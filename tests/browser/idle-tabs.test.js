// Plays the idle game in several tabs, as a player would.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ENGINE, launch } from "./browsers.js";
import { hang, newPlayer, openFramed, openTab, until } from "./harness.js";
import { click, copySave, dig, isShown, pasteSave, press, read, reload, shows, start, startOver, url } from "./idle.js";
import { STORES } from "./stand-ins.js";

const browser = await launch();
after(() => browser.close());

async function isStopped(tab) {
  await shows(tab, "warning", "Progress is not being saved. The game is open in another tab");
  await shows(tab, "status", "Stopped");
  assert.ok(await isShown(tab, "#warning"));
}

/** Leaves the page as closing its tab does. Some drivers close a tab without telling the page. */
const leave = (player, tab) => tab.goto(`${player.origin}/blank.html`);

for (const store of ENGINE === "chromium" ? STORES : ["indexed_db", "local_storage"]) {
  test(`${store}: what is played in a second tab is kept, and the first can take it back`, async (t) => {
    const player = await newPlayer(t, browser, { portal: store });
    const first = await start(player, "New game", store);
    await dig(first, 27);
    const second = await start(player, "Loaded", store);
    assert.equal(await read(second, "gold"), "27");
    await isStopped(first);

    await dig(second, 208);
    await dig(first, 5);
    assert.deepEqual([await read(first, "gold"), await read(second, "warning")], ["27", ""]);
    await press(first, "resume");
    await shows(first, "gold", "235$");
    await shows(first, "warning", "$");
    await isStopped(second);
    await dig(first, 1);
    assert.equal(await read(await start(player, "Loaded", store), "gold"), "236");
  });
}

test("235 gold does not come back as 27, whichever tab is closed last", async (t) => {
  const player = await newPlayer(t, browser);
  const idle = await start(player);
  await dig(idle, 27);
  const played = await start(player, "Loaded");
  await dig(played, 208);
  for (const tab of [played, idle]) await leave(player, tab);
  assert.equal(await read(await start(player, "Loaded"), "gold"), "235");
});

test("with a different game in each tab, the one that was played last goes on", async (t) => {
  const player = await newPlayer(t, browser);
  const untouched = await start(player);
  const played = await start(player, "Loaded");
  await startOver(played);
  await dig(played, 300);
  await isStopped(untouched);
  for (const tab of [played, untouched]) await leave(player, tab);
  assert.equal(await read(await start(player, "Loaded"), "gold"), "300");
});

test("a tab that gets no frames saves for the next, and is told when it is shown again", async (t) => {
  const player = await newPlayer(t, browser);
  const hidden = await start(player);
  await dig(hidden, 40);
  await hidden.evaluate(() => {
    // The page's own timer is among the first.
    for (let timer = 0; timer < 100; timer++) clearInterval(timer);
  });
  const fresh = await start(player, "Loaded");
  assert.equal(await read(fresh, "gold"), "40");
  await dig(fresh, 2);
  await dig(hidden, 1); // A click runs a frame.
  await isStopped(hidden);
  assert.equal(await read(await start(player, "Loaded"), "gold"), "42");
});

test("a frozen tab that wakes and is closed undoes nothing", async (t) => {
  const player = await newPlayer(t, browser);
  const frozen = await start(player);
  await dig(frozen, 27);
  const wake = await hang(player, frozen, () => document.querySelector("[name=hire]").click() ?? "hired");
  const played = await openTab(player, url());
  await shows(played, "status", "(New game|Loaded)");
  await startOver(played);
  await dig(played, 235);
  await wake();
  await shows(frozen, "warning", "Progress is not being saved. The game is open in another tab");
  for (const tab of [played, frozen]) await leave(player, tab);
  const next = await start(player, "Loaded");
  assert.deepEqual([await read(next, "gold"), await read(next, "miners")], ["235", "0"]);
});

test("a save is copied from a stopped tab and pasted in another browser, where that can be undone", async (t) => {
  const player = await newPlayer(t, browser);
  const stopped = await start(player);
  await dig(stopped, 27);
  await start(player, "Loaded");
  await isStopped(stopped);
  const text = await copySave(stopped);

  const tab = await start(await newPlayer(t, browser));
  await dig(tab, 3);
  await pasteSave(tab, text);
  await shows(tab, "status", "Saved");
  assert.equal(await read(tab, "gold"), "27");
  await reload(tab);
  assert.equal(await read(tab, "gold"), "27");
  await until(() => isShown(tab, "[name=undo]"), true);
  await click(tab, "[name=undo]");
  assert.equal(await read(tab, "gold"), "3");
});

test("the game says where its saves may not last", { skip: ENGINE === "firefox" }, async (t) => {
  const player = await newPlayer(t, browser);
  const frame = await (ENGINE === "webkit" ? openFramed(player, url()) : openFramed(player, url(), { credentialless: "" }, "127.0.0.1"));
  await shows(frame, "warning", "This browser may forget");
});
