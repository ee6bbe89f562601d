import { shape } from "./parts.js";

const HEIGHT = 200, LEFT = 38, TOP = 8, BOTTOM = 22;

// Stretches of known counts. A silence, or an unknown count, ends one.
function stretches(rows, gapS) {
  const found = [[]];
  for (const [index, row] of rows.entries()) {
    if (row.count === null || row.time_s - rows[index - 1]?.time_s > gapS) found.push([]);
    if (row.count !== null) found.at(-1).push(row);
  }
  return found.filter((stretch) => stretch.length);
}

export function drawChart(svg, rows, { endS, spanS, gapS, capacity }) {
  const width = svg.clientWidth;
  const most = Math.max(4, ...rows.map((row) => row.high));
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * [1, 2, 5, 10].find((times) => 4 * times * unit >= most);
  const x = (timeS) => LEFT + (width - LEFT - 2) * (1 - (endS - timeS) / spanS);
  const y = (count) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * count) / (4 * step);
  const level = (count, name) => shape("line", { x1: LEFT, x2: width, y1: y(count), y2: y(count), class: name });
  const trace = (stretch, key) => stretch.map((row) => `${x(row.time_s)},${y(row[key])}`).join("L");

  const parts = [];
  for (let count = 0; count <= 4 * step; count += step) {
    parts.push(level(count, "grid"), shape("text", { x: LEFT - 6, y: y(count) + 4, "text-anchor": "end" }, count));
  }
  const style = spanS > 86400 ? { dateStyle: "medium" } : { timeStyle: "short" };
  for (const [share, anchor] of [[1, "start"], [0.5, "middle"], [0, "end"]]) {
    const timeS = endS - share * spanS, words = new Date(1000 * timeS).toLocaleString([], style);
    parts.push(shape("text", { x: x(timeS), y: HEIGHT - 4, "text-anchor": anchor }, words));
  }
  if (capacity !== null && capacity <= 4 * step) parts.push(level(capacity, "capacity"));
  for (const stretch of stretches(rows, gapS)) {
    const band = `M${trace(stretch, "high")}L${trace([...stretch].reverse(), "low")}Z`;
    parts.push(shape("path", { d: band, class: "band" }));
    parts.push(shape("path", { d: `M${trace(stretch, "count")}h0`, class: "count" }));
  }
  svg.replaceChildren(...parts);
}
