// Saving, and the keys that give a verdict in every mode.
import { askName, askText } from "./dialogs.js";
import { counted, say, words } from "./dom.js";
import { updateSurvey } from "./progress.js";
import { call } from "./server.js";
import { tab } from "./tab.js";

const LONGEST_NOTE = 2000;
// Nobody judges a picture sooner than this after it appears, so a key in that time is a stutter.
const GLANCE_MS = 250;

export const glance = () => new Promise((resolve) => setTimeout(resolve, GLANCE_MS));
export const versions = (spots) => Object.fromEntries(spots.map((each) => [each.id, each.version]));

// Undoing returns to the mode's `place()`. After a refusal its `refresh()` shows how things stand.
export async function save(mode, path, body, describe) {
  say("saved", "Saving…");
  const reply = await call(path, body).catch(async (error) => {
    say("saved", "");
    if (error.status) await mode.refresh().catch(() => {});
    if (error.status === 409) await glance();
    throw new Error(`Not saved. ${error.message}`);
  });
  tab.undoable.push({ key: reply.key, mode: tab.mode, place: mode.place(), what: describe(reply) });
  say("saved", `Saved: ${describe(reply)}`);
  if (body.label) await updateSurvey();
  return reply;
}

// A mode's `judged()` lists the spots that a verdict is for, or none. It is told once they are `settled`.
export function verdictKeys(mode) {
  async function judge(decision, { label, severity } = {}) {
    const chosen = mode.judged();
    if (!chosen.length) return;
    // A defect has one class and one severity, so what was merged into it follows.
    const spots = versions(decision === "confirmed" ? chosen.flatMap((each) => [each, ...(each.merged_with ?? [])]) : chosen);
    const describe = (reply) => {
      const outcome = {
        confirmed: `confirmed as ${words(reply.label ?? "").toLowerCase()}${severity ? `, severity ${severity}` : ""}`,
        rejected: "rejected",
        open: chosen[0].is_drawn ? "removed" : "open again",
      }[reply.decision];
      return `${counted(Object.keys(spots).length, "finding")} ${outcome}`;
    };
    await save(mode, "verdicts", { spots, decision, label, severity }, describe);
    await (decision === "open" ? mode.refresh() : mode.settled());
  }

  async function relabel() {
    const [spot] = mode.judged();
    const named = spot && (await askName({ spot }));
    if (named) await (named.rejects ? judge("rejected") : judge("confirmed", named));
  }

  const takeBack = () => mode.judged()[0]?.verdict && judge("open");
  return {
    c: () => judge("confirmed"),
    ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((severity) => [severity, () => judge("confirmed", { severity })])),
    x: () => judge("rejected"),
    l: relabel,
    delete: takeBack,
    backspace: takeBack,
  };
}

// By the finding's id. A note that could not be saved is offered again.
const unsavedNotes = new Map();

export async function writeNote(mode, spot) {
  const note = spot && (await askText("A note for the report", unsavedNotes.get(spot.id) ?? spot.note, LONGEST_NOTE, 4));
  if (typeof note !== "string") return;
  unsavedNotes.set(spot.id, note);
  await save(mode, "note", { spots: versions([spot]), note }, () => (note.trim() ? "a note" : "the note removed"));
  unsavedNotes.delete(spot.id);
  await mode.refresh();
}

export const canSplit = (spot) => Boolean(spot && (spot.same || spot.other_views || spot.merged_with?.length));

export async function splitOff(mode, spot) {
  if (!canSplit(spot)) return say("saved", "Nothing else is taken for the same defect");
  await save(mode, "split", { spots: versions([spot]) }, () => "confirmed as a defect of its own");
  await mode.refresh();
}
