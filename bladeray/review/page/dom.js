// Names come from users' files, so they are only ever set as text.

export const $ = (id) => document.getElementById(id);
export const say = (id, text) => ($(id).textContent = text ?? "");
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const words = (label) => label.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showMain(id) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== id;
}

let isBusy = false;

// An action that comes early is dropped: it would judge something that has not been seen.
export async function perform(action) {
  if (isBusy || !action) return;
  document.body.ariaBusy = isBusy = true;
  say("problem", "");
  try {
    await action();
  } catch (error) {
    say("problem", `${error.message}.`);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

export const isIdle = () => !isBusy;
