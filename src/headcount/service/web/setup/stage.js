// The stage is a camera's picture with shapes over it, on which points are placed by pointer or keyboard.

import { h, patch } from "../dom.js";
import { entryArrow } from "./geometry.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// These are shares of the picture's width.
const [KEY_STEP, DOT, ARROW, LETTER] = [0.02, 0.008, 0.06, 0.03];

function shapes({ lines, lineStart, polygon, ground }, width, kind) {
  const path = (points, ending = "") => h("path", { class: kind, d: `M${points.join("L")}${ending}` });
  const dot = ([cx, cy]) => h("circle", { class: kind, cx, cy, r: DOT * width });
  const label = ([x, y], words) => h("text", { x, y, "font-size": LETTER * width }, words);
  const door = ({ ends }, index) => {
    const { tail, tip, barbs, label: place } = entryArrow(ends, ARROW * width);
    const number = [0.8 * ends[0] + 0.2 * ends[2], 0.8 * ends[1] + 0.2 * ends[3]];
    const drawn = [path([ends.slice(0, 2), ends.slice(2)]), path([tail, tip]), path([barbs[0], tip, barbs[1]])];
    return [drawn, kind === "own" && [label(place, "in"), label(number, index + 1)]];
  };
  const marks = [polygon.map(dot), lineStart && dot(lineStart)];
  const groundMarks = ground.map(([x, y], index) => [dot([x, y]), label([x, y - LETTER * width], "ABCD"[index])]);
  return [polygon.length > 0 && path(polygon, "Z"), lines.map(door), kind === "own" && [marks, groundMarks]];
}

/** Returns the stage. `place` is given each new point, in pixels of the full picture. */
export function newStage(place) {
  const [picture, overlay] = [h("img", { alt: "" }), h("svg")];
  const label = "The camera's picture. Click to place a point, or use the arrow keys and Enter.";
  const stage = h("div", { class: "stage", tabindex: 0, role: "application", "aria-label": label }, picture, overlay);
  let [size, cursor, drawn] = [[1, 1], [0.5, 0.5], []];
  const inPixels = (shares) =>
    shares.map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * (size[axis] - 1)));

  function redraw() {
    const arm = KEY_STEP * size[0];
    overlay.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    const cross = h("path", {
      class: "own cursor",
      d: `M${inPixels(cursor)}m${-arm},0h${2 * arm}m${-arm},${-arm}v${2 * arm}`,
    });
    patch(overlay, drawn, cross);
  }

  stage.hidden = true;
  stage.onclick = ({ clientX, clientY }) => {
    const box = stage.getBoundingClientRect();
    place(inPixels([(clientX - box.left) / box.width, (clientY - box.top) / box.height]));
  };
  stage.onkeydown = (event) => {
    if (event.key === "Enter") place(inPixels(cursor));
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    cursor = cursor.map((share, axis) => Math.min(Math.max(share + KEY_STEP * ARROWS[event.key][axis], 0), 1));
    redraw();
  };
  stage.show = (view, sketch, others) => {
    if (picture.src !== view.picture) picture.src = view.picture;
    size = view.size;
    const people = view.places.map(([cx, cy]) => h("circle", { class: "person", cx, cy, r: DOT * size[0] }));
    drawn = [others.map((other) => shapes(other, size[0], "other")), people, shapes(sketch, size[0], "own")];
    stage.hidden = false;
    redraw();
  };
  return stage;
}
