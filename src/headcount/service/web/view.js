import { ask, fromTemplate, pause, route, shape, showCount } from "./parts.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function cameraView(name) {
  const card = fromTemplate("view"), part = (query) => card.querySelector(query);
  const stage = part(".stage"), picture = part(".stage img"), kind = part("select");
  // Points are shares of the picture, which may be shown at any size.
  let points = [], cursor = [0.5, 0.5], size = [1, 1];

  function redraw() {
    const inPixels = (point) => point.map((share, axis) => Math.round(share * size[axis]));
    const pixels = points.map(inPixels), isPolygon = kind.value === "polygon";
    const cross = `M${inPixels(cursor)}m-8,0h16m-8,-8v16`;
    part("svg").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    part("svg").replaceChildren(shape("path", { d: cross, class: "cursor" }));
    if (pixels.length) part("svg").append(shape("path", { d: `M${pixels.join("L")}Z` }));
    const listed = JSON.stringify(isPolygon ? pixels : [pixels.flat()]).replaceAll(",", ", ");
    const missing = (isPolygon ? 3 : 2) - pixels.length;
    part("output").value = missing > 0 ? `Place ${missing} more.` : `${isPolygon ? "polygon" : "lines"} = ${listed}`;
  }

  function place(point) {
    points = kind.value === "line" && points.length === 2 ? [point] : [...points, point];
    redraw();
  }

  async function refresh() {
    while (true) {
      try {
        if (!document.hidden) {
          const response = await ask(route("sensors", name, "view")), old = picture.src;
          picture.src = URL.createObjectURL(await response.blob());
          URL.revokeObjectURL(old);
          await picture.decode();
          const width = Number(response.headers.get("Frame-Width"));
          size = [width, Math.round((width * picture.naturalHeight) / picture.naturalWidth)];
          part("h2").textContent = name;
          stage.hidden = false;
        }
      } catch {
        part("h2").textContent = `${name}: no picture`;
        stage.hidden = true;
      }
      await pause(400);
    }
  }

  stage.onclick = ({ clientX, clientY }) => {
    const box = stage.getBoundingClientRect();
    place([(clientX - box.left) / box.width, (clientY - box.top) / box.height]);
  };
  stage.onkeydown = (event) => {
    if (event.key === "Enter") place(cursor);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    cursor = cursor.map((share, axis) => Math.min(Math.max(share + 0.02 * ARROWS[event.key][axis], 0), 1));
    redraw();
  };
  part(".clear").onclick = kind.onchange = () => {
    points = [];
    redraw();
  };
  part(".now").onclick = () => showCount(part("figure"), route("sensors", name, "count"));
  refresh();
  return card;
}
