// Joins the review, and hands each key to the mode that is showing. Every button stands for a key.
import { askText } from "./dialogs.js";
import { $, perform, say } from "./dom.js";
import { findings } from "./findings.js";
import { photos } from "./photos.js";
import { updateProgress, updateSurvey } from "./progress.js";
import { repeats } from "./repeats.js";
import { call, reviewer } from "./server.js";
import { cancelDrag, isDragging } from "./stage.js";
import { tab } from "./tab.js";

const MODES = { findings, repeats, photos };
const PROGRESS_INTERVAL_MS = 2000;
const LONGEST_NAME = 60;
const MAY_REPEAT = ["arrowleft", "arrowright", "arrowup", "arrowdown", "+", "=", "-"];

async function enter(mode, place) {
  const formerly = tab.mode;
  MODES[formerly].leave?.();
  setMode(mode);
  try {
    await MODES[mode].enter(place);
  } catch (error) {
    setMode(formerly); // It is still on the screen, so the keys must stay its own.
    throw error;
  }
  await updateProgress();
}

function setMode(mode) {
  document.body.dataset.mode = tab.mode = mode;
  for (const button of $("modes").children) button.ariaPressed = button.dataset.mode === mode;
}

async function join(name) {
  const formerly = reviewer.name;
  localStorage.browser ??= crypto.randomUUID();
  reviewer.name = name;
  try {
    reviewer.name = (await call("join", { browser: localStorage.browser })).reviewer;
  } catch (error) {
    reviewer.name = formerly;
    throw error;
  }
  if (reviewer.name) say("reviewer", (localStorage.reviewer = reviewer.name));
}

async function rename(question = "Your name, for the report") {
  const name = await askText(question, reviewer.name ?? localStorage.reviewer, LONGEST_NAME, 1);
  if (name?.trim()) await join(name);
}

async function undo() {
  const last = tab.undoable.at(-1);
  if (!last) return say("saved", "Nothing to undo in this tab");
  await call("undo", { key: last.key });
  tab.undoable.pop();
  say("saved", `Undone: ${last.what}`);
  await enter(last.mode, last.place);
}

const ANYWHERE = {
  q: () => enter("findings"),
  g: () => enter("repeats"),
  p: () => enter("photos", MODES[tab.mode].shown()),
  u: undo,
  r: () => rename(),
  "?": () => $("help").showModal(),
};
const actionFor = (key) => MODES[tab.mode].action(key) || ANYWHERE[key];

addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  const key = isUndo ? "u" : event.key.toLowerCase();
  if ($("help").open && key === "?") return $("help").close();
  if (isDragging()) return key === "escape" && cancelDrag();
  const isForControl = event.target.closest("select") || (event.target.closest("button") && [" ", "enter"].includes(key));
  const isBrowsers = !isUndo && (event.ctrlKey || event.metaKey || event.altKey);
  if (isForControl || isBrowsers || document.querySelector("dialog[open]") || !actionFor(key)) return;
  event.preventDefault();
  if (!event.repeat || MAY_REPEAT.includes(key)) perform(actionFor(key));
});

addEventListener("click", ({ target, detail: clicks }) => {
  if (target === $("help")) return $("help").close();
  const button = target.closest("button");
  if (clicks) button?.blur(); // Or Space would press it again.
  // The second half of a double click would judge the next finding.
  if (button?.dataset.key && !(clicks > 1 && button.closest("aside, #repeats"))) perform(actionFor(button.dataset.key));
});

$("selection").addEventListener("change", ({ target }) => {
  target.blur();
  tab.selection[target.name] = target.value;
  perform(MODES[tab.mode].restart);
});
addEventListener("openphoto", ({ detail: spot }) => perform(() => enter("photos", spot)));
addEventListener("hashchange", () => location.reload());

await perform(async () => {
  await join(null);
  // Without a name of its own, this tab would sign its verdicts as the first reviewer.
  let reason = "Someone else is reviewing here too";
  while (!reviewer.name) await rename(`${reason}. What is your name?`).catch((error) => (reason = error.message));
  await updateSurvey();
  await enter(tab.mode);
});

// One at a time, or those to a slow bucket would pile up and hold the connections that verdicts need.
async function keepInSync() {
  await call("sync", {}).then(updateProgress).catch((error) => say("report", error.message));
  setTimeout(keepInSync, PROGRESS_INTERVAL_MS);
}
setTimeout(keepInSync, PROGRESS_INTERVAL_MS);
