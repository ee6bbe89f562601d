import { read, repeat, route, send, withQuery } from "../api.js";
import { bar, button, h, labelled, link, note, outcome, patch, select } from "../dom.js";
import { verdict } from "../pages/sensors.js";
import { joined, people } from "../words.js";
import { contains } from "./geometry.js";
import { crossingFault, flipped, keysOf, sketchOf, withLine, withPoint } from "./sketch.js";
import { newStage } from "./stage.js";

const PICTURE_EVERY_MS = 500;
const TOOLS = [
  ["line", "A door's line"],
  ["polygon", "The zone's outline"],
  ["ground", "Ground points"],
];
const ADVICE = {
  line: "Click both ends of a line that people cross. The arrow points in. You can draw several.",
  polygon: "Click the corners of the part that is counted, in turn. With no outline, the whole picture is.",
  ground: "Click four points on the floor, and give their places on a plan. They give the area and the density.",
};
const PLACED_BY = {
  feet: "Someone is in the zone if their feet are. The dots are feet.",
  heads: "Someone is in the zone if their head is, so draw at head height. The dots are heads.",
  centres: "Someone is in the zone if the middle of their box is. The dots are those middles.",
};

function metreFields(metres = []) {
  const input = (value) => h("input", { type: "number", step: "any", value });
  const inputs = [..."ABCD"].map((_, point) => [0, 1].map((axis) => input(metres[point]?.[axis])));
  const row = ([x, y], point) =>
    bar(labelled(`${"ABCD"[point]}: x in metres`, x), labelled(`${"ABCD"[point]}: y in metres`, y));
  const values = () => inputs.map((pair) => pair.map((each) => each.valueAsNumber));
  return Object.assign(h("div", { class: "stack" }, inputs.map(row)), { values });
}

export function drawingPage({ root, signal }, setup, name) {
  let running = setup.running[name];
  if (!running || running.is_radio) return void root.append(note("The site has no camera of this name."));
  const others = running.shares_with.map((other) => sketchOf(setup.sensors[other] ?? {}));
  const [sketches, metres] = [[sketchOf(setup.sensors[name])], metreFields(setup.sensors[name].ground?.metres)];
  const [said, pictureFault, advice] = [outcome(), note(), note()];
  const [inView, saved, parts] = [h("p"), h("p"), h("div", { class: "stack" })];
  const tool = select(TOOLS, "line", { onchange: redraw });
  const undo = button("Undo", () => change(() => sketches.splice(-2)[0]));
  const stage = newStage((point) => change((sketch) => withPoint(sketch, tool.value, point, view.size[0])));
  let view;

  function change(changed) {
    try {
      sketches.push(changed(sketches.at(-1)));
      said.say(crossingFault(sketches.at(-1)), true);
    } catch (error) {
      said.say(error.message, true);
    }
    redraw();
  }

  function lineRow({ isOneWay }, index) {
    const edit = (words, changed, more) =>
      button(words, () => change((sketch) => withLine(sketch, index, changed)), more);
    return bar(
      `Line ${index + 1}`,
      edit("Flip", flipped),
      edit("One way in", (line) => ({ ...line, isOneWay: !isOneWay }), { "aria-pressed": String(isOneWay) }),
      edit("Remove", () => []),
    );
  }

  function redraw() {
    const sketch = sketches.at(-1);
    const clear = (key, words) =>
      sketch[key].length > 0 && button(words, () => change((now) => ({ ...now, [key]: [] })));
    patch(
      parts,
      sketch.lines.map(lineRow),
      bar(clear("polygon", "Clear the outline"), clear("ground", "Clear the ground")),
    );
    advice.textContent = `${ADVICE[tool.value]} ${PLACED_BY[sketch.lines.length ? "feet" : running.placed_by]}`;
    undo.disabled = sketches.length === 1;
    metres.hidden = sketch.ground.length === 0;
    if (!view) return;
    stage.show(view, sketch, others);
    const inside = sketch.polygon.length > 2 && view.places.filter((place) => contains(sketch.polygon, place));
    inView.textContent = inside
      ? `${people(inside.length)} in the outline now`
      : `${people(view.places.length)} in view now`;
  }

  function save() {
    const sent = () =>
      send("PATCH", route("setup", "sensors", name), { keys: keysOf(sketches.at(-1), metres.values()) });
    said.during("Saving…", sent, (latest) => {
      running = latest.running[name];
      return "Saved. The sensor now counts with it.";
    });
  }

  repeat(PICTURE_EVERY_MS, signal, async () => {
    try {
      view = await read(withQuery(route("setup", "picture"), { sensor: name }));
      pictureFault.textContent = "";
    } catch (error) {
      pictureFault.textContent = error.message;
    }
    redraw();
  });
  const another = h(
    "a",
    { href: withQuery("#/setup/sensor", { camera: name }) },
    "Count another zone with this camera",
  );
  const actions = bar(button("Save", save, { class: "primary" }), link("Done", "setup"), another);
  const tools = bar(labelled("Draw", tool), undo);
  root.append(
    h("section", { class: "card" }, tools, advice, pictureFault, stage, said, inView, saved, parts, metres, actions),
  );
  return (status) => {
    const sensor = status.sensors.find((each) => each.name === name) ?? { count: null };
    const totals = "entered" in sensor && `${sensor.entered} in, ${sensor.exited} out`;
    saved.textContent = `As saved: ${joined(verdict(sensor, status), totals)}`;
  };
}
