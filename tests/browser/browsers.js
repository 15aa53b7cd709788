// Chromium, Firefox and WebKit behind one small interface. None can reach anything but loopback.
//
// A browser has `newProfile()` and `close()`, and a profile has `newTab()` and `close()`. A tab has
// `goto`, `reload`, `evaluate(function, argument)`, `click(selector)` and `close`.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** The browser under test. */
export const ENGINE = process.env.ENGINE ?? "chromium";

const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();

/** Listens on a free port of the loopback interface, and gives that port. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  server.unref();
  return server.address().port;
}

/** The port of a proxy that forwards nothing. */
const deadEnd = () => listen(createServer((_, response) => response.writeHead(403).end()));

const chromiumOptions = () => ({
  executablePath: process.env.CHROMIUM ?? run("which", "chromium"),
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // macroquad needs WebGL, which without a GPU is drawn in software.
    "--enable-unsafe-swiftshader",
  ],
});

const asProfile = (context) => Object.assign(context, { newTab: () => context.newPage() });

/** A Chromium profile whose storage is on disk in `folder`, as a player's is. */
export async function launchWithProfile(folder) {
  const { chromium } = await import("playwright-core");
  return asProfile(await chromium.launchPersistentContext(folder, chromiumOptions()));
}

/** Its profiles and tabs are Playwright's own, for the tests that need more than the others offer. */
async function launchChromium() {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch(chromiumOptions());
  return { newProfile: (device) => browser.newContext(device).then(asProfile), close: () => browser.close() };
}

/** Playwright drives only a Firefox of its own making, and Puppeteer drives any. */
async function launchFirefox() {
  const { launch } = await import("puppeteer-core");
  const port = await deadEnd();
  const browser = await launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? run("which", "firefox-esr"),
    extraPrefsFirefox: {
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": port,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": port,
      "network.proxy.allow_bypass": false,
      "network.proxy.failover_direct": false,
      "network.dns.forceResolve": "127.0.0.1",
      "network.trr.mode": 5,
      "network.connectivity-service.enabled": false,
      // A process for each tab, so that one can hang while another runs.
      "dom.ipc.processCount": 8,
      // Each tab would spend seconds on optimising a module that it hardly runs.
      "javascript.options.wasm_optimizingjit": false,
    },
  });
  return {
    async newProfile() {
      const context = await browser.createBrowserContext();
      return { newTab: () => context.newPage(), close: () => context.close() };
    },
    close: () => browser.close(),
  };
}

/** Starts a driver and its browser. `send` gives the driver a command. */
async function startWebKit() {
  const probe = createServer();
  const port = await listen(probe);
  await once(probe.close(), "close");
  // WebKit 2.50's in-place wasm interpreter reads from below the stack pointer after a call with eight
  // or more arguments. On Linux, a signal at that moment crashes the page, whatever module it runs.
  // Its other interpreter, and both of its compilers, stay on.
  const env = { ...process.env, JSC_useWasmIPInt: "false" };
  const driver = spawn("WebKitWebDriver", ["--host=127.0.0.1", `--port=${port}`], { env, stdio: "ignore" });
  driver.unref();
  process.on("exit", () => driver.kill());

  async function send(method, path, body) {
    // The driver waits for ever on a browser that has exited.
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, body: body && JSON.stringify(body), signal });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${path}: ${value.error}: ${value.message}`);
    return value;
  }
  for (let tries = 0; !(await send("GET", "/status").catch(() => false)); tries++) {
    if (tries > 200) throw new Error("WebKitWebDriver does not answer");
    await sleep(50);
  }
  const binary = process.env.MINIBROWSER ?? run("dpkg", "-S", "webkit2gtk-4.1/MiniBrowser").split(": ")[1];
  // Not WebDriver's `proxy` capability: WebKitGTK 2.50 reads past the end of its `noProxy` list,
  // and so crashes in some of its starts.
  const proxy = [`--proxy=http://127.0.0.1:${await deadEnd()}`, "--ignore-host=127.0.0.1", "--ignore-host=localhost"];
  const alwaysMatch = { "webkitgtk:browserOptions": { binary, args: ["--automation", ...proxy] } };
  const { sessionId } = await send("POST", "/session", { capabilities: { alwaysMatch } });
  return { driver, send, session: `/session/${sessionId}` };
}

/** WebKitGTK, through plain WebDriver. It has one profile, so only their origins keep players apart. */
async function launchWebKit() {
  const { driver, send, session } = await startWebKit();
  const firstWindow = await send("GET", `${session}/window`);

  // WebDriver has one current window, so commands must not interleave.
  let last = Promise.resolve();
  function inWindow(handle, method, path, body) {
    const result = last.then(async () => {
      await send("POST", `${session}/window`, { handle });
      return send(method, session + path, body);
    });
    last = result.catch(() => {});
    return result;
  }

  async function newTab(openTabs) {
    const { handle } = await inWindow(firstWindow, "POST", "/window/new", { type: "tab" });
    const tab = {
      async goto(url) {
        // A new tab shares the process of the first. A change of site gives it one of its own.
        await inWindow(handle, "POST", "/url", { url: `http://localhost:${new URL(url).port}/blank.html` });
        await inWindow(handle, "POST", "/url", { url });
      },
      reload: () => inWindow(handle, "POST", "/refresh", {}),
      async evaluate(work, argument) {
        // As JSON, since WebDriver would turn `undefined` into `null`.
        const script = `return Promise.resolve((${work})(${JSON.stringify(argument)})).then((value) => JSON.stringify({ value }))`;
        return JSON.parse(await inWindow(handle, "POST", "/execute/sync", { script, args: [] })).value;
      },
      async click(selector) {
        const [element] = Object.values(await inWindow(handle, "POST", "/element", { using: "css selector", value: selector }));
        await inWindow(handle, "POST", `/element/${element}/click`, {});
      },
      async close() {
        openTabs.delete(tab);
        await inWindow(handle, "DELETE", "/window");
      },
    };
    openTabs.add(tab);
    return tab;
  }
  return {
    newProfile() {
      const openTabs = new Set();
      return { newTab: () => newTab(openTabs), close: () => Promise.all([...openTabs].map((tab) => tab.close())) };
    },
    close: () => send("DELETE", session).finally(() => driver.kill()),
  };
}

export const launch = () => ({ chromium: launchChromium, firefox: launchFirefox, webkit: launchWebKit })[ENGINE]();
