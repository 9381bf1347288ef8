// Puts the state on the page. Names come from users' files, so they are only ever set as text.
import { words } from "./naming.js";
import { draw, photoOf, picturesOf } from "./pictures.js";

export const $ = (id) => document.getElementById(id);
export const say = (id, text) => ($(id).textContent = text);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const state = {
  survey: null,
  tally: null,
  spot: null,
  included: new Set(), // The ids of the companions that share its verdict.
  previewed: null, // A companion that is shown large in its place.
  view: { heat: true, box: true, zoom: 1 },
};

const joined = (...parts) => parts.filter(Boolean).join(" · ");
const percent = (share) => `${Math.round(100 * share)}%`;
let stage = null;

export function showSurvey() {
  const { title, labels, turbines, actions, report, learns } = state.survey;
  document.title = `Review: ${title}`;
  say("title", title);
  say("report-path", report);
  $("learn").hidden = !learns;
  const { label, turbine } = $("selection").elements;
  for (const [select, all, options] of [
    [label, "All classes", labels.map((each) => new Option(words(each), each))],
    [turbine, "All turbines", turbines.map((each) => new Option(each, each))],
  ]) {
    const chosen = select.value;
    select.replaceChildren(new Option(all, ""), ...options);
    select.value = chosen;
  }
  $("severities").replaceChildren(
    ...Object.keys(actions).map((level) => {
      const button = document.createElement("button");
      button.dataset.key = button.textContent = level;
      button.title = actions[level];
      return button;
    }),
  );
}

export function showProgress() {
  const { open, confirmed, rejected, report_is_current, report_problem } = state.tally;
  const all = open + confirmed + rejected;
  say("tally", joined(...Object.entries({ confirmed, rejected, "to review": open }).map(([name, count]) => `${count.toLocaleString()} ${name}`)));
  $("bar-confirmed").style.width = `${(100 * confirmed) / (all || 1)}%`;
  $("bar-rejected").style.width = `${(100 * rejected) / (all || 1)}%`;
  const news = report_is_current ? "The report is up to date" : "Updating the report…";
  $("report").title = say("report", report_problem ? `The report has to wait. ${report_problem}` : news);
}

export function showEnd(decision) {
  const { open, confirmed, rejected } = state.tally;
  const left = decision === "any" ? open + confirmed + rejected : state.tally[decision];
  const isDone = decision === "open" && confirmed + rejected;
  $("spot").hidden = true;
  $("end").hidden = false;
  $("again").hidden = !left;
  say("end-title", left ? "That was the last of this list" : isDone ? "All reviewed" : "Nothing is in this list");
  $("again").lastChild.textContent = decision === "open" ? `Go back to the ${left.toLocaleString()} that you skipped` : "Start it again";
}

export async function showSpot() {
  const { spot, survey } = state;
  const { verdict, found_as, companions } = spot;
  const isUnusual = found_as === "unusual";
  const pictures = await picturesOf(spot.id);
  $("end").hidden = true;
  $("spot").hidden = false;
  $("spot").dataset.id = spot.id;
  const label = verdict?.decision === "confirmed" ? spot.label : found_as;
  say("label", label === "unusual" ? "Unusual spot" : words(label));
  say("verdict", verdict ? `${words(verdict.decision)} by ${verdict.reviewer}` : "");
  $("verdict").className = `chip ${verdict?.decision ?? ""}`;
  const claim = `${spot.model} says ${words(found_as).toLowerCase()}, ${percent(spot.confidence)} sure`;
  say("origin", isUnusual ? "Unlike ordinary blade, and of no known class" : claim);
  say("where", joined(
    spot.turbine ?? "No turbine",
    spot.place,
    spot.length_cm && `${spot.length_cm} cm long`,
    spot.radius_m && `${spot.radius_m.toFixed(1)} m from the hub`,
  ));
  say("path", spot.path);
  const severity = verdict?.severity ?? spot.suggested_severity;
  for (const button of $("severities").children) button.ariaPressed = button.dataset.key === `${severity}`;
  const doubt = isUnusual ? "This may be serious damage: name it, or set its severity" : "The model also flagged this place as unusual: it may be serious damage";
  say("action", severity ? `${verdict?.severity ? "Set at" : "The rules suggest"} ${severity}: ${survey.actions[severity]}` : doubt);

  const same = companions.filter((each) => each.same).length;
  const alike = companions.length - same;
  const title = joined(same && counted(same, "other view"), alike && counted(alike, "look-alike"));
  say("companions-title", title ? `Settle with it: ${title}` : "Nothing else that is open looks like it");
  $("companions-keys").hidden = !title;
  $("companions").replaceChildren(...companions.map(thumbnail));
  showIncluded();
  setStage(spot, pictures);
}

function thumbnail(companion, at) {
  const [button, canvas, caption] = ["button", "canvas", "span"].map((tag) => document.createElement(tag));
  button.append(canvas, caption);
  button.dataset.companion = at;
  button.title = joined(companion.path, companion.similarity && `${percent(companion.similarity)} alike`);
  caption.textContent = companion.same ? "Other view" : (companion.turbine ?? companion.path);
  // One that cannot be drawn stays blank, and the large picture will say why.
  picturesOf(companion.id).then((pictures) => canvas.isConnected && draw(canvas, pictures), () => {});
  return button;
}

export function showIncluded() {
  const { spot, included, previewed } = state;
  spot.companions.forEach((companion, at) => {
    $("companions").children[at].ariaPressed = included.has(companion.id);
    $("companions").children[at].ariaCurrent = companion === previewed;
  });
  const all = included.size ? ` all ${included.size + 1}` : "";
  say("confirm", `Confirm${all} as ${words(spot.label).toLowerCase()}`);
  say("reject", `Reject${all}: no defect`);
  say("name", `${spot.found_as === "unusual" ? "Name" : "Relabel"}${all}…`);
  showCaption();
}

export async function showPreviewed() {
  const shown = state.previewed ?? state.spot;
  showIncluded();
  const pictures = await picturesOf(shown.id);
  if (shown === (state.previewed ?? state.spot)) setStage(shown, pictures);
}

function setStage(shown, pictures) {
  const own = (stage = { pictures, photo: null, remark: null });
  state.view.zoom = 1;
  showStage();
  photoOf(shown, () => stage === own)
    .then((photo) => (own.photo = photo), (error) => (own.remark = `Stored crop only. ${error.message}`))
    .then(() => stage === own && showStage());
}

export function showStage() {
  if (!stage || $("spot").hidden) return;
  const { view } = state;
  const { pictures, photo } = stage;
  const { inView, zoom } = draw($("large"), pictures, { ...view, photo });
  stage.zoom = zoom;
  draw($("context"), pictures, { zoom: 0, marked: inView, photo: pictures.overview ? null : photo });
  $("heat").hidden = !pictures.heat;
  $("heat").ariaPressed = view.heat;
  $("box").ariaPressed = view.box;
  $("whole").ariaPressed = !view.zoom;
  showCaption();
}

export const zoomShown = () => stage.zoom;

function showCaption() {
  const { previewed, included } = state;
  const kind = previewed && (previewed.same ? "Other view" : "Look-alike");
  const fate = previewed && (included.has(previewed.id) ? "included" : "left out");
  say("caption", joined(previewed && `${kind}, ${fate}`, previewed?.path, stage?.remark));
}
