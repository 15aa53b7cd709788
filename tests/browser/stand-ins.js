// Stand-ins for the portals' SDKs, written from their documentation and, for Playgama Bridge, from
// what its source does. Each runs in the page before the game. `portal.broken` lists broken rules.

/** A player's data on a portal's server, shared by their devices. */
export const newAccount = (data = {}) => ({
  data,
  /** The portal's name for the player, or `null` for a guest. */
  player: "ada",
  /** The platform behind Playgama Bridge. */
  platform: "playgama",
  isDown: false,
  /** The server goes down after this many more uploads. */
  uploadsLeft: Infinity,
  /** "get" or "set" for each request that reached the data. */
  calls: [],
  answer({ verb, entries }) {
    if (verb === "who") return { value: { player: this.player, platform: this.platform } };
    if (verb === "set" && this.uploadsLeft-- <= 0) this.isDown = true;
    if (this.isDown) return { failed: true };
    this.calls.push(verb);
    if (verb === "get") return { value: this.data };
    const longest = Math.max(...Object.values(entries).map((value) => value.length));
    if (this.platform === "telegram" && longest > 4096) return { failed: true };
    if (this.platform === "yandex" && JSON.stringify({ ...this.data, ...entries }).length > 200_000) return { failed: true };
    // VK reports success, and keeps as little as 2,236 bytes.
    for (const [key, value] of Object.entries(entries)) this.data[key] = this.platform === "vk" ? value.slice(0, 2236) : value;
    return {};
  },
});

async function cloud(verb, entries) {
  const response = await fetch("/cloud", { method: "POST", body: JSON.stringify({ verb, entries }) });
  const { failed, value } = await response.json();
  // Several of the SDKs reject with nothing at all.
  return failed ? Promise.reject() : value;
}

// In these a test sets `portal.fault` to make the next calls fail, and calls `portal.sync()` for
// the upload that the SDK would make in its own time.
const standIns = {
  poki() {
    let starting;
    async function start() {
      if (portal.fault) throw new Error("blocked");
      const { items = "[]" } = await cloud("get");
      for (const [key, value] of JSON.parse(items)) localStorage[key] ??= value;
    }
    globalThis.PokiSDK = { init: () => (starting ??= start()) };
    // Poki stops without a word above 1 MB gzipped.
    portal.sync = async () => {
      const items = JSON.stringify(Object.entries(localStorage).filter(([key]) => !key.startsWith("poki_ignore")));
      const gzipped = await new Response(new Blob([items]).stream().pipeThrough(new CompressionStream("gzip"))).blob();
      if (gzipped.size > 1_000_000) portal.broken.push("over 1 MB");
      else await cloud("set", { items });
    };
  },

  // It fetches once, and from then on answers from memory.
  crazy_games() {
    let data;
    let starting;
    const open = () => {
      if (!data) portal.broken.push("used before init");
      if (portal.fault) throw { code: portal.fault, message: portal.fault };
      return data;
    };
    // As in the SDK, a value is in memory before its size is checked.
    const checkSize = () => {
      if (new Blob([JSON.stringify(data)]).size > 1_048_576) throw { code: "dataLimitExcedeed", message: "too much data" };
    };
    globalThis.CrazyGames = {
      SDK: {
        init: () => (starting ??= cloud("get").then((stored) => void (data = stored))),
        user: { getUser: () => cloud("who").then(({ player }) => player && { username: player }) },
        data: {
          getItem: (key) => open()[key] ?? null,
          setItem: (key, value) => ((open()[key] = String(value)), checkSize()),
          removeItem: (key) => (delete open()[key], checkSize()),
        },
      },
    };
    portal.sync = () => cloud("set", data);
  },

  // Bridge 2. Its `storage` turns to localStorage whenever the platform fails, and says nothing.
  playgama() {
    let who = {};
    const ifSignedIn = async (call) => (who.player ? call() : Promise.reject());
    const platform = {
      get isPlatformStorageAvailable() {
        return Boolean(who.player);
      },
      getDataFromStorage: () => ifSignedIn(() => cloud("get")),
      // VK and Telegram take a request for each key. The others download all keys and upload them again.
      setDataToStorage: (entries) =>
        ifSignedIn(async () => {
          if (!["vk", "telegram"].includes(who.platform)) return cloud("set", { ...(await cloud("get")), ...entries });
          await Promise.all(Object.entries(entries).map(([key, value]) => cloud("set", { [key]: value })));
        }),
      deleteDataFromStorage: () => Promise.reject(new Error("the stand-in deletes nothing")),
    };

    const cache = new Map();
    const onlyLocal = new Set();
    function keepLocally(key, value) {
      localStorage.setItem(key, value);
      cache.set(key, value);
      onlyLocal.add(key);
    }
    function settle(key, value) {
      localStorage.removeItem(key);
      cache.set(key, value);
      onlyLocal.delete(key);
    }
    const set = (key, value) =>
      platform.setDataToStorage({ [key]: value }).then(
        () => settle(key, value),
        () => keepLocally(key, value),
      );
    async function get(key) {
      if (cache.has(key)) return cache.get(key);
      const inCloud = await platform.getDataFromStorage([key]).catch(() => null);
      const locally = localStorage.getItem(key);
      if (inCloud?.[key]) settle(key, inCloud[key]);
      else if (locally && inCloud) await set(key, locally);
      else if (locally) keepLocally(key, locally);
      return cache.get(key) ?? null;
    }

    let starting;
    globalThis.bridge = {
      version: "2.0.2",
      initialize: () => (starting ??= cloud("who").then((found) => void (who = found))),
      get platform() {
        return { id: who.platform };
      },
      get player() {
        return { id: who.player ?? "a guest" };
      },
      storage: { _platformBridge: platform, get, set },
    };
    // At sign-in, what was only local goes up over whatever the account has.
    portal.signIn = async () => {
      who = await cloud("who");
      for (const key of [...onlyLocal]) await set(key, cache.get(key));
      cache.clear();
    };
  },

  // Bridge 1. It rejects with `undefined`, answers from a copy, and switches stores at sign-in.
  playgama_1() {
    let who = {};
    let copy;
    const storage = {
      get defaultType() {
        return who.player ? "platform_internal" : "local_storage";
      },
      async get(keys, type = storage.defaultType) {
        if (!Array.isArray(keys)) return (await storage.get([keys], type))[0];
        if (type === "local_storage") return keys.map((key) => localStorage.getItem(key));
        copy ??= await cloud("get");
        return keys.map((key) => copy[key] ?? null);
      },
      async set(keys, values, type = storage.defaultType) {
        if (!Array.isArray(keys)) return storage.set([keys], [values], type);
        const entries = Object.fromEntries(keys.map((key, at) => [key, values[at]]));
        if (type === "local_storage") return void Object.assign(localStorage, entries);
        await cloud("set", entries);
        copy = copy && { ...copy, ...entries };
      },
    };
    let starting;
    portal.signIn = async () => void ([who, copy] = [await cloud("who"), undefined]);
    globalThis.bridge = {
      version: "1.31.4",
      initialize: () => (starting ??= portal.signIn()),
      get platform() {
        return { id: who.platform };
      },
      get player() {
        return { id: who.player };
      },
      storage,
    };
  },

  youtube_playables() {
    const SdkErrorType = { UNKNOWN: 0, API_UNAVAILABLE: 1, INVALID_PARAMS: 2, SIZE_LIMIT_EXCEEDED: 3 };
    const fail = (type) => {
      throw type in SdkErrorType ? Object.assign(new Error(type), { errorType: SdkErrorType[type] }) : undefined;
    };
    const breach = (rule, type) => (portal.broken.push(rule), fail(type));
    let loaded = false;
    const events = new EventTarget();
    globalThis.ytgame = {
      IN_PLAYABLES_ENV: true,
      SdkErrorType,
      system: {
        onPause: (listener) => events.addEventListener("pause", () => listener()),
        onResume: (listener) => events.addEventListener("resume", () => listener()),
      },
      game: {
        async loadData() {
          if (portal.fault) fail(portal.fault);
          const { saved = "" } = await cloud("get");
          loaded = true;
          return saved;
        },
        async saveData(saved) {
          if (portal.fault) fail(portal.fault);
          if (!loaded) breach("saved before loading", "UNKNOWN");
          if (!saved.isWellFormed()) breach("not UTF-16", "INVALID_PARAMS");
          if (saved.length * 2 > 3 * 2 ** 20) breach("over 3 MiB", "SIZE_LIMIT_EXCEEDED");
          await cloud("set", { saved });
        },
      },
    };
    portal.pause = () => void events.dispatchEvent(new Event("pause"));
    for (const name of ["localStorage", "indexedDB"]) {
      Object.defineProperty(globalThis, name, { get: () => void portal.broken.push(`used ${name}`) });
    }
    Object.defineProperty(document, "visibilityState", { get: () => void portal.broken.push("read visibilityState") });
    document.addEventListener = (type, ...rest) => {
      if (type === "visibilitychange") portal.broken.push("used the Page Visibility API");
      EventTarget.prototype.addEventListener.call(document, type, ...rest);
    };
  },
};

/** The stores that are portals. Each has a stand-in of its name. */
export const PORTALS = ["poki", "crazy_games", "playgama", "youtube_playables"];
export const STORES = ["indexed_db", "local_storage", ...PORTALS];

/** The script that puts an SDK on a page, if `name` is that of a stand-in. */
export function standInScript(name) {
  const start = name in standIns ? `({ ${standIns[name]} }).${name}();` : "";
  return `globalThis.portal = { broken: [], sync() {} }; ${cloud}; ${start}`;
}
