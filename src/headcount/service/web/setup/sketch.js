// A sketch is a camera's lines, outline and ground points while they are drawn. Each change returns a new one.

import { crossesItself, distance } from "./geometry.js";

// A click this near another point, as a share of the picture's width, is a double click.
const LEAST_GAP = 0.012;
const GROUND_POINTS = 4;

export const sketchOf = ({ lines = [], polygon = [], ground, one_way: oneWay = [] }) => ({
  lines: lines.map((ends, index) => ({ ends, isOneWay: oneWay.includes(index + 1) })),
  lineStart: null,
  polygon,
  ground: ground?.pixels ?? [],
});

/** Returns the sketch with a point added by a tool, or throws the reason why it cannot be. */
export function withPoint(sketch, tool, point, width) {
  const { lines, lineStart, polygon, ground } = sketch;
  const lastEnd = lineStart ?? lines.at(-1)?.ends.slice(2);
  const others = { line: lastEnd ? [lastEnd] : [], polygon, ground }[tool];
  if (others.some((other) => distance(other, point) < LEAST_GAP * width)) {
    throw new Error("That point is on top of another. Place it further away.");
  }
  if (tool === "line") {
    const finished = lineStart && { lines: [...lines, { ends: [...lineStart, ...point], isOneWay: false }] };
    return { ...sketch, lineStart: finished ? null : point, ...finished };
  }
  if (tool === "ground" && ground.length === GROUND_POINTS) throw new Error("The ground has its four points.");
  return { ...sketch, [tool]: [...others, point] };
}

export const withLine = (sketch, index, change) => ({
  ...sketch,
  lines: sketch.lines.flatMap((line, at) => (at === index ? change(line) : line)),
});

export const flipped = ({ ends: [x1, y1, x2, y2], ...rest }) => ({ ...rest, ends: [x2, y2, x1, y1] });

export const crossingFault = ({ polygon }) =>
  crossesItself(polygon) ? "The outline crosses itself. Undo, and go around it in turn." : "";

/** Returns the keys of the site file, or throws what is unfinished. `metres` are the ground points on a plan. */
export function keysOf(sketch, metres) {
  const { lines, lineStart, polygon, ground } = sketch;
  const fault =
    crossingFault(sketch) ||
    (lineStart && "The last line has only one end.") ||
    ([1, 2].includes(polygon.length) && "An outline needs three corners or more.") ||
    (ground.length % GROUND_POINTS && "The ground needs four points.") ||
    (ground.length && metres.flat().some(Number.isNaN) && "Give each ground point's place in metres.");
  if (fault) throw new Error(fault);
  const oneWay = lines.flatMap((line, index) => (line.isOneWay ? index + 1 : []));
  return {
    lines: lines.length ? lines.map((line) => line.ends) : null,
    one_way: oneWay.length ? oneWay : null,
    polygon: polygon.length ? polygon : null,
    ground: ground.length ? { pixels: ground, metres } : null,
  };
}
