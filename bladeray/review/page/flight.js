// A turbine's photos, side by side in the order of flight.
import { $, counted, element, joined, say } from "./dom.js";

export function showFlight({ photos, unshown }, current, onChoose) {
  const cell = ([at, photo]) => {
    const { open, confirmed } = photo.spots;
    const title = joined(photo.path, open && `${open} to review`, confirmed && `${confirmed} confirmed`, photo.is_checked && "checked");
    const className = `${open ? "open" : confirmed ? "confirmed" : ""} ${photo.is_checked ? "checked" : ""}`;
    const onclick = () => onChoose(photo);
    return element("button", { title, className, onclick, ariaCurrent: photo.digest === current, textContent: at + 1 });
  };
  const sides = [...Map.groupBy(photos.entries(), ([, each]) => each.place)].map(([place, own]) =>
    element("div", {}, element("p", { className: "quiet", textContent: place || "Blade and side unknown" }), ...own.map(cell)),
  );
  $("sides").replaceChildren(...sides);
  $("sides").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  const others = Object.entries(unshown).map(([status, count]) => counted(count, `${status} file`));
  say("unshown", others.length ? `Not shown: ${others.join(", ")}. The turbine's page in the report lists them.` : "");
}
