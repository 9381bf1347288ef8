// The model's findings one by one, each with the others that can share its verdict.
import { showDetails } from "./details.js";
import { $, counted, joined, percent, perform, say, showMain } from "./dom.js";
import { drawFinding, drawLayers, drawThumbnail, picturesOf, thumbnail } from "./pictures.js";
import { tally, timeVerdict, updateProgress, updateSurvey } from "./progress.js";
import { call } from "./server.js";
import { redraw, setScene, STAGE_KEYS } from "./stage.js";
import { query, tab } from "./tab.js";
import { glance, splitOff, verdictKeys, writeNote } from "./verdicts.js";

let spot = null;
let included = new Set(); // The companions that share its verdict.
let previewed = null; // A companion that is shown large in its place.

export const findings = {
  // It goes on where it was, unless that has been settled in another mode meanwhile.
  async enter(id) {
    if (id && tab.trail.at(-1) === id) tab.trail.pop();
    const last = (id ?? tab.spot) && (await call(`spots/${id ?? tab.spot}`).catch(() => null));
    const fits = last && (id || [last.state, "any"].includes(tab.selection.decision));
    await (fits ? open(last.id) : advance(last?.id ?? null));
  },
  restart: () => advance(null),
  place: () => tab.spot,
  shown: () => previewed ?? spot,
  refresh: () => Promise.all([open(spot.id), updateProgress()]),
  judged() {
    if (!previewed || included.has(previewed)) return [spot, ...included];
    say("saved", "The one on the screen is left out. Space includes it, and Esc returns to the finding.");
    return [];
  },
  async settled() {
    timeVerdict();
    await advance();
    await glance();
  },
  action: (key) => (key === "arrowleft" ? back : spot ? KEYS[key] : key === "enter" && goOn),
};

const KEYS = {
  ...STAGE_KEYS,
  ...verdictKeys(findings),
  n: () => writeNote(findings, spot),
  s: () => splitOff(findings, findings.shown()),
  arrowright: () => advance(),
  a: toggleAll,
  arrowdown: () => preview(1),
  arrowup: () => preview(-1),
  escape: () => preview(0),
  " ": () => toggle(previewed),
};

async function advance(after = tab.spot) {
  const [{ spots: [next, nextButOne] }] = await Promise.all([call(`next?${query({ ...tab.selection, after })}`), updateProgress()]);
  if (tab.spot) tab.trail.push(tab.spot);
  if (nextButOne) picturesOf({ id: nextButOne }).catch(() => {});
  if (next) return open(next);
  tab.spot = spot = previewed = null;
  showEnd();
}

async function back() {
  if (tab.trail.length) await open(tab.trail.pop());
}

async function goOn() {
  if (tab.selection.decision === "open" && !tally.mine) {
    tab.selection.share = "all";
    await updateSurvey();
  }
  await advance();
}

async function open(id) {
  const opened = await call(`spots/${id}`);
  const pictures = await picturesOf(opened); // Nothing can be judged that is not on the screen.
  // Writing a note opens it again, which must not bring back a view that was left out.
  const chosen = new Map(spot?.id === id ? spot.companions.map((each) => [`${each.id} ${each.version}`, included.has(each)]) : []);
  [spot, previewed, tab.spot] = [opened, null, id];
  included = new Set(spot.companions.filter((each) => chosen.get(`${each.id} ${each.version}`) ?? each.same));
  showMain("spot");
  $("spot").dataset.id = id;
  showCompanions();
  showIncluded();
  showLarge(spot, pictures);
}

function showLarge({ digest }, pictures) {
  const { frame_px, overview, crop, heat } = pictures;
  const overlay = (pen, scale, isSmall) => {
    if (tab.view.heat && !isSmall) drawLayers(pen, [heat]);
    if (tab.view.marks || isSmall) drawFinding(pen, scale, pictures);
  };
  const caption = () => {
    const kind = previewed?.same ? "Other view" : "Look-alike";
    return previewed && joined(`${kind}, ${included.has(previewed) ? "included" : "left out"}`, previewed.path);
  };
  setScene({ digest, frame_px, overview, crop, heat, home_px: crop?.box_px, overlay, caption });
}

function showCompanions() {
  const same = spot.companions.filter((each) => each.same).length;
  const alike = spot.companions.length - same;
  const title = joined(same && counted(same, "other view"), alike && counted(alike, "look-alike"));
  say("companions-title", title ? `Settle with it: ${title}` : "Nothing else that is open looks like it");
  $("companions-keys").hidden = !title;
  $("companions").replaceChildren(
    ...spot.companions.map((each) => {
      const title = joined(each.path, each.similarity && `${percent(each.similarity)} alike`);
      const button = thumbnail(title, each.same ? "Other view" : (each.turbine ?? each.path));
      button.onclick = () => perform(() => toggle(each));
      // One that cannot be drawn stays blank, and looking closer says why.
      picturesOf(each).then((pictures) => button.isConnected && drawThumbnail(button, pictures), () => {});
      return button;
    }),
  );
}

function showIncluded() {
  spot.companions.forEach((each, at) => {
    Object.assign($("companions").children[at], { ariaPressed: included.has(each), ariaCurrent: each === previewed });
  });
  $("include").disabled = !previewed;
  $("cancel").hidden = !previewed;
  showDetails(spot, included.size + 1);
}

function toggle(companion) {
  if (companion && !included.delete(companion)) included.add(companion);
  showIncluded();
  redraw();
}

function toggleAll() {
  included = new Set(included.size < spot.companions.length ? spot.companions : []);
  toggle(null);
}

async function preview(step) {
  const ring = [null, ...spot.companions];
  const next = step ? ring.at((ring.indexOf(previewed) + step) % ring.length) : null;
  const pictures = await picturesOf(next ?? spot); // If this fails, the keys stay with the one on the screen.
  previewed = next;
  showIncluded();
  showLarge(findings.shown(), pictures);
}

function showEnd() {
  const { decision } = tab.selection;
  const { open, confirmed, rejected, dismissed, mine } = tally;
  const left = decision === "any" ? open + confirmed + rejected + dismissed : tally[decision];
  let [title, again] = [left ? "That was the last of this list" : "Nothing is in this list", "Start it again"];
  if (decision === "open" && mine) again = `Go back to the ${mine.toLocaleString()} that you skipped`;
  else if (decision === "open" && open) [title, again] = ["Your share is done", `Help with the ${open.toLocaleString()} that others have left`];
  else if (decision === "open" && confirmed + rejected) title = "All reviewed";
  showMain("end");
  say("end-title", title);
  $("again").hidden = !left;
  $("again").lastChild.textContent = again;
}
