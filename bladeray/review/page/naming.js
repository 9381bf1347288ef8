// The dialog that asks for a class and a severity.

const dialog = document.getElementById("naming");
const list = document.getElementById("classes");
const { label: input, severity } = dialog.querySelector("form").elements;
let known = [];
let offered = [];
let chosen = 0;

export const words = (label) => label.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());
const plain = (label) => label.toLowerCase().replace(/[\s_-]+/g, " ").trim();

severity.append(new Option("By the rules", ""), ...[1, 2, 3, 4, 5].map((level) => new Option(level)));

// Resolves to { label, severity }, or to null if the reviewer cancels.
export function askName(classes) {
  known = classes;
  input.value = severity.value = dialog.returnValue = "";
  offer();
  dialog.showModal();
  input.focus();
  return new Promise((resolve) => {
    const answer = () => ({ label: offered[chosen], severity: Number(severity.value) || null });
    dialog.onclose = () => resolve(dialog.returnValue ? answer() : null);
  });
}

function offer() {
  const typed = plain(input.value);
  const same = known.filter((label) => plain(label) === typed);
  const begun = known.filter((label) => plain(label).startsWith(typed));
  const holding = known.filter((label) => plain(label).includes(typed));
  const fresh = typed && !same.length ? [input.value.trim()] : [];
  offered = [...new Set([...same, ...begun, ...fresh, ...holding])];
  list.replaceChildren(
    ...offered.map((label, at) => {
      const option = document.createElement("li");
      option.role = "option";
      option.textContent = fresh.includes(label) ? `New class: ${words(label)}` : words(label);
      option.onclick = () => {
        choose(at);
        dialog.close("save");
      };
      return option;
    }),
  );
  choose(0);
}

function choose(at) {
  chosen = (at + offered.length) % offered.length;
  [...list.children].forEach((option, its) => (option.ariaSelected = its === chosen));
  list.children[chosen].scrollIntoView({ block: "nearest" });
}

input.addEventListener("input", offer);
dialog.addEventListener("keydown", (event) => {
  const step = event.target === input && { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || !(step || event.key === "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  if (step) choose(chosen + step);
  else dialog.close("save");
});
