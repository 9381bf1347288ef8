// The panel that describes one finding, and offers the verdicts on it.
import { $, counted, joined, percent, say, words } from "./dom.js";
import { survey } from "./progress.js";
import { canSplit } from "./verdicts.js";

export function nameOf(spot) {
  const label = spot.state === "confirmed" ? spot.label : spot.found_as;
  return label === "unusual" ? "Unusual spot" : words(label);
}

// The verdict is for `count` findings, of which this is the first.
export function showDetails(spot, count) {
  $("details").hidden = !spot;
  if (!spot) return;
  const { verdict, state, found_as, is_drawn, merged_with } = spot;
  const isUnusual = found_as === "unusual";
  say("label", nameOf(spot));
  say("verdict", verdict ? `${words(state)} by ${verdict.reviewer}` : state === "dismissed" ? "Dismissed by the model" : "");
  $("verdict").className = `chip ${state}`;
  const claim = isUnusual ? `${spot.model} sees something that it cannot name` : `${spot.model} says ${words(found_as).toLowerCase()}, confidence ${percent(spot.confidence)}`;
  say("origin", joined(is_drawn ? "Drawn in review" : claim, merged_with.length && `merged with ${counted(merged_with.length, "other")}`));
  say("where", joined(
    spot.turbine ?? "No turbine",
    spot.place,
    spot.length_cm && `${spot.length_cm} cm long`,
    spot.radius_m && `${spot.radius_m.toFixed(1)} m from the hub`,
  ));
  say("path", spot.path);
  say("note", spot.note);

  const all = count > 1 ? ` all ${count}` : "";
  say("confirm", `Confirm${all} as ${words(spot.label).toLowerCase()}`);
  say("reject", is_drawn ? `Remove${all}` : `Reject${all}: no defect`);
  say("name", `${isUnusual && !verdict ? "Name" : "Relabel"}${all}…`);
  $("split").disabled = !canSplit(spot);
  $("reopen").disabled = !verdict;

  const severity = verdict?.severity ?? spot.suggested_severity;
  for (const button of $("severities").children) button.ariaPressed = button.dataset.key === `${severity}`;
  const doubt = isUnusual ? "This may be serious damage: name it, or set its severity" : "The model also flagged this place as unusual: it may be serious damage";
  say("action", severity ? `${verdict?.severity ? "Set at" : "The rules suggest"} ${severity}: ${survey.actions[severity]}` : doubt);
}
