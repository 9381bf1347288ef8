// What each key does. Every button stands for a key.
import { askName, words } from "./naming.js";
import { picturesOf } from "./pictures.js";
import { call } from "./server.js";
import * as page from "./show.js";

const { $, say, counted, state } = page;
const PROGRESS_INTERVAL_MS = 2000;
const ZOOM_STEP = 1.6, MOST_ZOOM = 16;
const trail = []; // The ids of the spots shown before this one.
const undoable = [];
let isBusy = false;

const selection = () => new URLSearchParams([...new FormData($("selection"))].filter(([, value]) => value));

async function updateProgress() {
  state.tally = await call(`progress?${selection()}`);
  page.showProgress();
}

async function updateSurvey() {
  state.survey = await call("survey");
  page.showSurvey();
}

async function open(id) {
  const spot = await call(`spots/${id}`);
  await picturesOf(id); // Nothing can be judged that is not on the screen.
  const included = new Set(spot.companions.filter((each) => each.same).map((each) => each.id));
  Object.assign(state, { spot, included, previewed: null });
  await page.showSpot();
}

async function advance(after = state.spot?.id) {
  const query = selection();
  if (after) query.set("after", after);
  const [{ spots: [next, nextButOne] }] = await Promise.all([call(`next?${query}`), updateProgress()]);
  if (state.spot) trail.push(state.spot.id);
  if (nextButOne) picturesOf(nextButOne);
  if (next) return open(next);
  state.spot = null;
  page.showEnd(query.get("decision"));
}

async function back() {
  if (trail.length) await open(trail.pop());
}

function isReadyToJudge() {
  if (!state.previewed || state.included.has(state.previewed.id)) return true;
  say("saved", "The one on the screen is left out. Space includes it, and Esc returns to the finding.");
  return false;
}

async function judge(decision, { label, severity } = {}) {
  if (!isReadyToJudge()) return;
  const { spot, included } = state;
  const judged = [spot, ...spot.companions.filter((each) => included.has(each.id))];
  const spots = Object.fromEntries(judged.map((each) => [each.id, each.version]));
  say("saved", "Saving…");
  try {
    const { key } = await call("verdicts", { spots, decision, label, severity });
    undoable.push({ key, id: spot.id });
  } catch (error) {
    say("saved", "");
    if (error.status === 409) await open(spot.id);
    throw new Error(`Not saved. ${error.message}`);
  }
  const outcome = {
    confirmed: `confirmed as ${words(label ?? spot.label).toLowerCase()}${severity ? `, severity ${severity}` : ""}`,
    rejected: "rejected",
    open: "open again",
  }[decision];
  say("saved", `Saved: ${counted(judged.length, "finding")} ${outcome}`);
  if (label) await updateSurvey();
  await (decision === "open" ? Promise.all([open(spot.id), updateProgress()]) : advance());
}

async function relabel() {
  if (!isReadyToJudge()) return;
  const { classes, ruled_classes } = state.survey;
  const named = await askName([...new Set([state.spot.label, ...classes, ...ruled_classes])]);
  if (named) await judge("confirmed", named);
}

async function undo() {
  const last = undoable.at(-1);
  if (!last) return say("saved", "Nothing to undo in this tab");
  await call("undo", { key: last.key });
  undoable.pop();
  say("saved", "Undone");
  if (trail.at(-1) === last.id) trail.pop();
  await Promise.all([open(last.id), updateProgress()]);
}

function toggle(companion) {
  if (companion && !state.included.delete(companion.id)) state.included.add(companion.id);
  page.showIncluded();
}

function toggleAll() {
  const { companions } = state.spot;
  state.included = new Set(state.included.size < companions.length ? companions.map((each) => each.id) : []);
  page.showIncluded();
}

function preview(step) {
  const ring = [null, ...state.spot.companions];
  state.previewed = step ? ring.at((ring.indexOf(state.previewed) + step) % ring.length) : null;
  return page.showPreviewed();
}

function look(change) {
  Object.assign(state.view, change);
  page.showStage();
}

const zoom = (by) => look({ zoom: Math.min(page.zoomShown() * by, MOST_ZOOM) });

const ANYWHERE = {
  arrowleft: back,
  u: undo,
  enter: () => state.spot || advance(),
  "?": () => $("help").showModal(),
};
const ON_A_SPOT = {
  c: () => judge("confirmed", { severity: state.spot.verdict?.severity }),
  ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((level) => [level, () => judge("confirmed", { severity: level || null })])),
  x: () => judge("rejected"),
  l: relabel,
  delete: () => state.spot.verdict && judge("open"),
  backspace: () => ON_A_SPOT.delete(),
  arrowright: () => advance(),
  a: toggleAll,
  arrowdown: () => preview(1),
  arrowup: () => preview(-1),
  escape: () => preview(0),
  " ": () => toggle(state.previewed),
  h: () => look({ heat: !state.view.heat }),
  b: () => look({ box: !state.view.box }),
  f: () => look({ zoom: state.view.zoom ? 0 : 1 }),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
};
const MAY_REPEAT = ["arrowleft", "arrowright", "arrowup", "arrowdown", "+", "=", "-"];

const actionFor = (key) => ANYWHERE[key] ?? (state.spot && ON_A_SPOT[key]);

// A key that comes early is dropped: it would judge a spot that has not been seen.
async function perform(action) {
  if (isBusy || !action) return;
  document.body.ariaBusy = isBusy = true;
  say("problem", "");
  try {
    await action();
  } catch (error) {
    say("problem", `${error.message}.`);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  const key = isUndo ? "u" : event.key.toLowerCase();
  if ($("help").open && key === "?") return $("help").close();
  const isForControl = event.target.closest("select") || (event.target.closest("button") && [" ", "enter"].includes(key));
  const isBrowsers = !isUndo && (event.ctrlKey || event.metaKey || event.altKey);
  if (isForControl || isBrowsers || document.querySelector("dialog[open]") || !actionFor(key)) return;
  event.preventDefault();
  if (!event.repeat || MAY_REPEAT.includes(key)) perform(actionFor(key));
});

addEventListener("click", ({ target, detail: clicks }) => {
  if (target === $("help")) return $("help").close();
  const button = target.closest("button");
  if (!button) return;
  const { key, companion } = button.dataset;
  if (clicks) button.blur(); // Or Space would press it again.
  // The second half of a double click would judge the next spot.
  if (clicks > 1 && button.closest("aside")) return;
  perform(key ? actionFor(key) : () => toggle(state.spot.companions[companion]));
});

$("selection").addEventListener("change", ({ target }) => {
  target.blur();
  perform(() => advance(null));
});
$("large").addEventListener("wheel", ({ deltaY }) => zoom(Math.exp(-deltaY / 400)), { passive: true });
new ResizeObserver(page.showStage).observe($("large"));
addEventListener("hashchange", () => location.reload());

await perform(async () => {
  await updateSurvey();
  await advance();
});
setInterval(() => updateProgress().catch((error) => say("report", error.message)), PROGRESS_INTERVAL_MS);
