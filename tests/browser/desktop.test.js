// Saves cross between the desktop and the browser, by download and upload.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch } from "./browsers.js";
import { chooseFile, newPlayer, openProbe, receiveFile, SITE } from "./harness.js";

const browser = await launch();
const folder = mkdtempSync(join(tmpdir(), "save-hecs-"));
after(() => (rmSync(folder, { recursive: true }), browser.close()));

const desktop = (...args) => execFileSync(join(SITE, "../debug/probe"), args, { encoding: "utf8" }).trim();
const village = join(folder, "village.save");
const villageHash = desktop("write", village);

// The village's components are those of a dependency crate. Were they not registered,
// the browser would hash and save another world than the desktop does.
for (const build of ["debug", "release"]) {
  test(`${build}: a desktop save loads in the browser with the same state hash`, async (t) => {
    const game = await openProbe(await newPlayer(t, browser), { build });
    const emptyHash = await game.state_hash();
    assert.equal(await chooseFile(game.tab, village, () => game.upload("a")), true);
    assert.equal(await game.load("a"), false);
    assert.equal(await game.state_hash(), desktop("read", village));
    assert.notEqual(await game.state_hash(), emptyHash);
  });

  test(`${build}: a browser save loads on the desktop with the same state hash`, async (t) => {
    const game = await openProbe(await newPlayer(t, browser), { build });
    await game.make_world(500, true);
    assert.equal(await game.state_hash(), villageHash);
    await game.make_world(3000, true);
    assert.equal(await game.save("a"), "ok");
    const file = await receiveFile(game.tab, () => game.download("a"));
    await game.drop_world();
    await game.load("a");
    assert.equal(desktop("read", file), await game.state_hash());
  });
}

test("a JSON save that was written as UTF-16 uploads like one in UTF-8", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 7);
  const littleEndian = Buffer.from(`\ufeff${await game.json()}`, "utf16le");
  const upload = (buffer) => chooseFile(game.tab, { name: "a.json", mimeType: "text/plain", buffer }, () => game.upload("b"));
  for (const buffer of [littleEndian, Buffer.from(littleEndian).swap16()]) {
    assert.equal(await upload(buffer), true);
    assert.equal(await game.load_level("b"), "7");
    await game.delete("b");
  }
  assert.equal(await upload(littleEndian.subarray(0, -1)), "Corrupt");
});

test("an upload that is no whole save changes nothing", async (t) => {
  const game = await openProbe(await newPlayer(t, browser));
  await game.save_level("a", 1);
  for (const [buffer, kind] of [[Buffer.from("\x89PNG".repeat(99)), "Foreign"], [readFileSync(village).subarray(0, -1), "Truncated"]]) {
    const file = { name: "a.save", mimeType: "application/octet-stream", buffer };
    assert.equal(await chooseFile(game.tab, file, () => game.upload("a")), kind);
  }
  const [dialog, cancelled] = [game.tab.waitForEvent("filechooser"), game.upload("a")];
  await (await dialog).element().dispatchEvent("cancel");
  assert.equal(await cancelled, false);
  assert.equal(await game.load_level("a"), "1");
});
