// Times rpg in IndexedDB on disk against `hecs::serialize::row` + JSON in the same store.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchWithProfile } from "./browsers.js";
import { openProbe, serve } from "./harness.js";

const ROUNDS = 7;
const SPAWNS = 100_000;

const folder = mkdtempSync(join(tmpdir(), "save-hecs-"));
const profile = await launchWithProfile(folder);
const probe = await openProbe({ ...(await serve()), profile });
const { tab } = probe;

await tab.evaluate(async () => {
  globalThis.game = await newGame();
  await game.new_game();

  globalThis.millisOf = async (work) => {
    const start = performance.now();
    await work();
    return performance.now() - start;
  };
  /** Saves as a game does, from within a frame, and gives the time until the save is stored. */
  globalThis.saveInFrame = async (onStart) => {
    await new Promise(requestAnimationFrame);
    onStart?.();
    game.frame();
    return millisOf(() => game.save("rpg"));
  };
  /**
   * The longest time for which a save keeps a message from the page, which no task of it exceeds.
   * The messages take processor time, so this save is not the one that is timed.
   */
  globalThis.longestTaskOfSave = async () => {
    const { port1, port2 } = new MessageChannel();
    let longest = 0;
    let sentAt;
    const send = () => {
      sentAt = performance.now();
      port2.postMessage(null);
    };
    const receive = () => (longest = Math.max(longest, performance.now() - sentAt));
    port1.onmessage = () => (receive(), send());
    await saveInFrame(send);
    receive();
    port1.close();
    return longest;
  };
});

// `Saves` captures a game's first frame, to tell later whether anything has happened.
await tab.evaluate((spawns) => game.make_world(spawns, true), SPAWNS);
const firstFrame = await tab.evaluate(() => millisOf(() => game.frame()));
console.log(`the first frame of rpg, in which the browser compiles the capture, ms: ${firstFrame.toFixed(1)}\n`);

/** Times a method of the probe. */
const time = (method, key) =>
  tab.evaluate(([method, key]) => starting.then((probe) => millisOf(() => probe[method](key))), [method, key]);

/** Times a load into an empty world, which must then have the values of `hash`. */
async function timeLoad(method, key, hash) {
  await probe.drop_world();
  const millis = await time(method, key);
  assert.equal(await probe.values(), hash, method);
  return millis;
}

async function playRound(despawns) {
  const makeWorld = () => tab.evaluate((args) => game.make_world(...args), [SPAWNS, despawns]);
  await makeWorld();
  const task = await tab.evaluate(() => longestTaskOfSave());
  await makeWorld();
  const save = await tab.evaluate(() => saveInFrame());
  const hash = await tab.evaluate(() => game.values());
  const load = await timeLoad("load", "rpg", hash);

  await probe.make_world(SPAWNS, despawns);
  const peerSave = await time("save_json", "rpg.json");
  const peerLoad = await timeLoad("load_json", "rpg.json", hash);
  return { task, save, load, peerSave, peerLoad };
}

for (const [world, despawns] of [["rpg", true], ["rpg without despawns", false]]) {
  // The first round warms up, and fills the slot so that each timed save also makes a backup.
  const first = await playRound(despawns);
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await playRound(despawns));

  const sorted = (figure) => rounds.map((round) => round[figure]).sort((a, b) => a - b);
  const median = (figure) => sorted(figure)[ROUNDS >> 1];
  const row = (ours, peer) => ({ "save-hecs": Math.round(ours), "row + JSON": Math.round(peer), ratio: Number((peer / ours).toFixed(1)) });
  console.log(world);
  console.table({
    "save, ms": row(median("save"), median("peerSave")),
    "load, ms": row(median("load"), median("peerLoad")),
    "both, ms": row(median("save") + median("load"), median("peerSave") + median("peerLoad")),
    "size, kB": row((await probe.size("rpg.save")) / 1000, (await probe.size("rpg.json")) / 1000),
  });
  const [usual, worst, ofFirst] = [median("task"), sorted("task").at(-1), first.task].map((millis) => millis.toFixed(1));
  console.log(`longest task of a save, ms: median ${usual}, worst ${worst}, in the first round ${ofFirst}\n`);
}
await profile.close();
rmSync(folder, { recursive: true });
