// Shows the game's view, and passes the buttons on. All rules and all saving are in Rust.

import init, { Idle } from "./pkg/idle-page.js";

const byId = (id) => document.getElementById(id);
const button = (name, within = document) => within.querySelector(`button[name=${name}]`);

/** A screen reader would announce the same text again each time that it is set. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function show(view) {
  for (const id of ["gold", "miners", "wage", "status", "news", "problem", "warning"]) setText(byId(id), String(view[id]));
  for (const id of ["news", "problem", "warning"]) byId(id).parentElement.toggleAttribute("hidden", !view[id]);
  for (const name of ["dig", "paste", "upload", "theme", "restart"]) button(name).disabled = !view.can_play;
  for (const name of ["copy", "download"]) button(name).disabled = !view.can_play && !view.taken_over;
  button("hire").disabled = !view.can_play || view.gold < view.wage;
  button("undo").toggleAttribute("hidden", !view.can_undo);
  button("resume").toggleAttribute("hidden", !view.can_resume);
  setText(button("resume"), view.taken_over ? "Play here" : "Load the latest save");
  byId("keep").toggleAttribute("hidden", view.taken_over);
  document.documentElement.classList.toggle("dark", view.dark);
}

async function showCopy(text) {
  byId("copied").value = text;
  setText(byId("copy-result"), "");
  byId("show-copy").showModal();
  byId("copied").select();
  try {
    await navigator.clipboard.writeText(text);
    setText(byId("copy-result"), "Copied. Paste it somewhere safe, or into another browser.");
  } catch {
    // Plain HTTP has no clipboard, and a portal's frame is often denied it.
    setText(byId("copy-result"), "Select all of this text and copy it.");
  }
}

/** Starts the game. If it throws later, it is stopped and `onCrash` gets the error. */
export async function play(onCrash) {
  await init();
  const game = new Idle(new URLSearchParams(location.search).get("store") ?? "indexed_db");

  /** Does `action`, if there is one, and then a frame. */
  function step(action) {
    try {
      action?.();
      const view = game.frame(Date.now());
      show(view);
      view.free();
    } catch (error) {
      clearInterval(timer);
      onCrash(error);
    }
  }
  // Unlike animation frames, a timer goes on autosaving in a hidden tab.
  const timer = setInterval(step, 50);

  for (const name of ["dig", "hire", "theme", "undo", "resume", "download", "dismiss_news", "dismiss_problem"]) {
    button(name).onclick = () => step(() => game[name]());
  }
  button("copy").onclick = () =>
    step(() => {
      const text = game.copy();
      if (text) showCopy(text);
    });

  // These replace the game, so they ask first. A portal's frame may forbid `confirm()`.
  const replacements = {
    restart: () => game.restart(),
    upload: () => game.upload(),
    paste: () => game.paste(byId("pasted").value),
  };
  for (const [name, replace] of Object.entries(replacements)) {
    const dialog = byId(`ask-${name}`);
    button(name).onclick = () => {
      byId("pasted").value = "";
      dialog.showModal();
    };
    button("confirm", dialog).onclick = () => {
      dialog.close();
      step(replace);
    };
  }
  for (const dialog of document.querySelectorAll("dialog")) {
    button("cancel", dialog).onclick = () => dialog.close();
  }

  document.querySelector("main").hidden = false;
  step();
}
