// The dialogs that ask for a class and a severity, and for a line of text.
import { $, element, joined, say, words } from "./dom.js";
import { call } from "./server.js";
import { query } from "./tab.js";

const { label: input, severity } = $("naming").querySelector("form").elements;
const { answer } = $("asking").querySelector("form").elements;
let naming = null;
let offering = Promise.resolve();
let offered = [];
let chosen = 0;
let accepted = null;

function closed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

// Resolves to the text, or to null if the reviewer cancels.
export async function askText(question, text, maxLength, rows) {
  say("question", question);
  Object.assign(answer, { value: text ?? "", maxLength, rows });
  return (await closed($("asking"))) ? answer.value : null;
}

// Resolves to { label, severity, rejects }, or to null. `first` is the class to offer before anything is typed.
export async function askName({ spot, first }) {
  naming = { spot: spot?.id, first };
  input.value = "";
  const before = (severity.value = spot?.verdict?.severity ?? 0);
  $("classes").replaceChildren();
  offer();
  if (!(await closed($("naming")))) return null;
  const { label, rejects } = accepted;
  return { label, rejects, severity: Number(severity.value) === before ? null : Number(severity.value) };
}

// Each step waits for the one before, so that Enter never takes an offer that was made for half a word.
function offer() {
  const typed = input.value;
  offering = offering.then(async () => {
    if (typed !== input.value) return;
    say("naming-problem", "");
    offered = await call(`classes?${query({ typed, spot: naming.spot })}`).catch((error) => {
      say("naming-problem", error.message);
      return [];
    });
    chosen = typed ? 0 : Math.max(offered.findIndex((each) => each.label === naming.first), 0);
    showOffers();
  });
}

function showOffers() {
  const option = (each, at) => {
    const name = each.rejects ? "Reject: this is no defect" : `${each.is_new ? "New class: " : ""}${words(each.label)}`;
    const own = Number(severity.value);
    const grade = each.rejects ? "" : joined(!own && !each.has_rule && "no rule", `severity ${own || each.severity}`);
    const onclick = () => save(each);
    return element("li", { role: "option", ariaSelected: at === chosen, onclick }, name, element("span", { textContent: grade }));
  };
  $("classes").replaceChildren(...offered.map(option));
  $("classes").children[chosen]?.scrollIntoView({ block: "nearest" });
}

function step(by) {
  offering = offering.then(() => {
    chosen = (chosen + by + offered.length) % (offered.length || 1);
    showOffers();
  });
}

// A click takes the very offer that was clicked, since newer ones may be on their way.
function save(clicked) {
  offering = offering.then(() => {
    accepted = clicked ?? offered[chosen];
    if (accepted) $("naming").close("save");
  });
}

input.addEventListener("input", offer);
severity.addEventListener("change", showOffers);
$("naming-save").addEventListener("click", () => save());
$("naming").addEventListener("keydown", (event) => {
  const by = event.target === input && { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || event.target.closest("button") || !(by || event.key === "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (by) step(by);
  else if (!event.repeat) save(); // The Enter that finished an outline may still be down.
});
answer.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  $("asking").close("save");
});
