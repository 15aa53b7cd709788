// The browser half of save-hecs. wasm-bindgen bundles it by itself; a macroquad page
// serves it and calls `miniquad_add_plugin(plugin)`. The other side is bridge.rs.
//
// It is one file because wasm-bindgen copies only the file it is told of, and a macroquad page
// serves only this one. Each section uses only those above it: failures, the page, tabs,
// IndexedDB, stores of text, portals, Playgama, requests from Rust.

const utf8 = new TextEncoder();
const text = (bytes) => new TextDecoder().decode(bytes);
const newTag = () => [0, 1].map(() => random_word().toString(16).padStart(8, "0")).join("");
const TAG_LENGTH = 16;
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** Resolves once the promises that are ready have run. Unlike a timer, a hidden tab does not delay it. */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => (port1.onmessage = () => resolve(port1.close())));
}

/** Gives a wrapper for functions, whose calls then run one at a time. */
function queue() {
  let last = Promise.resolve();
  return (work) =>
    (...args) => {
      const result = last.then(() => work(...args));
      // The caller gets the failure; the next in line only waits.
      last = result.catch(() => {});
      return result;
    };
}

// ---- Failures, named after Rust's `ErrorKind`

class Failure extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

const KINDS = new Map(
  Object.entries({
    Full: ["QuotaExceededError", "dataLimitExcedeed", "STORAGE_QUOTA_EXCEEDED"],
    Denied: ["SecurityError", "NotAllowedError", "dataModuleDisabled", "sdkDisabled", "STORAGE_NOT_SUPPORTED"],
  }).flatMap(([kind, codes]) => codes.map((code) => [code, kind])),
);

/** The SDKs throw anything, `undefined` included. */
function classify(error, otherwise = "Io") {
  if (error instanceof Failure) return error;
  const kind = KINDS.get(error?.code) ?? KINDS.get(error?.name) ?? otherwise;
  return new Failure(kind, String(error?.message || error?.code || error?.name || error || "no reason given"));
}

function required(thing, kind, message) {
  if (!thing) throw new Failure(kind, message);
  return thing;
}

/** `expected` is "any", "absent" or a tag. */
function check(expected, tag) {
  required(expected === "any" || expected === (tag ?? "absent"), "Conflict", "another tab or device changed it meanwhile");
}

function checkSize(size, limit) {
  required(size <= limit, "Full", `the saves would take ${size} bytes, and ${limit} are allowed`);
}

// ---- The page

const isOnYouTube = () => Boolean(globalThis.ytgame?.IN_PLAYABLES_ENV);

const page = {
  /** Who waits for the next moment to save at once. */
  waiting: [],
  /** Work that has let the page go on, and must not wait past that moment. */
  betweenSlices: new Set(),
  isWatched: false,
  /** Whether YouTube has paused the game. */
  isPaused: false,
  /** Whether `pagehide` is being handled, after which nothing that the page awaits will come. */
  isClosing: false,
  usesLocalStorage: false,
};

/** Runs the game's `on_hide` callbacks, and says whether it has any. */
function askGameToSave() {
  for (const resume of page.betweenSlices) resume();
  const waiting = page.waiting.splice(0);
  for (const resolve of waiting) resolve([]);
  return waiting.length > 0;
}

function watchPage() {
  if (page.isWatched) return;
  page.isWatched = true;
  // YouTube forbids the Page Visibility API.
  if (isOnYouTube()) {
    ytgame.system.onResume(() => (page.isPaused = false));
    ytgame.system.onPause(() => {
      page.isPaused = true;
      askGameToSave();
    });
  } else {
    document.addEventListener("visibilitychange", () => document.hidden && askGameToSave());
    addEventListener("pagehide", () => {
      page.isClosing = true;
      nextTask().then(() => (page.isClosing = false));
      askGameToSave();
    });
  }
}

function nextHide() {
  watchPage();
  return new Promise((resolve) => page.waiting.push(resolve));
}

/** Lets the browser draw and handle input, unless the page may not get another task. */
async function nextSlice() {
  watchPage();
  if (page.isClosing || (isOnYouTube() ? page.isPaused : document.hidden)) return;
  let resume;
  await new Promise((resolve) => {
    page.betweenSlices.add((resume = resolve));
    nextTask().then(resolve);
  });
  page.betweenSlices.delete(resume);
}

function local() {
  const storage = required(globalThis.localStorage, "Denied", "localStorage is switched off");
  page.usesLocalStorage = true;
  return storage;
}

/** The text of an item, or `null` also where localStorage is denied, since then none was left. */
function itemIfAllowed(item) {
  try {
    return local().getItem(item);
  } catch {
    return null;
  }
}

/** Whether this browser is known to discard what this page stores in it. No API tells. */
function browserForgets() {
  // Every browser on iOS is WebKit, and none of those says "Chrome/".
  const isWebKit = /AppleWebKit/.test(navigator.userAgent) && !/Chrome\//.test(navigator.userAgent);
  // Telling sites apart takes the public suffix list, so any other host counts as one.
  const isAnotherHost = (origin) => origin === "null" || new URL(origin).hostname !== location.hostname;
  const isInForeignFrame = [...(location.ancestorOrigins ?? [])].some(isAnotherHost);
  // WebKit keeps such a frame's data in memory only, and so does every `<iframe credentialless>`.
  return (isWebKit && isInForeignFrame) || globalThis.credentialless === true;
}

function download(fileName, bytes) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function upload(limit) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const file = await new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve(input.files[0]);
    document.body.append(input);
    input.showPicker();
  }).finally(() => input.remove());
  if (!file) return [];
  required(file.size <= limit, "Limit", `the file has ${file.size} bytes, and ${limit} are allowed`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  // Windows tools write JSON saves as UTF-16. A decoder would add much to the module, and the browser has one.
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  if (!encoding) return [bytes];
  try {
    return [new TextDecoder(encoding, { fatal: true }).decode(bytes)];
  } catch {
    throw new Failure("Corrupt", "the file begins as UTF-16 text, and does not go on so");
  }
}

// ---- Tabs. Of the tabs that run one game, the holder of a Web Lock may write.
//
// A tab that wants the game queues for the lock and keeps saying so on a channel. The holder
// answers, has its game save, and lets go. One that does not answer is robbed of the lock. The
// asker's messages are also the holder's clock, since a hidden tab's timers can be a minute late.
//
// The lock, the channel and localStorage reach a tab by separate ways, and any of them can be late.
// So the holder lets go only once the asker has heard its last message, and its messages say what
// the asker must see in localStorage before it reads there.

/** Rust's `Ownership`. */
const [HELD, REQUESTED, LOST] = [0, 1, 2];

const ASK_EVERY_MILLIS = 100;
/** A holder is robbed when it has not answered for this long, or has not let go after the second. */
const [SILENCE_MILLIS, PATIENCE_MILLIS] = [5000, 20_000];
/** Less than that silence: a holder whom nobody was asking is safe for this long. */
const LEASE_MILLIS = 3000;
/** A game that has not written for this long has finished saving. */
const QUIET_MILLIS = 150;
/** How long a game that polls the ownership gets to notice a request. */
const FRAME_MILLIS = 2500;
/** How long the last messages of a holder that was closed, and so cannot be asked, get to arrive. */
const LAST_WORDS_MILLIS = 500;

/** Awaits `pause`, and gives its length. A hidden tab's timers take a second; any more means that this tab stood still. */
async function millisOf(pause) {
  const start = performance.now();
  await pause;
  return Math.min(performance.now() - start, 1000);
}

/**
 * Each tab reads localStorage from a copy, which other tabs' writes reach late, but in order. So a
 * writer follows each write with a rising number, the mark, and tells the others of it. A tab that
 * sees that mark has seen the write.
 */
class Marks {
  #item;
  /** The last mark that this tab has been told of, until it has seen it. */
  #awaited;

  constructor(name) {
    // Poki does not upload an item with this prefix.
    this.#item = `poki_ignore ${name} mark`;
    // By the next read, the player may have cleared the site's data, and the mark with it.
    addEventListener("storage", () => this.#hasCaughtUp());
  }

  /** Gives the new mark, or nothing if this page keeps nothing in localStorage. */
  write() {
    if (!page.usesLocalStorage) return undefined;
    // A tab that is still waiting has written nothing, and would take its own mark for the other's.
    if (!this.#hasCaughtUp()) return this.#awaited;
    const mark = Math.max(this.#seen() + 1, Date.now());
    try {
      local().setItem(this.#item, mark);
      return mark;
    } catch {
      return undefined; // Only the first mark takes room, and there has never been any.
    }
  }

  expect(mark) {
    this.#awaited = mark;
    this.#hasCaughtUp();
  }

  /** Waits until this tab sees what the others have told it of. It fails rather than go on without. */
  async catchUp() {
    for (let waited = 0; !this.#hasCaughtUp(); waited += await millisOf(sleep(10))) {
      required(waited < PATIENCE_MILLIS, "Unavailable", "what another tab saved has not reached this one; reload the page");
    }
  }

  #hasCaughtUp() {
    if (this.#awaited && this.#seen() >= this.#awaited) this.#awaited = undefined;
    return !this.#awaited;
  }

  #seen() {
    return Number(itemIfAllowed(this.#item)) || 0;
  }
}

class Tabs {
  ownership = HELD;
  /** When the game last polled `ownership`, as `Saves` does in each frame, if it ever has. */
  polledAt;
  /** The `SharedCopy` of each portal, by the portal's name. */
  copies = new Map();

  #name;
  /** A second lock, which a tab holds while it asks for the first. */
  #wantedName;
  #channel;
  #marks;
  /** False on plain HTTP and in a frame without an origin. Only the conditions of writes guard the saves there. */
  #hasLocks = Boolean(navigator.locks);
  #hasStarted = false;
  #takingOver;
  /** While this tab asks: `{ id, since, silence, wasHandedOver, giveUp }`. */
  #ask;
  /** While this tab holds the lock: `{ unlock, client, safeUntil, renewal }`. */
  #lock;
  /** While another tab asks this one: `{ id, since, ranCallbacks }`. */
  #request;
  /** While this tab has stopped, and keeps the lock until an asker has heard so: an id for that message. */
  #handover;
  #running = new Set();
  #lastWrite = -Infinity;

  constructor(name) {
    this.#name = name;
    this.#wantedName = `${name} wanted`;
    this.#marks = new Marks(name);
    try {
      this.#channel = new BroadcastChannel(name);
      this.#channel.onmessage = ({ data }) => this.#hear(data);
    } catch {
      // Firefox has no channel where it denies storage, and a portal's store works there all the same.
      this.#hasLocks = false;
    }
  }

  post(message) {
    this.#channel?.postMessage(message);
  }

  /** Only the page's first store takes over. One that is opened later shares the outcome. */
  async start() {
    if (!this.#hasStarted) await this.takeOver();
    this.#hasStarted = true;
  }

  async takeOver() {
    if (this.#takingOver) return this.#takingOver;
    if (this.#handover) {
      // Nobody has taken the game yet.
      this.#handover = this.#request = undefined;
      this.ownership = HELD;
    }
    if (this.#lock) return;
    this.#takingOver = this.#getLock().finally(() => (this.#takingOver = this.#ask = undefined));
    return this.#takingOver;
  }

  /** Lets go, once the operations under way and those that they lead to are done. */
  async release() {
    const wasAsked = Boolean(this.#request);
    while (this.#lock && this.#running.size > 0) {
      await Promise.allSettled(this.#running);
      await nextTask();
    }
    if (this.#request) this.#handOver();
    else if (!wasAsked) this.#lose();
  }

  /** Keeps the lock from being released while `operation` runs. */
  async track(operation) {
    this.#running.add(operation);
    try {
      return await operation;
    } finally {
      this.#running.delete(operation);
    }
  }

  /** Comes right before each write. A tab that was frozen runs code before it hears that it was robbed. */
  async beforeWrite() {
    const mustAsk = this.#lock && performance.now() > this.#lock.safeUntil && !page.isClosing;
    if (mustAsk) await this.#checkLock();
    const mayWrite = this.ownership !== LOST && (this.#lock || !this.#hasLocks);
    required(mayWrite, "TakenOver", "another tab has taken the game over");
    this.#lastWrite = performance.now();
  }

  /** Comes before each look at a store that may lie in localStorage. */
  beforeRead() {
    return this.#marks.catchUp();
  }

  /** Follows each write to such a store, since the page may be closed before it can hand over. */
  afterWrite() {
    const mark = this.#marks.write();
    if (mark) this.post({ mark });
  }

  /** Stops writing, and tells the askers all that they need. The lock goes when one of them answers. */
  #handOver() {
    this.ownership = LOST;
    this.#handover ??= newTag();
    for (const copy of this.copies.values()) copy.share();
    this.post({ mark: this.#marks.write(), handover: this.#handover });
  }

  async #getLock() {
    try {
      if (this.#hasLocks && !(await this.#requestLock({ ifAvailable: true }))) {
        const asking = this.#askForLock();
        // Not awaited: a frozen tab that was asking can keep this one for ever.
        navigator.locks.request(this.#wantedName, () => Promise.allSettled([asking]));
        await asking;
      }
    } catch (error) {
      if (error.name !== "SecurityError") throw error;
      this.#hasLocks = false;
    }
    await this.#checkLock();
    this.ownership = this.#lock || !this.#hasLocks ? HELD : LOST;
  }

  async #askForLock() {
    const giveUp = new AbortController();
    const ask = (this.#ask = { id: newTag(), since: Date.now(), silence: 0, giveUp });
    const granted = this.#requestLock({ signal: giveUp.signal });
    let waited = 0;
    while (!this.#lock && !giveUp.signal.aborted) {
      if (ask.silence >= SILENCE_MILLIS || waited >= PATIENCE_MILLIS) {
        giveUp.abort();
        if (!(await granted)) await this.#requestLock({ steal: true });
        return;
      }
      this.post({ wanted: { id: ask.id, since: ask.since } });
      const passed = await millisOf(Promise.race([granted, sleep(ASK_EVERY_MILLIS)]));
      ask.silence += passed;
      waited += passed;
    }
    if ((await granted) && !ask.wasHandedOver) await sleep(LAST_WORDS_MILLIS);
  }

  /** Says whether the lock was granted. It is then held until `#lose`. */
  #requestLock(options) {
    return new Promise((resolve, reject) => {
      const lock = { safeUntil: -Infinity };
      const hold = (granted) => {
        resolve(Boolean(granted));
        if (!granted) return;
        this.#lock = lock;
        lock.renewal = setInterval(() => this.#checkLock(), LEASE_MILLIS / 3);
        return new Promise((unlock) => (lock.unlock = unlock));
      };
      navigator.locks.request(this.#name, options, hold).catch((error) => {
        if (this.#lock === lock) this.#lose();
        else if (error.name === "AbortError") resolve(false);
        else reject(error);
      });
    });
  }

  /** Asks the browser whether the lock is still this tab's, and says whether another tab waits for it. */
  async #checkLock() {
    const lock = this.#lock;
    if (!lock) return false;
    const askedAt = performance.now();
    // Firefox refuses a query in another site's frame. The round trip of the other request does
    // there: the news of a robbery was sent before its answer.
    const [isWanted, locks] = await Promise.all([
      navigator.locks.request(this.#wantedName, { mode: "shared", ifAvailable: true }, (granted) => !granted),
      navigator.locks.query().catch(() => undefined),
    ]);
    if (this.#lock !== lock) return false;
    // The tab was frozen with the answer on its way.
    if (performance.now() - askedAt > LEASE_MILLIS) return this.#checkLock();

    const holder = locks?.held.find(({ name }) => name === this.#name);
    lock.client ??= holder?.clientId;
    if (locks && (!holder || holder.clientId !== lock.client)) {
      this.#lose();
      return false;
    }
    if (!isWanted) lock.safeUntil = askedAt + LEASE_MILLIS;
    return isWanted;
  }

  #lose() {
    clearInterval(this.#lock?.renewal);
    this.#lock?.unlock();
    this.#lock = this.#request = this.#handover = undefined;
    this.ownership = LOST;
  }

  #hear({ wanted, saving, copy, mark, handover, heard }) {
    const ask = this.#ask;
    if (copy) this.copies.get(copy.portal)?.receive(copy);
    if (saving && ask) ask.silence = 0;
    if (mark) this.#marks.expect(mark);
    if (handover && ask) {
      ask.wasHandedOver = true;
      this.post({ heard: handover });
    }
    if (heard && heard === this.#handover) this.#lose();
    if (wanted && this.#lock) {
      this.post({ saving: true });
      // The asker may have been opened after the first telling.
      if (this.#handover) this.#handOver();
      else if (!this.#takingOver) this.#answer(wanted.id);
    } else if (wanted && ask) {
      // Of two tabs that ask at once, the later one gets the game.
      const isLater = wanted.since === ask.since ? wanted.id > ask.id : wanted.since > ask.since;
      if (isLater) ask.giveUp.abort();
    }
  }

  async #answer(id) {
    if (this.#request?.id === id) {
      if (this.#hasSaved()) await this.release();
      return;
    }
    // A tab that was frozen also hears those that have long stopped asking.
    const isWanted = await this.#checkLock();
    if (!isWanted || !this.#lock || this.#handover || this.#request?.id === id) return;
    this.ownership = REQUESTED;
    this.#request = { id, since: performance.now(), ranCallbacks: askGameToSave() };
  }

  /** `Saves` calls `release` in its next frame. This is for a game that has no `Saves`, or gets no frames. */
  #hasSaved() {
    const { since, ranCallbacks } = this.#request;
    const now = performance.now();
    if (now - Math.max(since, this.#lastWrite) < QUIET_MILLIS) return false;
    if (this.polledAt === undefined || now - since > FRAME_MILLIS) return true;
    // A callback may have saved only the settings, so a game whose frame is merely late is waited for.
    const getsFrames = now - this.polledAt < FRAME_MILLIS;
    return !getsFrames && ranCallbacks && this.#lastWrite >= since;
  }
}

// ---- IndexedDB. The front of a value is a record of its own, so a menu does not read the rest.

const FRONT_BYTES = 60_000;

/** What calls fail with when WebKit has cut the connection of a background tab, which fires no event. */
const isConnectionLost = (error) => ["InvalidStateError", "UnknownError"].includes(error?.name);

function indexedDb(name, tabs) {
  let connection;
  const connect = () =>
    (connection ??= new Promise((resolve, reject) => {
      const request = required(globalThis.indexedDB, "Denied", "IndexedDB is switched off").open(name, 1);
      request.onupgradeneeded = () => ["fronts", "rests"].forEach((store) => request.result.createObjectStore(store));
      request.onerror = () => reject(request.error);
      request.onsuccess = () => {
        const database = request.result;
        database.onclose = database.onversionchange = () => {
          database.close();
          connection = undefined;
        };
        resolve(database);
      };
    }).catch((error) => {
      connection = undefined;
      // Where third-party data is blocked, Chromium says so only in the message of an `UnknownError`.
      throw classify(error, /denied permission/.test(error?.message) ? "Denied" : "Unavailable");
    }));

  /** Runs `work` in a transaction, and once more on a new connection if the old one was lost. */
  async function transact(mode, work) {
    for (const isRetry of [false, true]) {
      const used = connect();
      const database = await used;
      if (mode === "readwrite") await tabs.beforeWrite();
      try {
        return await attempt(database, mode, (fronts, rests) => work(fronts, rests, isRetry));
      } catch (error) {
        if (!isConnectionLost(error)) throw error;
        database.close();
        if (connection === used) connection = undefined;
        if (isRetry) throw classify(error, "Unavailable");
      }
    }
  }

  /** Runs `work`, and gives its result only if the transaction then commits. */
  async function attempt(database, mode, work) {
    const transaction = database.transaction(["fronts", "rests"], mode, { durability: "strict" });
    const ended = new Promise((resolve) => {
      transaction.oncomplete = () => resolve(true);
      transaction.onabort = () => resolve(false);
    });
    let result;
    try {
      result = await work(transaction.objectStore("fronts"), transaction.objectStore("rests"));
    } catch (error) {
      try {
        transaction.abort();
      } catch {
        // It has ended already.
      }
      throw transaction.error ?? error;
    }
    if (!(await ended)) throw transaction.error ?? new Failure("Io", "the transaction was aborted");
    return result;
  }

  const answer = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = (event) => {
        // Chromium has lost the record's file. That is damage, and a backup may stand in.
        if (request.error.name !== "NotReadableError") return reject(request.error);
        event.preventDefault();
        resolve(null);
      };
    });
  const bytesOf = (value) => (value instanceof Uint8Array ? value : new Uint8Array());
  const tagOf = (front) => (front === undefined ? undefined : String(front?.tag ?? "damaged"));
  const sizeOf = (front) => (Number.isSafeInteger(front?.size) ? Math.max(front.size, 0) : 0);

  return {
    start: connect,
    read: (key, wanted) =>
      transact("readonly", async (fronts, rests) => {
        const [front, rest] = await Promise.all([answer(fronts.get(key)), wanted > FRONT_BYTES && answer(rests.get(key))]);
        if (front === undefined) return null;
        const pieces = front?.bytes?.length === FRONT_BYTES ? [front.bytes, rest] : [front?.bytes];
        return { tag: tagOf(front), size: sizeOf(front), pieces: pieces.map(bytesOf) };
      }),
    change(key, expected, bytes) {
      const tag = bytes ? newTag() : undefined;
      return transact("readwrite", async (fronts, rests, isRetry) => {
        const found = tagOf(await answer(fronts.get(key)));
        // The first attempt was committed, and only its answer was lost.
        if (isRetry && found === tag) return;
        check(expected, found);
        if (bytes) fronts.put({ tag, size: bytes.length, bytes: bytes.slice(0, FRONT_BYTES) }, key);
        else fronts.delete(key);
        if (bytes?.length > FRONT_BYTES) rests.put(bytes.slice(FRONT_BYTES), key);
        else rests.delete(key);
      });
    },
    list: (folder) =>
      transact("readonly", async (fronts) => {
        const keys = await answer(fronts.getAllKeys(IDBKeyRange.bound(folder, `${folder}\uffff`)));
        const inSubfolder = (key) => key.includes("/", folder.length);
        return Promise.all(keys.map(async (key) => [key, inSubfolder(key) ? 0 : sizeOf(await answer(fronts.get(key)))]));
      }),
    clear: () => transact("readwrite", (fronts, rests) => void [fronts.clear(), rests.clear()]),
    isInBrowser: () => true,
  };
}

// ---- Stores of text. A value is its tag, then its bytes in base64.

function encode(bytes) {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) binary += String.fromCharCode.apply(null, bytes.subarray(at, at + 8192));
  return newTag() + btoa(binary);
}

/** What is not base64 comes back empty, which the slots then report as a damaged file. */
function decode(value, wanted) {
  let binary;
  try {
    binary = atob(value.slice(TAG_LENGTH, TAG_LENGTH + Math.ceil(wanted / 3) * 4));
  } catch {
    return new Uint8Array();
  }
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

const tagOfText = (value) => (value == null ? undefined : /^[0-9a-f]{16}/.exec(value)?.[0] ?? "damaged");

function sizeOfText(value) {
  const padding = value.endsWith("==") ? 2 : Number(value.endsWith("="));
  return Math.max(Math.floor((value.length - padding - TAG_LENGTH) * 0.75), 0);
}

/**
 * A backend over a store of text. `values()` gives what it holds, with a `Map`'s `get` and `keys`.
 * `set(key, value, isCopy)` changes a key, and `null` removes it.
 */
function textBackend(store, tabs) {
  // Only promises lie between two operations, so over localStorage a whole save
  // is done before the event that began it is over.
  const inTurn = queue();
  const whenUpToDate = (work) => inTurn((...args) => tabs.beforeRead().then(() => work(...args)));
  return {
    start: inTurn((options) => store.start(options)),
    read: whenUpToDate(async (key, wanted) => {
      const value = (await store.values()).get(key);
      return value == null ? null : { tag: tagOfText(value), size: sizeOfText(value), pieces: [decode(value, wanted)] };
    }),
    change: whenUpToDate(async (key, expected, bytes, isCopy) => {
      await tabs.beforeWrite();
      const old = (await store.values()).get(key);
      check(expected, tagOfText(old));
      if (!bytes && old == null) return;
      await store.set(key, bytes && encode(bytes), isCopy);
      tabs.afterWrite();
    }),
    list: whenUpToDate(async (folder) => {
      const values = await store.values();
      return [...values.keys()].filter((key) => key.startsWith(folder)).map((key) => [key, sizeOfText(values.get(key) ?? "")]);
    }),
    clear: whenUpToDate(async () => {
      await tabs.beforeWrite();
      await store.clear();
      tabs.afterWrite();
    }),
    isInBrowser: () => store.isInBrowser(),
  };
}

/** One localStorage item for each key. */
function localValues(name) {
  const storage = local();
  return {
    get: (key) => storage.getItem(name + key),
    keys: () => Object.keys(storage).flatMap((item) => (item.startsWith(name) ? [item.slice(name.length)] : [])),
  };
}

const localStore = (name) => ({
  start: () => void local(),
  values: () => localValues(name),
  set: (key, value) => (value ? local().setItem(name + key, value) : local().removeItem(name + key)),
  clear() {
    for (const key of localValues(name).keys()) local().removeItem(name + key);
  },
  isInBrowser: () => true,
});

// ---- Portals. Poki syncs localStorage by itself. The others cannot list, and sync a game's
// data as a whole, so all keys share one string.

function pokiStore(name) {
  const store = localStore(name);
  let limit;
  return {
    ...store,
    async start(options) {
      limit = options.limit;
      // Poki asks games to go on when an ad blocker stops its SDK.
      await globalThis.PokiSDK?.init().catch(() => {});
      store.start();
    },
    set(key, value) {
      if (value) {
        const others = Object.entries(local()).filter(([item]) => item !== name + key && !item.startsWith("poki_ignore"));
        checkSize(utf8.encode(JSON.stringify([...others, [name + key, value]])).length, limit);
      }
      store.set(key, value);
    },
  };
}

/** The keys come first: a string that was cut short then has damaged values, not absent ones. */
const pack = (values) => `${["save-hecs/1", ...values.keys()].join(" ")}\n${[...values.values()].join("\n")}`;

function unpack(packed) {
  if (packed == null || packed === "") return new Map();
  const [header, ...values] = String(packed).split("\n");
  const [format, ...keys] = header.split(" ");
  const whole = format === "save-hecs/1" && values.length > 0;
  required(whole, "Corrupt", "the portal's data is damaged, or was not written by this library");
  return new Map(keys.map((key, at) => [key, values[at] ?? ""]));
}

function setOrDelete(values, key, value) {
  if (value == null) values.delete(key);
  else values.set(key, value);
}

const isBackup = (key) => /(^|\/)backups\/[^/]+$/.test(key);

/**
 * What the slots write for their own use and can do without: a test for room, and a record of the
 * slots played last. Neither is worth an upload. Sent with the next one, the record would always
 * be a save behind, which is worse than none.
 */
const isScratch = (key) => /(^|\/)(room\.probe|recent\.mark)$/.test(key);

/**
 * The store over a portal's one string. A save costs one download and one upload.
 *
 * `portal.open()` downloads, and gives
 * - `packed`, and `save(packed)`, which uploads to the same place;
 * - `limit`, if the place has one of its own;
 * - `account`, if the SDK may answer from a copy that misses what other tabs wrote;
 * - `guestItems`, the localStorage items whose saves belong in the string.
 */
class PortalStore {
  #portal;
  #tabs;
  #copy;
  #limit;
  /** The last download, while the calls that follow it at once go on: `{ place, values, joined, isSaving }`. */
  #visit;
  /** Changes to backups that go up with the next upload, as `key => { old, value }`. */
  #deferred = new Map();
  #scratch = new Map();

  constructor(portal, tabs) {
    this.#portal = portal;
    this.#tabs = tabs;
    this.#copy = new SharedCopy(portal.name, tabs);
  }

  async start({ olderKeys, limit }) {
    this.#limit = limit;
    try {
      await this.#portal.start(olderKeys);
    } catch (error) {
      throw classify(error, "Unavailable");
    }
  }

  isInBrowser() {
    return this.#portal.isInBrowser();
  }

  async values() {
    if (!this.#visit) {
      const place = await this.#portal.open();
      const stored = this.#copy.bringUpToDate(place);
      const { values, joined } = joinGuests(stored, place.guestItems ?? [], this.#room(place));
      for (const [key, { old, value }] of this.#deferred) {
        if (values.get(key) === old) setOrDelete(values, key, value);
      }
      for (const [key, value] of this.#scratch) values.set(key, value);
      this.#keepForThisTask({ place, values, joined, isSaving: false });
    }
    return this.#visit.values;
  }

  /** Follows a call of `values` at once. */
  async set(key, value, isCopy) {
    const visit = this.#visit;
    const values = new Map(visit.values);
    setOrDelete(values, key, value);
    const size = pack(values).length;
    const room = this.#room(visit.place);
    // A save begins by copying the old one to the backups, or finds that it must evict some.
    if (isCopy || (value && size > room)) visit.isSaving = true;
    if (value) checkSize(size, room);

    if (isScratch(key)) {
      setOrDelete(this.#scratch, key, value);
    } else if (isBackup(key) && (isCopy || (!value && visit.isSaving))) {
      // That copy, and the backups that the save pushes out, need no upload of their own. Should
      // the next one never come, the old save is still in its slot and no backup is gone.
      const { old } = this.#deferred.get(key) ?? { old: visit.values.get(key) };
      this.#deferred.set(key, { old, value });
    } else {
      await this.#upload(visit, values);
      return this.#keepForThisTask({ ...visit, values, joined: [] });
    }
    visit.values = values;
  }

  async clear() {
    const place = await this.#portal.open();
    this.#scratch.clear();
    await this.#upload({ place, values: new Map(), joined: place.guestItems ?? [] }, new Map());
  }

  async #upload(visit, values) {
    const lasting = new Map([...values].filter(([key]) => !isScratch(key)));
    const packed = pack(lasting);
    this.#visit = undefined;
    try {
      // The download may have taken long.
      await this.#tabs.beforeWrite();
      await visit.place.save(packed);
    } catch (error) {
      // The save will evict more and try again, so what it has evicted so far must stay so.
      if (classify(error).kind === "Full" && visit.values.size > 0) this.#keepForThisTask({ ...visit, isSaving: true });
      else this.#deferred.clear();
      throw error;
    }
    this.#deferred.clear();
    this.#copy.wrote(visit.place, lasting, packed);
    for (const item of visit.joined) local().removeItem(item);
  }

  #room(place) {
    return Math.min(this.#limit, place.limit ?? Infinity);
  }

  #keepForThisTask(visit) {
    this.#visit = visit;
    nextTask().then(() => {
      if (this.#visit === visit) this.#visit = undefined;
    });
  }
}

/**
 * Some SDKs answer from a copy that they fetched as the page started, and upload it later. Such a
 * copy misses what another tab has saved, so the tabs tell each other.
 */
class SharedCopy {
  #portal;
  #tabs;
  /** What this tab took the portal to hold when it last looked: `{ account, packed, values }`. */
  #last;
  /** For each key, the tags of the values that the tabs of this browser have replaced. */
  #replaced = new Map();
  /** What another tab holds, until this one has uploaded: `{ account, values, stalePacked }`. */
  #news;

  constructor(portal, tabs) {
    this.#portal = portal;
    this.#tabs = tabs;
    tabs.copies.set(portal, this);
  }

  /** The values of a download, with what other tabs have written since. */
  bringUpToDate({ account, packed }) {
    let values = unpack(packed);
    if (account === undefined) return values;
    const news = this.#news?.account === account ? this.#news : undefined;
    if (news && news.stalePacked === (packed ?? "")) {
      // This tab's SDK still says what it said before the other tab played.
      values = new Map(news.values);
    } else if (news) {
      // This tab's SDK has fetched since, perhaps the work of another device, which must stay.
      for (const [key, tags] of this.#replaced) {
        if (tags.has(tagOfText(values.get(key)))) setOrDelete(values, key, news.values.get(key));
      }
    }
    this.#last = { account, packed: packed ?? "", values: new Map(values) };
    return values;
  }

  wrote({ account }, values, packed) {
    if (account === undefined) return;
    const before = this.#last?.values ?? new Map();
    for (const key of new Set([...before.keys(), ...values.keys()])) {
      if (before.get(key) !== values.get(key)) this.#noteReplaced(key, [tagOfText(before.get(key))]);
    }
    this.#last = { account, packed, values };
    this.#news = undefined;
    this.share();
  }

  share() {
    const { account, values } = this.#last ?? this.#news ?? {};
    if (values) this.#tabs.post({ copy: { portal: this.#portal, account, values, replaced: this.#replaced } });
  }

  receive({ account, values, replaced }) {
    for (const [key, tags] of replaced) this.#noteReplaced(key, tags);
    this.#news = { account, values, stalePacked: this.#last?.packed };
    if (this.#last?.account === account) this.#last.values = values;
  }

  #noteReplaced(key, tags) {
    this.#replaced.set(key, new Set([...(this.#replaced.get(key) ?? []), ...tags]));
  }
}

/**
 * Adds the saves in the localStorage `items` to `values`, and replaces none. Gives the result, and
 * the items that are in it. An item that cannot be added stays where it is, for a later try.
 */
function joinGuests(values, items, room) {
  const joined = [];
  for (const item of items) {
    try {
      const both = joinGuest(values, unpack(itemIfAllowed(item)));
      if (values.size > 0) checkSize(pack(both).length, room);
      values = both;
      joined.push(item);
    } catch (error) {
      console.warn(`save-hecs: a guest's saves stay in this browser: ${classify(error).message}`);
    }
  }
  return { values, joined };
}

/** Where both have a file, the guest's `slot-1.save` becomes `slot-1-guest.save`. */
function joinGuest(account, guest) {
  if (account.size === 0) return guest;
  const both = new Map(account);
  const present = new Set(account.values());
  for (const [key, value] of guest) {
    // A guest's backup must not stand in for a damaged save of the account.
    if (present.has(value) || isBackup(key)) continue;
    const [, folder, stem, extension] = /^(.*\/|)([^./]*)(.*)$/s.exec(key);
    // A slot's name has at most 72 bytes.
    const renamed = stem.length > 60 ? "guest" : `${stem}-guest`;
    let free = key;
    for (let number = 1; both.has(free) || (free !== key && guest.has(free)); number++) {
      free = `${folder}${renamed}${number > 1 ? `-${number}` : ""}${extension}`;
    }
    both.set(free, value);
  }
  return both;
}

const sdk = (name) => required(globalThis[name], "Unavailable", `the page has not loaded the SDK that defines ${name}`);

function crazyGames(name) {
  const data = () => sdk("CrazyGames").SDK.data;
  let isGuest = true;
  function set(key, value) {
    const before = data().getItem(key);
    try {
      data().setItem(key, value);
    } catch (error) {
      // The SDK keeps a refused value in memory, where it would be read and block other writes.
      if (before === null) data().removeItem(key);
      else data().setItem(key, before);
      throw error;
    }
  }
  // The originals stay: the SDK uploads later and never says whether it did.
  function moveOnce(key, value) {
    const marker = `save-hecs-moved/${key}`;
    if (value === null || local().getItem(marker)) return;
    if (data().getItem(key) === null) set(key, value);
    local().setItem(marker, "yes");
  }
  function moveOlderSaves(olderKeys) {
    let older;
    try {
      older = localValues(name);
    } catch {
      return; // Without localStorage there is nothing to move.
    }
    for (const key of olderKeys) moveOnce(key, local().getItem(key));
    const saves = older.keys().map((key) => [key, older.get(key).replaceAll("\n", " ")]);
    if (saves.length === 0) return;
    try {
      moveOnce(name, pack(new Map(saves)));
    } catch (error) {
      // localStorage has five times the room, most of which backups will have taken.
      if (classify(error).kind !== "Full") throw error;
      moveOnce(name, pack(new Map(saves.filter(([key]) => !/(^|\/)(backups|trash)\//.test(key)))));
    }
  }
  return {
    name: "crazyGames",
    async start(olderKeys) {
      await sdk("CrazyGames").SDK.init();
      data().getItem(name);
      moveOlderSaves(olderKeys);
      // The call fails where a site that embeds the game has no accounts.
      isGuest = !(await CrazyGames.SDK.user?.getUser().catch(() => null));
    },
    open: () => ({
      account: isGuest ? "guest" : "signed in",
      packed: data().getItem(name),
      // The SDK counts the game's other items too, so only it can tell whether the string fits.
      save: (packed) => set(name, packed),
      limit: 1_048_576,
    }),
    // The SDK keeps a guest's data in localStorage.
    isInBrowser: () => isGuest,
  };
}

function youTube() {
  function explain(error) {
    const types = sdk("ytgame").SdkErrorType;
    const kinds = { [types.SIZE_LIMIT_EXCEEDED]: "Full", [types.INVALID_PARAMS]: "Io" };
    throw classify(error, kinds[error?.errorType] ?? "Unavailable");
  }
  const load = () => sdk("ytgame").game.loadData().catch(explain);
  const save = (packed) => sdk("ytgame").game.saveData(packed).catch(explain);
  return {
    name: "youTube",
    start() {
      required(sdk("ytgame").IN_PLAYABLES_ENV, "Denied", "outside YouTube its SDK would keep nothing");
      return load();
    },
    open: async () => ({ packed: await load(), save }),
    isInBrowser: () => false,
  };
}

// ---- Playgama Bridge, which stands before many platforms

/** Characters in one value, on the platforms that cut or refuse a longer one. VK has cut at 2,236. */
const VALUE_LIMITS = { vk: 2000, ok: 2000, telegram: 4000 };
/** Yandex takes 200 KB for all of a player's data. This leaves some for the keys and for Bridge's own. */
const TOTAL_LIMITS = { yandex: 190_000 };
/** Those platforms allow a player 1,000 keys, and a string needs two sets of pieces. */
const MOST_PIECES = 450;

function playgama(name) {
  // Some of the platforms behind the bridge take only letters, digits, `_` and `-` in a key.
  const key = name.replace(/[^A-Za-z0-9-]/g, (character) => `_${character.charCodeAt(0).toString(16)}`);
  // A guest's saves are hidden from Bridge, which at sign-in would upload them over the account's.
  const guestItem = `save-hecs-guest/${name}`;
  // Bridge itself left `key` in localStorage for a guest, or when an upload failed.
  const present = (items) => items.filter((item) => itemIfAllowed(item) !== null);
  const whoPlays = () => (cloud.isOn() ? `player ${bridge.player.id}` : "guest");
  let cloud;

  async function openAccount(account) {
    /** Bridge does not reload the page at sign-in, and one player's string must not go to the next. */
    async function asThisPlayer(call) {
      const isSame = () => required(whoPlays() === account, "Unavailable", "the player has changed");
      isSame();
      const result = await call().catch((error) => Promise.reject(classify(error, "Unavailable")));
      isSame();
      return result;
    }
    const stored = await openPieces(key, VALUE_LIMITS[bridge.platform.id] ?? Infinity, {
      get: (keys) => asThisPlayer(() => cloud.get(keys)),
      set: (entries) => asThisPlayer(() => cloud.set(entries)),
    });
    const limit = Math.min(stored.limit, TOTAL_LIMITS[bridge.platform.id] ?? Infinity);
    return { ...stored, limit, account, guestItems: present([guestItem, key]) };
  }

  return {
    name: "playgama",
    async start() {
      await sdk("bridge").initialize();
      cloud ??= "defaultType" in bridge.storage ? cloudOfBridge1(bridge.storage) : cloudOfBridge2(bridge.storage);
    },
    async open() {
      const account = whoPlays();
      if (account !== "guest") {
        try {
          return await openAccount(account);
        } catch (error) {
          // On Yandex, Bridge learns who plays only during the first call.
          if (whoPlays() === account) throw error;
          return this.open();
        }
      }
      const save = (packed) => local().setItem(guestItem, packed);
      return { packed: local().getItem(guestItem), save, guestItems: present([key]) };
    },
    isInBrowser: () => !cloud?.isOn(),
  };
}

/** Version 1 reports failures, and uses the store that it is told to. */
function cloudOfBridge1(storage) {
  const type = "platform_internal";
  return {
    isOn: () => storage.defaultType === type,
    get: async (keys) => storage.get(keys, type, false),
    set: async (entries) => storage.set(Object.keys(entries), Object.values(entries), type),
  };
}

/**
 * The `storage` of version 2 hides every failure of the cloud: a read then gives "no data", a write
 * goes to localStorage, and either can later be uploaded over the account's saves. No public call
 * tells. So this uses the platform's own calls beneath it, which do fail.
 */
function cloudOfBridge2(storage) {
  const platform = storage._platformBridge;
  const calls = ["getDataFromStorage", "setDataToStorage", "deleteDataFromStorage"];
  const isKnown = calls.every((call) => typeof platform?.[call] === "function") && "isPlatformStorageAvailable" in platform;
  required(isKnown, "Denied", `Playgama Bridge ${bridge.version} does not say when its cloud fails; use version 1 or 2.0`);
  // On some platforms a write downloads all keys and uploads them again, so two at once lose one.
  // `storage` queues its writes for that reason, and those made here must be in the same line.
  if (!queuedPlatforms.has(platform)) {
    queuedPlatforms.add(platform);
    const inTurn = queue();
    for (const call of calls.slice(1)) platform[call] = inTurn(platform[call].bind(platform));
  }
  return {
    isOn: () => platform.isPlatformStorageAvailable,
    async get(keys) {
      const data = await platform.getDataFromStorage(keys);
      return keys.map((key) => data[key]);
    },
    set: (entries) => platform.setDataToStorage(entries),
  };
}

const queuedPlatforms = new WeakSet();

/**
 * Downloads the string under `key`, and gives `{ packed, save, limit }`.
 *
 * A string longer than `pieceLength` lies in pieces, and `key` holds an index. There are two sets
 * of pieces, `a` and `b`. An upload fills the one that is not in use and then writes the index, so
 * one that stops halfway changes nothing. The index names the set before too, which stands in if
 * two devices have mixed their pieces. Each piece begins with the tag of its upload.
 */
async function openPieces(key, pieceLength, cloud) {
  const INDEX = "save-hecs/pieces ";
  const pieceKeys = ({ set, count }) => Array.from({ length: Number(count) }, (_, at) => `${key}-${set}${at}`);
  const describe = ({ set, count, length, tag }) => [set, count, length, tag].join("-");

  let [packed] = await cloud.get([key]);
  let current;
  if (typeof packed === "string" && packed.startsWith(INDEX)) {
    for (const [, set, count, length, tag] of packed.matchAll(/ ([ab])-(\d{1,3})-(\d+)-([0-9a-f]{16})/g)) {
      const pieces = await cloud.get(pieceKeys({ set, count }));
      const whole = pieces.map((piece) => (piece?.startsWith(tag) ? piece.slice(TAG_LENGTH) : "")).join("");
      if (whole.length === Number(length)) {
        [packed, current] = [whole, { set, count, length, tag }];
        break;
      }
    }
    // If no set is whole the index stays in `packed`, which then counts as damaged.
  }

  const step = pieceLength - TAG_LENGTH;
  async function save(packed) {
    let head = packed;
    let next;
    if (packed.length > pieceLength) {
      next = { set: current?.set === "a" ? "b" : "a", count: Math.ceil(packed.length / step), length: packed.length, tag: newTag() };
      const pieces = pieceKeys(next).map((pieceKey, at) => [pieceKey, next.tag + packed.slice(at * step, (at + 1) * step)]);
      await cloud.set(Object.fromEntries(pieces));
      head = INDEX + (current ? [next, current] : [next]).map(describe).join(" ");
    }
    await cloud.set({ [key]: head });
    current = next;
  }
  return { packed, save, limit: step * MOST_PIECES };
}

// ---- Requests from Rust. Arguments arrive as bytes; a reply is a list of bytes, text and numbers.

const overPortal = (portal) => (name, tabs) => textBackend(new PortalStore(portal(name), tabs), tabs);

const BACKENDS = {
  indexedDb,
  localStorage: (name, tabs) => textBackend(localStore(name), tabs),
  poki: (name, tabs) => textBackend(pokiStore(name), tabs),
  crazyGames: overPortal(crazyGames),
  playgama: overPortal(playgama),
  youTube: overPortal(youTube),
};

/** Each store that Rust has named, as `{ id, backend, tabs }`. Its index here is its handle. */
const stores = [];
/** All stores of one game share a `Tabs`. */
const games = new Map();

function findStore(kind, studio, game) {
  const name = `save-hecs/${encodeURIComponent(studio)}/${encodeURIComponent(game)}/`;
  const id = kind + name;
  if (!games.has(name)) games.set(name, new Tabs(name));
  const tabs = games.get(name);
  if (!stores.some((store) => store.id === id)) stores.push({ id, tabs, backend: BACKENDS[kind](name, tabs) });
  return stores.find((store) => store.id === id);
}

const onStore =
  (run) =>
  (kind, studio, game, ...args) =>
    run(findStore(text(kind), text(studio), text(game)), ...args);
const onBackend = (run) => onStore(({ backend, tabs }, ...args) => tabs.track(run(backend, ...args)));
const number = (bytes) => (bytes.length > 0 ? Number(text(bytes)) : Infinity);

const operations = {
  start: onStore(async (store, limit, ...olderKeys) => {
    // In this order, a tab that cannot save does not stop one that can.
    await store.backend.start({ limit: number(limit), olderKeys: olderKeys.map(text) });
    await store.tabs.start();
    return [stores.indexOf(store)];
  }),
  takeOver: onStore(async ({ tabs }) => {
    await tabs.takeOver();
    required(tabs.ownership !== LOST, "TakenOver", "yet another tab has asked for the game");
  }),
  release: onStore(({ tabs }) => tabs.release()),
  read: onBackend(async (backend, key, wanted) => {
    const found = await backend.read(text(key), number(wanted));
    return found && [found.tag, found.size, ...found.pieces];
  }),
  write: onBackend((backend, key, expected, bytes) => backend.change(text(key), text(expected), bytes)),
  copy: onBackend((backend, key, bytes) => backend.change(text(key), "absent", bytes, true)),
  remove: onBackend((backend, key, expected) => backend.change(text(key), text(expected), null)),
  list: onBackend(async (backend, folder) => (await backend.list(text(folder))).flat()),
  clear: onBackend((backend) => backend.clear()),
  nextHide,
  // A tab that is asked for the game has only a short time left to write.
  nextSlice: () => ([...games.values()].some((tabs) => tabs.ownership === REQUESTED) ? [] : nextSlice()),
  extraFrame: () => void extraFrame?.(),
  download: (fileName, bytes) => download(text(fileName), bytes),
  upload: (limit) => upload(number(limit)),
  persist: async () => ((await navigator.storage?.persist?.()) ? ["granted"] : []),
};

let wasm;
let extraFrame;
const pushed = [];

function reply(id, failed, parts) {
  for (const part of parts ?? []) {
    const bytes = part instanceof Uint8Array ? part : utf8.encode(part);
    const start = wasm.save_hecs_reply_part(bytes.length) >>> 0;
    new Uint8Array(wasm.memory.buffer, start, bytes.length).set(bytes);
  }
  wasm.save_hecs_reply(id, failed);
}

export function attach(exports) {
  wasm = exports;
}

export function unix_millis() {
  return Date.now();
}

export function random_word() {
  return crypto.getRandomValues(new Uint32Array(1))[0];
}

export function ownership(handle) {
  const { tabs } = stores[handle];
  tabs.polledAt = performance.now();
  return tabs.ownership;
}

export function may_not_last(handle) {
  return stores[handle].backend.isInBrowser() && browserForgets();
}

export function push_argument(start, length) {
  pushed.push(new Uint8Array(wasm.memory.buffer, start >>> 0, length >>> 0).slice());
}

export function send_request(id) {
  const [operation, ...args] = pushed.splice(0);
  Promise.resolve()
    .then(() => operations[text(operation)](...args))
    .then(
      (parts) => reply(id, 0, parts),
      (error) => {
        const { kind, message } = classify(error);
        reply(id, 1, [kind, message]);
      },
    );
}

export function schedule_tasks() {
  queueMicrotask(() => wasm.save_hecs_run_tasks());
}

/**
 * miniquad's `run_animation_loop` follows the focus through the Page Visibility API, which YouTube
 * forbids. This runs it without those listeners, and tells the game of YouTube's pauses instead.
 */
function runWithoutPageVisibility(runAnimationLoop, args) {
  const originals = [document, window].map((target) => [target, target.addEventListener]);
  for (const [target, original] of originals) {
    target.addEventListener = (type, ...rest) => {
      if (!["visibilitychange", "focus", "blur"].includes(type)) original.call(target, type, ...rest);
    };
  }
  try {
    runAnimationLoop(...args);
  } finally {
    for (const [target, original] of originals) target.addEventListener = original;
  }
  addEventListener("focus", () => wasm.focus(true));
  addEventListener("blur", () => wasm.focus(false));
  ytgame.system.onResume(() => wasm.focus(true));
  ytgame.system.onPause(() => wasm.focus(false));
}

/** For macroquad's `miniquad_add_plugin`. */
export const plugin = {
  name: "save_hecs",
  version: 2,
  register_plugin(imports) {
    imports["save-hecs.js"] = { unix_millis, random_word, ownership, may_not_last, push_argument, send_request, schedule_tasks };
    // The loader looks for every import in `env`, and warns of those it misses.
    Object.assign(imports.env, imports["save-hecs.js"]);
    const { run_animation_loop } = imports.env;
    if (isOnYouTube()) imports.env.run_animation_loop = (...args) => runWithoutPageVisibility(run_animation_loop, args);
  },
  on_init() {
    attach(wasm_exports);
    extraFrame = wasm.frame;
  },
};
