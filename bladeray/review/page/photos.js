// Every photo of a turbine in turn, to check it, and to draw, correct and merge its findings.
import { nameOf, showDetails } from "./details.js";
import { askName } from "./dialogs.js";
import { $, counted, element, isIdle, joined, perform, say, showMain, words } from "./dom.js";
import { showFlight } from "./flight.js";
import { drawDraft, drawMarks } from "./marks.js";
import { grown, loaded, photoOf, sized } from "./pictures.js";
import { survey, updateProgress } from "./progress.js";
import { call } from "./server.js";
import { boxAround, gripOn, isNear, outlined, pick, pointsOf } from "./shapes.js";
import { inView, lookAt, needPhoto, redraw, setScene, STAGE_KEYS } from "./stage.js";
import { query, tab } from "./tab.js";
import { glance, save, splitOff, verdictKeys, versions, writeNote } from "./verdicts.js";

const HINTS = { box: "Drag a box round the defect", outline: "Trace round the defect, or click its corners and press Enter" };
let flight = null;
let photo = null;
let selected = [];
let held = null; // A finding that waits to be merged with one in another photo.
let tool = null;
let draft = []; // The points of the shape that is being drawn.
let lastLabel = null;

export const photos = {
  // A place has a turbine, and may have a photo's digest and a spot's id.
  async enter(place) {
    const last = survey.turbines.includes(tab.photo?.turbine) && tab.photo;
    const first = async () => ({ turbine: tab.selection.turbine || [...(await call("unchecked")), ...survey.turbines][0] });
    const { turbine, digest, id } = place ?? (last || (await first()));
    const own = await flightOf(turbine);
    const chosen = own.photos.find((each) => each.digest === digest) ?? own.photos.find((each) => !each.is_checked);
    await open(own, (chosen ?? own.photos[0]).digest, id);
  },
  leave() {
    [tool, draft, held] = [null, [], null];
    showTool();
  },
  place: () => ({ ...tab.photo, id: selected[0]?.id }),
  shown: () => null,
  async refresh(ids = selected.map((each) => each.id)) {
    const { turbine, digest } = tab.photo;
    [photo, flight] = await Promise.all([call(`photos/${digest}`), flightOf(turbine), updateProgress()]);
    held &&= photo.spots.find((each) => each.id === held.id) ?? held;
    showPhoto();
    select(photo.spots.filter((each) => ids.includes(each.id)));
  },
  judged: () => selected,
  settled: () => photos.refresh(),
  action: (key) => (draft.length ? DRAWING_KEYS : KEYS)[key],
};

const KEYS = {
  ...STAGE_KEYS,
  ...verdictKeys(photos),
  n: () => writeNote(photos, selected[0]),
  s: () => splitOff(photos, selected[0]),
  m: merge,
  d: () => useTool("box"),
  o: () => useTool("outline"),
  enter: () => draft.length > 2 && finishDrawing(outlined(draft)),
  escape() {
    if (!tool && !held) select([]);
    photos.leave();
  },
  " ": checkAndGoOn,
  k: () => photo.checked_by && check(false).then(() => photos.refresh()),
  arrowright: () => step(1),
  arrowleft: () => step(-1),
  arrowdown: () => selectNext(1),
  arrowup: () => selectNext(-1),
};

// While an outline is under way, no slip may lose it, or say that all the damage is marked.
const remind = () => say("problem", "Finish the outline with Enter, or cancel it with Esc.");
const DRAWING_KEYS = {
  ...Object.fromEntries([...Object.keys(KEYS), "q", "g", "p"].map((key) => [key, remind])),
  ...STAGE_KEYS,
  enter: KEYS.enter,
  escape: KEYS.escape,
  u: removeCorner,
  backspace: removeCorner,
  delete: removeCorner,
};
const unlessDrawing = (action) => perform(draft.length ? remind : action);

$("flight").addEventListener("change", ({ target }) => {
  const turbine = target.value || null;
  target.blur();
  target.value = tab.photo?.turbine ?? ""; // It changes once the other turbine's photo shows.
  unlessDrawing(() => photos.enter({ turbine }));
});

const position = () => flight.photos.findIndex((each) => each.digest === photo.digest);
const flightOf = async (turbine) => ({ turbine, ...(await call(`flight?${query({ turbine })}`)) });

async function open(itsFlight, digest, id) {
  const opened = await call(`photos/${digest}`);
  await loaded(opened.overview);
  [flight, photo, selected, draft, tab.photo] = [itsFlight, opened, [], [], { turbine: itsFlight.turbine, digest }];
  showMain("spot");
  showPhoto();
  const { frame_px, overview } = photo;
  setScene({ digest, frame_px, overview, overlay, caption, grab, hover, click }).then(() => {
    for (const { digest: next } of flight.photos.slice(position() + 1, position() + 3)) {
      photoOf(next, () => photo.digest === digest).catch(() => {});
    }
  });
  select(photo.spots.filter((each) => each.id === id));
  if (selected[0]) bringIntoView(selected[0]);
}

// From a turbine's last photo it goes on to the next turbine's first.
async function step(by) {
  const next = flight.photos[position() + by];
  if (next) return open(flight, next.digest);
  const turbine = survey.turbines[survey.turbines.indexOf(flight.turbine) + by];
  if (turbine === undefined) return say("saved", `That is the survey's ${by > 0 ? "last" : "first"} photo`);
  const other = await flightOf(turbine);
  await open(other, other.photos.at(by > 0 ? 0 : -1).digest);
}

function showPhoto() {
  const [, , width, height] = photo.frame_px;
  const scale = photo.mm_per_px && `${photo.mm_per_px.toFixed(1)} mm a pixel`;
  $("flight").value = tab.photo.turbine ?? "";
  say("photo-place", joined(`Photo ${position() + 1} of ${flight.photos.length}`, photo.place));
  say("photo-path", photo.path);
  say("photo-facts", joined(`${width} × ${height}`, scale, photo.fault && words(photo.fault), photo.status === "no_blade" && "The model saw no blade"));
  $("check").hidden = Boolean(photo.checked_by);
  $("uncheck").hidden = !photo.checked_by;
  $("uncheck").lastChild.textContent = `✓ Checked by ${photo.checked_by}: take back`;
  say("marks-title", photo.spots.length ? counted(photo.spots.length, "finding") : "No findings");
  $("marks-keys").hidden = !photo.spots.length;
  showFlight(flight, photo.digest, ({ digest }) => unlessDrawing(() => open(flight, digest)));
}

function select(spots) {
  selected = spots;
  const button = (spot, at) => {
    const onclick = ({ shiftKey }) => perform(() => {
      choose(spot, shiftKey);
      if (!shiftKey) bringIntoView(spot);
    });
    return element("button", { className: spot.state, ariaPressed: spots.includes(spot), textContent: `${at + 1} ${nameOf(spot)}`, onclick });
  };
  $("marks").replaceChildren(...photo.spots.map(button));
  showDetails(spots[0], spots.length);
  showTool();
}

function choose(spot, isAdded) {
  if (!isAdded) select(spot ? [spot] : []);
  else if (spot) select(selected.includes(spot) ? selected.filter((each) => each !== spot) : [...selected, spot]);
}

function selectNext(by) {
  const { spots } = photo;
  if (!spots.length) return;
  select([spots.at(selected[0] ? (spots.indexOf(selected[0]) + by) % spots.length : Math.min(by, 0))]);
  bringIntoView(selected[0]);
}

function bringIntoView({ box_px }) {
  const [, , width, height] = sized(box_px);
  lookAt(grown(box_px, Math.max(width / 2, height / 2, photo.frame_px[3] / 10)));
}

const check = (is_checked) => save(photos, `photos/${photo.digest}/check`, { is_checked }, () => `photo ${is_checked ? "checked" : "no longer checked"}`);

async function checkAndGoOn() {
  if (!photo.checked_by) {
    needPhoto();
    await check(true);
    flight.photos[position()].is_checked = true;
  }
  await Promise.all([position() + 1 < flight.photos.length ? step(1) : nextUnchecked(), updateProgress()]);
  await glance();
}

// It passes over turbines that are done, or that someone else is going through.
async function nextUnchecked() {
  const left = await call("unchecked");
  const at = (turbine) => survey.turbines.indexOf(turbine);
  const [turbine] = [...left.filter((each) => at(each) > at(tab.photo.turbine)), ...left];
  if (turbine !== undefined) return photos.enter({ turbine });
  say("saved", "No photo is left for you to check");
  await photos.refresh();
}

async function merge() {
  const spots = [...new Map([held, ...selected].filter(Boolean).map((each) => [each.id, each])).values()];
  held = spots.length === 1 ? spots[0] : null;
  if (spots.length < 2) return showTool();
  const all = versions(spots.flatMap((each) => [each, ...each.merged_with]));
  await save(photos, "merge", { spots: all }, ({ label }) => `${Object.keys(all).length} findings merged, and confirmed as ${words(label).toLowerCase()}`);
  await photos.refresh();
}

function useTool(name) {
  needPhoto();
  [tool, draft, tab.view.marks] = [tool === name ? null : name, [], true];
  select([]);
}

function showTool() {
  $("draw-box").ariaPressed = tool === "box";
  $("draw-outline").ariaPressed = tool === "outline";
  $("finish").hidden = tool !== "outline";
  $("cancel").hidden = !tool && !held;
  redraw();
}

function removeCorner() {
  draft.pop();
  redraw();
}

// An outline that could not be saved stays, so that Enter can try again.
async function finishDrawing(shape) {
  const { label, severity, rejects } = (await askName({ first: lastLabel })) ?? {};
  if (tool === "box") draft = [];
  const describe = (saved) => `${words(saved.label).toLowerCase()} added`;
  const reply = label && !rejects && (await save(photos, `photos/${photo.digest}/spots`, { shape, label, severity }, describe).finally(redraw));
  [tool, draft] = [null, []];
  showTool();
  if (!reply) return;
  lastLabel = reply.label;
  await photos.refresh([reply.id]);
}

function overlay(pen, scale, isSmall) {
  if (tab.view.marks) drawMarks(pen, scale, photo.spots, selected, isSmall);
  if (draft.length) drawDraft(pen, scale, draft, tool === "box");
}

function caption() {
  return tool ? HINTS[tool] : held && `Select the finding to merge with this ${nameOf(held).toLowerCase()}, in any photo, and press M again`;
}

const grip = (point, scale) => selected.length === 1 && tab.view.marks && gripOn(selected[0], point, scale, inView());

function hover(point, scale) {
  if (tool) return "crosshair";
  return grip(point, scale)?.cursor ?? (tab.view.marks && pick(photo.spots, point, scale) ? "pointer" : null);
}

function grab(start, scale) {
  if (!isIdle()) return null;
  if (tool === "box") {
    return {
      move: (point) => (draft = pointsOf({ box_px: boxAround([start, point]) })),
      drop: () => perform(() => finishDrawing({ box_px: boxAround(draft) })),
      cancel: () => (draft = []),
    };
  }
  if (tool === "outline") {
    const { length } = draft;
    const move = (point) => {
      if (!draft.length) draft.push(start);
      if (!isNear(draft.at(-1), point, scale)) draft.push(point);
    };
    return { move, drop: () => !length && perform(KEYS.enter), cancel: () => draft.splice(length) };
  }
  const [spot] = selected;
  if (!grip(start, scale)) return null;
  const saved = shapeOf(spot);
  const { at } = gripOn(saved, start, scale, inView());
  const cancel = () => Object.assign(spot, saved);
  return { move: (point) => Object.assign(spot, at(point)), drop: () => perform(() => reshape(spot, cancel)), cancel };
}

const shapeOf = ({ box_px, outline_px }) => ({ box_px, outline_px });

async function reshape(spot, putBack) {
  const describe = ({ label }) => `new shape, confirmed as ${words(label).toLowerCase()}`;
  await save(photos, "shape", { spots: versions([spot]), shape: shapeOf(spot) }, describe).catch((error) => {
    putBack();
    redraw();
    throw error;
  });
  await photos.refresh();
}

function click(point, scale, isAdded) {
  perform(() => {
    if (!tool) return choose(tab.view.marks && pick(photo.spots, point, scale), isAdded);
    if (tool !== "outline") return;
    // A click on the first point closes the outline, and so does a double click.
    if (draft.length > 2 && [draft[0], draft.at(-1)].some((each) => isNear(each, point, scale))) return KEYS.enter();
    draft.push(point);
    redraw();
  });
}
