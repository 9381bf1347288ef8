// The large picture, which is panned and zoomed, and the small one that shows where it looks.
import { $, joined, percent, say } from "./dom.js";
import { corners, drawLayers, pathOf, penAround, penOn, photoOf, sized } from "./pictures.js";
import { tab } from "./tab.js";

const ZOOM_STEP = 1.6, USUAL_MOST_SCALE = 5, MOST_SCALE = 16;
const CLICK_PX = 4;
const canvas = $("large");
const room = () => [canvas.clientWidth, canvas.clientHeight];

// A scene has a photo's `digest` and `frame_px`, the `overview` and `crop` that stand in for it, and the
// `home_px` that it opens at. Its `overlay` draws on it, and its `grab`, `hover` and `click` get the pointer.
let scene = null;
let scale = 1; // The page's pixels to each of the photo's.
let centre = [0, 0];
let pointer = null; // Where it is over the picture, which keys zoom towards.
let overviewAt = null;
let wasWhole = false;

const fitting = (box) => Math.min(...room().map((side, axis) => side / sized(box)[2 + axis]));
const origin = () => centre.map((at, axis) => at - room()[axis] / 2 / scale);
const inPhoto = ({ offsetX, offsetY }) => [offsetX, offsetY].map((at, axis) => origin()[axis] + at / scale);
const isWhole = () => scale <= fitting(scene.frame_px) * 1.001;

export const inView = () => [...origin(), ...origin().map((at, axis) => at + room()[axis] / scale)];

export function needPhoto() {
  if (scene.photo) return;
  throw new Error(scene.remark ? "The photo itself is not on the screen. If it has moved, start the review with --source" : "The photo is still loading");
}

// Resolves once the photo itself shows, or is known not to.
export async function setScene(next) {
  const own = (scene = { ...next });
  canvas.dataset.showing = "";
  lookAt(own.home_px ?? own.frame_px);
  try {
    own.photo = await photoOf(own.digest, () => scene === own);
  } catch (error) {
    own.remark = `${own.crop ? "Stored crop only" : own.overview ? "Stored preview only" : "No picture"}. ${error.message}`;
  }
  if (scene !== own) return;
  redraw();
  if (own.photo) canvas.dataset.showing = own.digest;
}

export function lookAt(box) {
  centre = [0, 1].map((axis) => (box[axis] + box[axis + 2]) / 2);
  scale = Math.min(fitting(box), USUAL_MOST_SCALE);
  redraw();
}

export function redraw() {
  if (!scene || $("spot").hidden) return;
  const { frame_px, photo, overview, crop } = scene;
  scale = Math.max(Math.min(scale, MOST_SCALE), fitting(frame_px));
  centre = centre.map((at, axis) => {
    const [half, all] = [room()[axis] / 2 / scale, frame_px[axis + 2]];
    return 2 * half >= all ? all / 2 : Math.min(Math.max(at, half), all - half);
  });
  const pen = penOn(canvas, scale, origin());
  const needsFull = photo && scale * devicePixelRatio * frame_px[2] > photo.reduced.width;
  const layer = photo && { image: needsFull ? photo.full : photo.reduced, box_px: frame_px };
  drawLayers(pen, layer ? [layer] : [overview, crop]);
  scene.overlay(pen, scale);

  overviewAt = penAround($("context"), frame_px);
  drawLayers(overviewAt.pen, [overview ?? (photo && { image: photo.reduced, box_px: frame_px })]);
  scene.overlay(overviewAt.pen, overviewAt.scale, true);
  overviewAt.pen.strokeStyle = "#ffffffd0";
  if (!isWhole()) overviewAt.pen.stroke(pathOf(corners(inView())));

  $("heat").hidden = !scene.heat;
  $("heat").ariaPressed = tab.view.heat;
  $("box").ariaPressed = tab.view.marks;
  $("whole").ariaPressed = wasWhole = isWhole();
  say("zoom", percent(scale * devicePixelRatio));
  say("caption", joined(scene.caption(), scene.remark));
  $("loading").hidden = Boolean(photo || scene.remark);
}

function zoom(by, about = pointer ? inPhoto(pointer) : centre) {
  const next = Math.max(Math.min(scale * by, MOST_SCALE), fitting(scene.frame_px));
  centre = centre.map((at, axis) => about[axis] + ((at - about[axis]) * scale) / next);
  scale = next;
  redraw();
}

function toggle(name) {
  tab.view[name] = !tab.view[name];
  redraw();
}

export const STAGE_KEYS = {
  h: () => toggle("heat"),
  b: () => toggle("marks"),
  f: () => lookAt(isWhole() ? (scene.home_px ?? scene.frame_px) : scene.frame_px),
  z: () => zoom(1 / devicePixelRatio / scale),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
};

// What the pointer is dragging has `move`, `drop` and `cancel`. Unless the scene grabs something, it is the photo.
let drag = null;

export const isDragging = () => Boolean(drag);

export function cancelDrag() {
  drag?.cancel?.();
  drag = null;
  redraw();
}

canvas.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary) return cancelDrag(); // A pinch is not meant to move a finding, which would confirm it.
  const start = inPhoto(event);
  const pan = {
    move(point) {
      centre = centre.map((at, axis) => at + start[axis] - point[axis]);
    },
  };
  canvas.setPointerCapture(event.pointerId);
  const grabbed = event.button === 0 && scene.grab?.(start, scale);
  drag = { ...(grabbed || pan), from: [event.offsetX, event.offsetY], hasMoved: false };
});

canvas.addEventListener("pointermove", (event) => {
  pointer = { offsetX: event.offsetX, offsetY: event.offsetY };
  if (!drag) return (canvas.style.cursor = scene.hover?.(inPhoto(event), scale) ?? "grab");
  drag.hasMoved ||= Math.hypot(event.offsetX - drag.from[0], event.offsetY - drag.from[1]) > CLICK_PX;
  if (!drag.hasMoved) return;
  drag.move(inPhoto(event));
  redraw();
});

canvas.addEventListener("pointerup", (event) => {
  const ended = drag;
  drag = null;
  if (ended?.hasMoved) ended.drop?.();
  else if (ended && event.button === 0) scene.click?.(inPhoto(event), scale, event.shiftKey);
});

canvas.addEventListener("lostpointercapture", cancelDrag); // It also follows a drop, with nothing left to cancel.
canvas.addEventListener("pointerleave", () => (pointer = null));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault(); // Or a pinch would zoom the page.
  zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), inPhoto(event));
});

for (const type of ["pointerdown", "pointermove"]) {
  $("context").addEventListener(type, ({ buttons, offsetX, offsetY }) => {
    if (!buttons) return;
    centre = [offsetX, offsetY].map((at, axis) => overviewAt.origin[axis] + at / overviewAt.scale);
    redraw();
  });
}

// A whole photo stays whole in less room, or it could be checked with its edges unseen.
const resizes = new ResizeObserver(() => (wasWhole ? lookAt(scene.frame_px) : redraw()));
for (const each of [canvas, $("context")]) resizes.observe(each);
