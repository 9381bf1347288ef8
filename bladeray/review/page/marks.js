// Draws a photo's findings, the handles of the selected one, and a shape that is under way.
import { nameOf } from "./details.js";
import { corners, drawLine, FINDING_COLOUR, grown, pathOf } from "./pictures.js";
import { boxAround, handlesOf, pointsOf } from "./shapes.js";

const COLOURS = { open: FINDING_COLOUR, confirmed: "#17c964", rejected: "#9aa7b4", dismissed: "#c9a0ff" };
const SELECTED = "#2f9bff";

export function drawMarks(pen, scale, spots, selected, isSmall) {
  for (const spot of spots) {
    const isSelected = selected.includes(spot);
    const colour = (pen.fillStyle = isSelected ? SELECTED : COLOURS[spot.state]);
    pen.setLineDash(["open", "confirmed"].includes(spot.state) ? [] : [4 / scale, 4 / scale]);
    drawLine(pen, pathOf(pointsOf(spot)), colour);
    if (!isSmall && (isSelected || spot.state !== "rejected")) drawLabel(pen, scale, spot, spots.indexOf(spot) + 1);
  }
  // One line round the pieces of each merged defect.
  pen.setLineDash([2 / scale, 4 / scale]);
  pen.strokeStyle = COLOURS.confirmed;
  for (const spot of spots) {
    const pieces = spots.filter((each) => each === spot || spot.merged_with.some(({ id }) => id === each.id));
    if (pieces[1] && pieces[0] === spot) pen.stroke(pathOf(corners(grown(boxAround(pieces.flatMap(pointsOf)), 6 / scale))));
  }
  pen.setLineDash([]);
  if (selected.length === 1 && !isSmall) drawHandles(pen, scale, handlesOf(selected[0], scale));
}

export function drawDraft(pen, scale, points, isClosed) {
  pen.strokeStyle = SELECTED;
  pen.stroke(pathOf(points, isClosed));
  if (!isClosed) drawHandles(pen, scale, { corners: [], points: points.slice(0, 1) });
}

// Above the mark, or inside it at the photo's top edge.
function drawLabel(pen, scale, spot, number) {
  const text = `${number} ${nameOf(spot)}`;
  const [x, top] = spot.outline_px?.reduce((best, each) => (each[1] < best[1] ? each : best)) ?? spot.box_px;
  pen.save();
  pen.translate(x, Math.max(top - 26 / scale, 0));
  pen.scale(1 / scale, 1 / scale);
  pen.font = "600 12px sans-serif";
  pen.fillRect(0, 0, pen.measureText(text).width + 8, 17);
  pen.fillStyle = "#0d1115";
  pen.fillText(text, 4, 13);
  pen.restore();
}

function drawHandles(pen, scale, handles) {
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: SELECTED });
  const path = new Path2D();
  for (const [x, y] of handles.corners) path.rect(x - 4 / scale, y - 4 / scale, 8 / scale, 8 / scale);
  for (const [x, y] of handles.points) path.roundRect(x - 3 / scale, y - 3 / scale, 6 / scale, 6 / scale, 3 / scale);
  pen.fill(path);
  pen.stroke(path);
}
