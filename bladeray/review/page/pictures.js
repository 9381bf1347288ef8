// A spot's pictures, drawn in the photo's own coordinates. A box is [x0, y0, x1, y1].
import { call, remembering, request } from "./server.js";

const MOST_ENLARGED = 5;

export const picturesOf = remembering(200, async (id) => {
  const pictures = await call(`spots/${id}/pictures`);
  const layers = [pictures.overview, pictures.crop, pictures.heat].filter(Boolean);
  for (const layer of layers) layer.image = Object.assign(new Image(), { src: layer.url });
  await Promise.all(layers.map((layer) => layer.image.decode()));
  return pictures;
});

// Photos are large and may be far away. One at a time leaves connections free for verdicts.
let photoQueue = Promise.resolve();
let sourceProblem = null;
const loadPhoto = remembering(3, async (path, id) => {
  if (sourceProblem) throw sourceProblem;
  const response = await request(`spots/${id}/photo`).catch((error) => {
    if (error.status === 503) sourceProblem = error;
    throw error;
  });
  return createImageBitmap(await response.blob());
});

export function photoOf({ path, id }, isWanted) {
  const photo = photoQueue.then(() => (isWanted() ? loadPhoto(path, id) : null));
  photoQueue = photo.catch(() => {});
  return photo;
}

const sized = ([x0, y0, x1, y1]) => [x0, y0, x1 - x0, y1 - y0];

// Returns the part of the photo in view. With a `zoom` of 1 that is the crop, and with 0 it is all.
export function draw(canvas, pictures, { photo, zoom = 1, heat, box = true, marked } = {}) {
  const { box_px, outline_px, frame_px, crop, overview } = pictures;
  const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
  const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
  const fitting = (part) => Math.min(width / sized(part)[2], height / sized(part)[3]);
  const usual = Math.min(fitting(crop?.box_px ?? frame_px), MOST_ENLARGED * devicePixelRatio);
  const scale = Math.max(usual * zoom, fitting(frame_px));
  const start = (axis, room) => {
    const [seen, all] = [room / scale, frame_px[axis + 2]];
    const centred = (box_px[axis] + box_px[axis + 2] - seen) / 2;
    return seen >= all ? (all - seen) / 2 : Math.min(Math.max(centred, 0), all - seen);
  };
  const [x, y] = [start(0, width), start(1, height)];

  const pen = canvas.getContext("2d");
  pen.setTransform(scale, 0, 0, scale, -x * scale, -y * scale);
  pen.imageSmoothingQuality = "high";
  const layers = photo ? [{ image: photo, box_px: frame_px }] : [overview, crop];
  for (const layer of [...layers, heat && pictures.heat].filter(Boolean)) {
    pen.drawImage(layer.image, ...sized(layer.box_px));
  }
  const corners = ([x0, y0, x1, y1], gapPx) => {
    const gap = (gapPx * devicePixelRatio) / scale;
    return [[x0 - gap, y0 - gap], [x1 + gap, y0 - gap], [x1 + gap, y1 + gap], [x0 - gap, y1 + gap]];
  };
  const stroke = (points, colour) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: (1.5 * devicePixelRatio) / scale, lineJoin: "round" });
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.closePath();
    pen.stroke();
  };
  if (marked) stroke(corners(marked, -1), "#ffffffb0");
  // The line stands a little off the finding, so that it hides none of it.
  if (box) stroke(outline_px ?? corners(box_px, 3), "#ff2d75");
  const inView = [x, y, x + width / scale, y + height / scale].map((edge, at) => Math.min(Math.max(edge, 0), frame_px[2 + (at % 2)]));
  return { inView, zoom: scale / usual };
}
