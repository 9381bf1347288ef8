// A control named like an item's data attribute filters on it. An echo follows, uncounted.
const AT_LEAST = ["severity", "confidence"];

function passes(item, { name, value }) {
  const own = item.dataset[name];
  if (name === "text") return own.toLowerCase().includes(value.trim().toLowerCase());
  return AT_LEAST.includes(name) ? Number(own) >= Number(value) : own === value;
}

for (const form of document.querySelectorAll("[data-filters] form")) {
  const scope = form.closest("[data-filters]");
  const apply = () => {
    const chosen = [...form.elements].filter((control) => control.value);
    for (const item of scope.querySelectorAll("[data-item], [data-echo]")) {
      item.classList.toggle("hidden", !chosen.every((control) => passes(item, control)));
    }
    for (const folded of scope.querySelectorAll(".folded")) {
      if (chosen.length) folded.open = true;
      folded.classList.toggle("hidden", !folded.querySelector("[data-item]:not(.hidden)"));
    }
    const count = (selector) => scope.querySelectorAll(selector).length;
    const tell = scope.querySelector(".tell");
    const shown = `${count("[data-item]:not(.hidden)")} of ${count("[data-item]")}`;
    tell.textContent = chosen.length ? `Filtered: ${shown} ${tell.dataset.noun} are shown.` : "";
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  // Going back restores the controls, and fires no event of theirs.
  addEventListener("pageshow", apply);
}

const dialog = document.querySelector("dialog");

function enlarge({ target }) {
  const picture = target.closest(".picture");
  if (dialog.open) return dialog.close();
  if (!picture || picture.closest("a")) return;
  const caption = document.createElement("p");
  caption.textContent = picture.ariaLabel ?? picture.alt;
  dialog.replaceChildren(picture.cloneNode(true), caption);
  dialog.showModal();
}

addEventListener("click", enlarge);
addEventListener("keydown", (event) => event.key === "Enter" && enlarge(event));
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details:not(.folded)")) details.open = true;
});

// Not every browser unfolds what a link leads to.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  const folded = target?.closest("details:not([open])");
  if (!folded) return;
  folded.open = true;
  target.scrollIntoView();
}

addEventListener("hashchange", reveal);
reveal();
