// What a player does with the idle game's page, and sees on it.

import { openTab, until } from "./harness.js";

export const url = (store = "indexed_db") => `/idle/?store=${store}`;
export const read = (tab, id) => tab.evaluate((id) => document.getElementById(id).textContent, id);
export const shows = (tab, id, text) => until(() => read(tab, id), new RegExp(`^${text}`));

export const goldOf = async (tab) => Number(await read(tab, "gold"));

/** For a game whose miners are at work. A slow machine may never get to see one exact amount. */
export const reaches = (tab, gold) => until(async () => (await goldOf(tab)) >= gold, true);

export async function press(tab, name, times = 1) {
  for (let count = 0; count < times; count++) await tab.click(`[name=${name}]`);
}

/** Answers yes in the dialog that is open. */
export const confirm = (tab) => tab.click("dialog[open] [name=confirm]");

export async function startOver(tab) {
  await press(tab, "restart");
  await confirm(tab);
}

/** Clicks from within the page: a driver takes long over hundreds, and not all can reach into a frame. */
export const click = (tab, selector, times = 1) =>
  tab.evaluate(
    ([selector, times]) => {
      for (let count = 0; count < times; count++) document.querySelector(selector).click();
    },
    [selector, times],
  );

export const dig = (tab, times) => click(tab, "[name=dig]", times);

export const isShown = (tab, selector) => tab.evaluate((selector) => document.querySelector(selector).getClientRects().length > 0, selector);

export async function copySave(tab) {
  await click(tab, "[name=copy]");
  const text = await tab.evaluate(() => document.getElementById("copied").value);
  await click(tab, "dialog[open] [name=cancel]");
  return text;
}

export async function pasteSave(tab, text) {
  await click(tab, "[name=paste]");
  await tab.evaluate((text) => void (document.getElementById("pasted").value = text), text);
  await click(tab, "dialog[open] [name=confirm]");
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
