// What a player does with the idle game's page, and sees on it.

import { openTab, until } from "./harness.js";

export const url = (store = "indexed_db") => `/idle/?store=${store}`;
export const read = (tab, id) => tab.evaluate((id) => document.getElementById(id).textContent, id);
export const shows = (tab, id, text) => until(() => read(tab, id), new RegExp(`^${text}`));

/** For a game whose miners are at work. A slow machine may never get to see one exact amount. */
export const reaches = (tab, gold) => until(async () => Number(await read(tab, "gold")) >= gold, true);

export async function press(tab, name, times = 1) {
  for (let count = 0; count < times; count++) await tab.click(`[name=${name}]`);
}

export async function start(player, status = "New game", store) {
  const tab = await openTab(player, url(store));
  await shows(tab, "status", status);
  return tab;
}

export async function hireFirstMiner(tab) {
  await press(tab, "dig", 5);
  await press(tab, "hire");
}

export async function reload(tab) {
  await tab.reload();
  await shows(tab, "status", "Loaded");
}

/** Headless Chromium shows every tab, so this is what a switch to another would send. */
export const hide = (tab) =>
  tab.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
