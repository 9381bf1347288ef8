// What repeats across the farm, as grids that one key settles.
import { $, counted, perform, say, showMain, words } from "./dom.js";
import { drawThumbnail, picturesOf, thumbnail } from "./pictures.js";
import { updateProgress } from "./progress.js";
import { call } from "./server.js";
import { query, tab } from "./tab.js";
import { glance, verdictKeys } from "./verdicts.js";

const TILE_ASPECT = 4 / 3, CAPTION_PX = 30;
let grid = { number: 0, grids: 0, spots: [] };
let pictures = [];
const leftOut = new Set(); // By id. One that was left out of a verdict stays out of the next.

export const repeats = {
  enter: (number) => open(number ?? grid.number),
  restart: () => open(0),
  place: () => grid.number,
  shown: () => null,
  refresh: () => open(grid.number),
  judged: () => grid.spots.filter((each) => !leftOut.has(each.id)),
  async settled() {
    await open(grid.number);
    await glance();
  },
  action: (key) => grid.spots.length && KEYS[key],
};

const { c, x, l } = verdictKeys(repeats);
const KEYS = {
  c,
  x,
  l,
  arrowright: () => open(grid.number + 1),
  arrowleft: () => open(grid.number + grid.grids - 1),
  a() {
    const isAll = repeats.judged().length === grid.spots.length;
    for (const { id } of grid.spots) leftOut[isAll ? "add" : "delete"](id);
    showChosen();
  },
  b() {
    tab.view.marks = !tab.view.marks;
    draw();
  },
};

async function open(number) {
  const [next] = await Promise.all([call(`grid?${query({ ...tab.selection, number })}`), updateProgress()]);
  pictures = await Promise.all(next.spots.map(picturesOf)); // Nothing can be judged that is not on the screen.
  grid = next;
  if (!grid.spots.length) {
    showMain("end");
    $("again").hidden = true;
    return say("end-title", "Nothing that is left to review repeats across turbines");
  }
  showMain("repeats");
  const turbines = new Set(grid.spots.map((each) => each.turbine)).size;
  const what = `${words(grid.spots[0].found_as)}: ${counted(grid.spots.length, "look-alike")} on ${counted(turbines, "turbine")}`;
  say("grid-title", `${what} (grid ${grid.number + 1} of ${grid.grids})`);
  $("grid").replaceChildren(...grid.spots.map(tile));
  showChosen();
  draw();
}

function tile(spot) {
  const button = thumbnail(spot.path, spot.turbine ?? spot.path);
  button.onclick = () => perform(() => {
    if (!leftOut.delete(spot.id)) leftOut.add(spot.id);
    showChosen();
  });
  button.ondblclick = () => dispatchEvent(new CustomEvent("openphoto", { detail: spot }));
  return button;
}

function showChosen() {
  grid.spots.forEach((each, at) => ($("grid").children[at].ariaPressed = !leftOut.has(each.id)));
  const { length } = repeats.judged();
  say("grid-confirm", `Confirm ${length} as ${words(grid.spots[0].label).toLowerCase()}`);
  say("grid-reject", `Reject ${length}: no defect`);
}

// In as many columns as make the tiles largest, with all of them in view.
function draw() {
  if ($("repeats").hidden) return;
  const { clientWidth, clientHeight, style, children } = $("grid");
  const width = (columns) => Math.min(clientWidth / columns, TILE_ASPECT * (clientHeight / Math.ceil(children.length / columns) - CAPTION_PX));
  const widths = grid.spots.map((_, at) => width(at + 1));
  style.setProperty("--columns", widths.indexOf(Math.max(...widths)) + 1);
  pictures.forEach((each, at) => drawThumbnail(children[at], each, tab.view.marks));
}

new ResizeObserver(draw).observe($("grid"));
