// The survey's menus, and how much of the review is left.
import { $, joined, say, words } from "./dom.js";
import { call } from "./server.js";
import { query, tab } from "./tab.js";

const USUAL_PACE_S = 5, LONGEST_PACE_S = 120, PACES_KEPT = 40, FEWEST_PACES = 5;
let lastVerdictAt = -Infinity;

export const survey = {};
export const tally = {};

export async function updateSurvey() {
  const { title, labels, turbines, actions, report, learns } = Object.assign(survey, await call("survey"));
  document.title = `Review: ${title}`;
  say("title", title);
  say("report-path", report);
  $("learn").hidden = !learns;
  const menus = $("selection").elements;
  menus.label.replaceChildren(new Option("All classes", ""), ...labels.map((each) => new Option(words(each), each)));
  menus.turbine.replaceChildren(new Option("All turbines", ""), ...turbines.filter(Boolean).map((each) => new Option(each, each)));
  for (const menu of menus) {
    menu.value = tab.selection[menu.name];
    if (menu.selectedIndex < 0) tab.selection[menu.name] = menu.value = menu.options[0].value;
  }
  $("flight").replaceChildren(...turbines.map((each) => new Option(each ?? "No turbine", each ?? "")));
  $("flight").value = tab.photo?.turbine ?? "";
  for (const button of $("severities").children) button.title ||= actions[button.dataset.key];
}

export async function updateProgress() {
  const { open, confirmed, rejected, dismissed, drawn, mine, repeats, others, checked, photos } = Object.assign(
    tally,
    await call(`progress?${query(tab.selection)}`),
  );
  const counts = Object.entries({ confirmed, ...(drawn && { drawn }), rejected, "to review": open, ...(dismissed && { dismissed }) });
  const [done, all] = tab.mode === "photos" ? [[checked, 0], photos] : [[confirmed, rejected], open + confirmed + rejected];
  say("tally", joined(...counts.map(([name, count]) => `${count.toLocaleString()} ${name}`)));
  ["bar-confirmed", "bar-rejected"].forEach((id, at) => ($(id).style.width = `${(100 * done[at]) / (all || 1)}%`));
  const left = joined(mine < open && `${mine.toLocaleString()} in your share`, mine && timeLeft());
  say("left", tab.mode === "photos" || !left ? `${checked.toLocaleString()} of ${photos.toLocaleString()} photos checked` : left);
  say("repeats-count", repeats ? repeats.toLocaleString() : "");
  say("others", others.length ? `With ${others.join(", ")}` : "");
  const menus = $("selection").elements;
  menus.share.hidden = !others.length;
  menus.decision.querySelector("[value=dismissed]").hidden = !dismissed;
  const news = tally.report_is_current ? "The report is up to date" : "Updating the report…";
  $("report").title = say("report", tally.report_problem ? `The report has to wait. ${tally.report_problem}` : news);
}

// A longer gap between two verdicts is a break.
export function timeVerdict() {
  const gap = (performance.now() - lastVerdictAt) / 1000;
  lastVerdictAt = performance.now();
  if (gap < LONGEST_PACE_S) tab.paces = [...tab.paces, gap].slice(-PACES_KEPT);
}

function timeLeft() {
  const isOwn = tab.paces.length >= FEWEST_PACES;
  const pace = isOwn ? tab.paces.reduce((sum, each) => sum + each) / tab.paces.length : USUAL_PACE_S;
  const minutes = Math.ceil((tally.steps * pace) / 60);
  const time = minutes < 90 ? `${minutes} min` : `${(minutes / 60).toFixed(1)} h`;
  return `About ${time} left${isOwn ? " at your pace" : ""}`;
}
