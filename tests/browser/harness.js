// Players: each has a browser profile, and a loopback server of its own for the built pages.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ENGINE, listen } from "./browsers.js";
import { newAccount, standInScript } from "./stand-ins.js";

/** Where `.ci/browser` has put the pages. */
export const SITE = join(import.meta.dirname, "../../target/site");

/** Options for a test that uses what only Chromium's driver can do. */
export const CHROMIUM_ONLY = { skip: ENGINE !== "chromium" };

const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".wasm": "application/wasm" };

/** Runs first on every page. */
function preparePage() {
  const report = (error) => navigator.sendBeacon("/error", JSON.stringify(`${error}\n${error?.stack}`));
  addEventListener("error", (event) => report(event.error ?? event.message));
  addEventListener("unhandledrejection", (event) => report(event.reason));
  // Not every driver can reach into another site's frame, so frame.html sends its code here.
  addEventListener("message", async ({ data, ports: [port] }) => port?.postMessage(await (0, eval)(data)));
}

/**
 * Serves the pages, each with the SDK of `portal` if that names a stand-in. The portal keeps its
 * data in `account`. `/hang` tells a page whether to go on hanging.
 */
export async function serve({ portal, account = newAccount() } = {}) {
  const site = { account, errors: [], isHung: false, mustHang: false };
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname.replace(/\/$/, "/index.html");
    // A sandboxed frame has no origin, so it loads modules as a stranger.
    response.setHeader("access-control-allow-origin", "*");
    if (path === "/hang") {
      site.isHung = true;
      return setTimeout(() => response.end(site.mustHang ? "go on" : ""), site.mustHang ? 200 : 0);
    }
    if (path === "/error") return response.end(void site.errors.push(await json(request)));
    if (path === "/cloud") return response.end(JSON.stringify(site.account.answer(await json(request))));

    let body = await readFile(join(SITE, path)).catch(() => null);
    if (body && path.endsWith(".html")) {
      const script = `<script>(${preparePage})(); ${standInScript(portal)}</script>`;
      body = String(body).replace("<title>", () => `${script}<title>`);
    }
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(path)] ?? "application/octet-stream" }).end(body);
  });
  site.origin = `http://127.0.0.1:${await listen(server)}`;
  return site;
}

/** A player with empty storage. The test fails if one of their pages throws or panics. */
export async function newPlayer(test, browser, options) {
  const [player, profile] = await Promise.all([serve(options), browser.newProfile()]);
  test.after(async () => {
    const errors = [...player.errors];
    player.mustHang = false;
    await profile.close();
    assert.deepEqual(errors, []);
  });
  return Object.assign(player, { profile });
}

export async function openTab(player, path) {
  const tab = await player.profile.newTab();
  await tab.goto(player.origin + path);
  return tab;
}

/** `path` in a frame with these attributes, on a page of `host`. The result has only `evaluate`. */
export async function openFramed(player, path, attributes = {}, host = "localhost") {
  const tab = await player.profile.newTab();
  await tab.goto(`${player.origin.replace("127.0.0.1", host)}/frame.html`);
  await tab.evaluate((attributes) => embed(attributes), { ...attributes, src: player.origin + path });
  return { evaluate: (work, argument) => tab.evaluate((code) => runInFrame(code), `(${work})(${JSON.stringify(argument)})`) };
}

/** `path` in a frame without an origin, to which browsers deny all storage. */
export const openDenied = (player, path) => openFramed(player, path, { sandbox: "allow-scripts" });

/**
 * Opens the probe. Its Rust methods can be called on the result, and give their value
 * or else the kind of their error.
 */
export async function openProbe(player, { open = openTab, ...query } = {}) {
  const defaults = { build: "release", store: "indexed_db", studio: "studio", game: "game" };
  const tab = await open(player, `/probe.html?${new URLSearchParams({ ...defaults, ...query })}`);
  const call = (method, args) => tab.evaluate(([method, args]) => callProbe(method, ...args), [method, args]);
  return new Proxy({ tab, then: undefined }, { get: (own, name) => (name in own ? own[name] : (...args) => call(name, args)) });
}

/** Waits until `read()` gives `expected`, or a text that matches it. */
export async function until(read, expected) {
  const isMet = (found) => (expected instanceof RegExp ? expected.test(found) : found === expected);
  const end = Date.now() + 30_000;
  for (let found = await read(); !isMet(found); found = await read()) {
    assert.ok(Date.now() < end, `waited for ${expected}, and found ${found}`);
    await sleep(25);
  }
}

/**
 * Stops the tab's thread, and gives a function that wakes it. The tab then runs `next` before it
 * hears of anything, and that function gives the result.
 */
export async function hang(player, tab, next = () => "ok") {
  function inPage({ next, spinMillis }) {
    function mustHang() {
      const request = new XMLHttpRequest();
      request.open("GET", "/hang", false);
      request.send();
      return request.responseText !== "";
    }
    setTimeout(() => {
      while (mustHang()) for (const end = Date.now() + spinMillis; Date.now() < end; );
      Promise.resolve((0, eval)(next)()).then((result) => (globalThis.afterHang = result));
    }, 100);
  }
  player.mustHang = true;
  // Firefox delivers messages during a blocking request, so there only a busy loop is a hang.
  await tab.evaluate(inPage, { next: `(${next})`, spinMillis: ENGINE === "firefox" ? 7000 : 0 });
  await until(() => player.isHung, true);
  if (ENGINE === "firefox") await sleep(400);
  return async () => {
    player.mustHang = false;
    await until(() => tab.evaluate(() => "afterHang" in globalThis), true);
    return tab.evaluate(() => afterHang);
  };
}

/** Sets Chromium's own IndexedDB quota for the tab's origin; without `quotaSize`, lifts it. */
export async function setQuota(tab, quotaSize) {
  tab.devtools ??= await tab.context().newCDPSession(tab);
  await tab.devtools.send("Storage.overrideQuotaForOrigin", { origin: new URL(tab.url()).origin, quotaSize });
}

/** Answers the file dialog that `ask` opens, in Chromium. */
export async function chooseFile(tab, file, ask) {
  const [dialog, asked] = [tab.waitForEvent("filechooser"), ask()];
  await (await dialog).setFiles(file);
  return asked;
}

/** The path of the file that `offer` makes a tab of Chromium download. */
export async function receiveFile(tab, offer) {
  const [download] = await Promise.all([tab.waitForEvent("download"), offer()]);
  return download.path();
}
