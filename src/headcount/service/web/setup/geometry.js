// A point is [x, y] in pixels of the camera's picture.

const side = ([ax, ay], [bx, by], [x, y]) => Math.sign((bx - ax) * (y - ay) - (by - ay) * (x - ax));
const edges = (corners) => corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);

export const distance = ([ax, ay], [bx, by]) => Math.hypot(bx - ax, by - ay);

export function crossesItself(corners) {
  const straddles = ([a, b], [c, d]) => side(a, b, c) * side(a, b, d) < 0;
  const all = edges(corners);
  return all.some((first) => all.some((second) => straddles(first, second) && straddles(second, first)));
}

export function contains(corners, [x, y]) {
  const isCrossed = ([[ax, ay], [bx, by]]) => ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
  return edges(corners).filter(isCrossed).length % 2 === 1;
}

/** Returns the tail, tip and barbs of the arrow that points in. Across a line drawn downwards, in is to the right. */
export function entryArrow([x1, y1, x2, y2], length) {
  const scale = length / distance([x1, y1], [x2, y2]);
  const [dx, dy] = [(y2 - y1) * scale, (x1 - x2) * scale];
  const at = (along, across) => [(x1 + x2) / 2 + along * dx - across * dy, (y1 + y2) / 2 + along * dy + across * dx];
  return { tail: at(0, 0), tip: at(1, 0), barbs: [at(0.7, 0.2), at(0.7, -0.2)], label: at(1.45, 0) };
}
