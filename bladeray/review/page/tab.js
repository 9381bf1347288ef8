// What this tab remembers through a reload.

const STEPS_KEPT = 2000; // A browser stores about 5 MB, and refuses anything larger whole.

export const tab = {
  mode: "findings",
  selection: { decision: "open", label: "", turbine: "", share: "mine" },
  spot: null,
  trail: [], // The ids of the findings shown before this one.
  photo: null, // Its turbine and digest.
  undoable: [], // Each save's key, and the place to return to.
  paces: [], // The seconds between this reviewer's last verdicts.
  view: { heat: true, marks: true },
  ...JSON.parse(sessionStorage.getItem("review")),
};

addEventListener("pagehide", () => {
  const recent = { trail: tab.trail.slice(-STEPS_KEPT), undoable: tab.undoable.slice(-STEPS_KEPT) };
  sessionStorage.setItem("review", JSON.stringify({ ...tab, ...recent }));
});

export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
