// Loading pictures, and drawing them in the photo's own coordinates. A box is [x0, y0, x1, y1].
import { element } from "./dom.js";
import { call, remembering, request } from "./server.js";

export const FINDING_COLOUR = "#ffe600"; // As in the report.
const REDUCED_PX = 2048;

export async function loaded(layer) {
  if (layer) await (layer.image = Object.assign(new Image(), { src: layer.url })).decode();
}

// A verdict can change a spot's shape, so its pictures are known by its version too.
const loadPictures = remembering(200, async (_, id) => {
  const pictures = await call(`spots/${id}/pictures`);
  await Promise.all([pictures.overview, pictures.crop, pictures.heat].map(loaded));
  return pictures;
});
export const picturesOf = ({ id, version = null }) => loadPictures(`${id} ${version}`, id);

const loadPhoto = remembering(4, async (digest) => {
  const response = await request(`photos/${digest}/file`);
  const full = await createImageBitmap(await response.blob());
  // Shrinking 20 MP for each frame would make panning jerk.
  const shrink = Math.min(REDUCED_PX / Math.max(full.width, full.height), 1);
  const resizeWidth = Math.ceil(full.width * shrink);
  return { full, reduced: shrink < 1 ? await createImageBitmap(full, { resizeWidth, resizeQuality: "medium" }) : full };
});

// Photos are large and may be far away. One at a time leaves connections free for verdicts.
let photoQueue = Promise.resolve();
export function photoOf(digest, isWanted) {
  if (loadPhoto.has(digest)) return loadPhoto(digest);
  const photo = photoQueue.then(() => (isWanted() ? loadPhoto(digest) : null));
  photoQueue = photo.catch(() => {});
  return photo;
}

export const sized = ([x0, y0, x1, y1]) => [x0, y0, x1 - x0, y1 - y0];
export const grown = ([x0, y0, x1, y1], by) => [x0 - by, y0 - by, x1 + by, y1 + by];
export const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

export function pathOf(points, isClosed = true) {
  const path = new Path2D();
  for (const point of points) path.lineTo(...point);
  if (isClosed) path.closePath();
  return path;
}

// A pen that draws in the photo's pixels, with `scale` of the page's to each and [x, y] at the top left.
export function penOn(canvas, scale, [x, y]) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const onScreen = scale * devicePixelRatio;
  pen.setTransform(onScreen, 0, 0, onScreen, -x * onScreen, -y * onScreen);
  return Object.assign(pen, { lineWidth: 1.5 / scale, lineJoin: "round" });
}

// A pen for a canvas that just holds this box.
export function penAround(canvas, box) {
  const [x, y, width, height] = sized(box);
  const scale = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
  const origin = [x - (canvas.clientWidth / scale - width) / 2, y - (canvas.clientHeight / scale - height) / 2];
  return { pen: penOn(canvas, scale, origin), scale, origin };
}

export function drawLayers(pen, layers) {
  for (const layer of layers.filter(Boolean)) pen.drawImage(layer.image, ...sized(layer.box_px));
}

// The dark edge makes a line show on any paint.
export function drawLine(pen, path, colour) {
  const { lineWidth } = pen;
  Object.assign(pen, { strokeStyle: "#000000b0", lineWidth: 2.2 * lineWidth }).stroke(path);
  Object.assign(pen, { strokeStyle: colour, lineWidth }).stroke(path);
}

// The line stands a little off the finding, so that it hides none of it.
export function drawFinding(pen, scale, { outline_px, box_px }) {
  drawLine(pen, pathOf(outline_px ?? corners(grown(box_px, 3 / scale))), FINDING_COLOUR);
}

export function thumbnail(title, caption) {
  return element("button", { title }, element("canvas"), element("span", { textContent: caption }));
}

export function drawThumbnail(button, pictures, withMark = true) {
  const { pen, scale } = penAround(button.firstChild, pictures.crop?.box_px ?? pictures.frame_px);
  pen.imageSmoothingQuality = "high";
  drawLayers(pen, [pictures.crop ?? pictures.overview]);
  if (withMark) drawFinding(pen, scale, pictures);
}
