// The geometry of drawing, picking and dragging a shape, which is { box_px, outline_px }.
import { corners, grown, pathOf, sized } from "./pictures.js";

const REACH_PX = 8; // On the page.
const MOST_POINTS = 400;
const probe = new OffscreenCanvas(1, 1).getContext("2d");

const area = ({ box_px }) => sized(box_px)[2] * sized(box_px)[3];
export const isNear = (first, second, scale) => Math.hypot(first[0] - second[0], first[1] - second[1]) * scale < REACH_PX;
export const pointsOf = ({ box_px, outline_px }) => outline_px ?? corners(box_px);

export function boxAround(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export function outlined(points) {
  const step = Math.ceil(points.length / MOST_POINTS);
  const outline_px = points.filter((_, at) => at % step === 0);
  return { box_px: boxAround(outline_px), outline_px };
}

function holds(shape, point, scale) {
  const path = pathOf(pointsOf(shape));
  probe.lineWidth = (2 * REACH_PX) / scale;
  return probe.isPointInPath(path, ...point) || probe.isPointInStroke(path, ...point);
}

// The smallest, so that a crack can be picked inside the dirt around it.
export const pick = (shapes, point, scale) =>
  shapes.filter((each) => holds(each, point, scale)).sort((first, second) => area(first) - area(second))[0];

// An outline's points can be dragged once they are far enough apart to tell from each other.
export function handlesOf(shape, scale) {
  const points = shape.outline_px ?? [];
  const spacing = (2 * (sized(shape.box_px)[2] + sized(shape.box_px)[3]) * scale) / points.length;
  const box_px = shape.outline_px ? grown(boxAround(points), (1.5 * REACH_PX) / scale) : shape.box_px;
  return { corners: corners(box_px), points: spacing > 2 * REACH_PX ? points : [] };
}

// If a press at `start` takes hold of the shape: its cursor, and the shape `at` each later point.
export function gripOn(shape, start, scale, view_px) {
  const handles = handlesOf(shape, scale);
  const points = pointsOf(shape);
  const rebuilt = (moved) => (shape.outline_px ? outlined(moved) : { box_px: boxAround(moved), outline_px: null });
  const shifted = (point, to) => point.map((at, axis) => at + to[axis] - start[axis]);

  const corner = handles.corners.findIndex((each) => isNear(each, start, scale));
  if (corner >= 0) {
    const own = corners(boxAround(points));
    const [held, fixed] = [own[corner], own[(corner + 2) % 4]];
    const stretch = (point, to) =>
      point.map((at, axis) => fixed[axis] + ((at - fixed[axis]) * (shifted(held, to)[axis] - fixed[axis])) / (held[axis] - fixed[axis] || 1));
    return { cursor: corner % 2 ? "nesw-resize" : "nwse-resize", at: (to) => rebuilt(points.map((each) => stretch(each, to))) };
  }
  const vertex = handles.points.findIndex((each) => isNear(each, start, scale));
  if (vertex >= 0) return { cursor: "pointer", at: (to) => rebuilt(points.with(vertex, shifted(points[vertex], to))) };
  // Dragging inside one that fills the view is meant to pan.
  if (!holds(shape, start, scale) || area(shape) > area({ box_px: view_px }) / 2) return null;
  return { cursor: "move", at: (to) => rebuilt(points.map((each) => shifted(each, to))) };
}
