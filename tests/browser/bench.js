// Times rpg in IndexedDB on disk against `hecs::serialize::row` + JSON in the same store.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchWithProfile } from "./browsers.js";
import { openProbe, serve } from "./harness.js";

const ROUNDS = 5;

const folder = mkdtempSync(join(tmpdir(), "save-hecs-"));
const profile = await launchWithProfile(folder);
const game = await openProbe({ ...(await serve()), profile });

const time = (method, key) =>
  game.tab.evaluate(
    async ([method, key]) => {
      const probe = await starting;
      if (method.startsWith("load")) probe.drop_world();
      const start = performance.now();
      await probe[method](key);
      return performance.now() - start;
    },
    [method, key],
  );

for (const [world, despawns] of [["rpg", true], ["rpg without despawns", false]]) {
  const times = { save: [], load: [], save_json: [], load_json: [] };
  // The first round warms up, and fills the slot so that each timed save also makes a backup.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [suffix, key] of [["", "rpg"], ["_json", "rpg.json"]]) {
      await game.make_world(100_000, despawns);
      const entities = await game.entities();
      for (const method of [`save${suffix}`, `load${suffix}`]) times[method].push(await time(method, key));
      assert.equal(await game.entities(), entities);
    }
  }
  const median = (method) => times[method].slice(1).sort((a, b) => a - b)[ROUNDS >> 1];
  const row = (ours, peer) => ({ "save-hecs": Math.round(ours), "row + JSON": Math.round(peer), ratio: Number((peer / ours).toFixed(1)) });
  console.log(world);
  console.table({
    "save, ms": row(median("save"), median("save_json")),
    "load, ms": row(median("load"), median("load_json")),
    "both, ms": row(median("save") + median("load"), median("save_json") + median("load_json")),
    "size, kB": row((await game.size("rpg.save")) / 1000, (await game.size("rpg.json")) / 1000),
  });
}
await profile.close();
rmSync(folder, { recursive: true });
