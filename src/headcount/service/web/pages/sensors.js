import { ask, repeat, route } from "../api.js";
import { button, card, h, link, note, patch } from "../dom.js";
import { age, flag, joined, spaced, withRange } from "../words.js";
import { countedPicture } from "./photo.js";

const VIEW_EVERY_MS = 500;

// Any other field of a sensor is one of its method's own measurements.
const FIELDS = new Set(
  `name zone method up starting time_s fault view count low high flags
   entered exited activity packets_per_s teaching`.split(/\s+/),
);

function measurement([name, value]) {
  if (typeof value === "boolean") return `${spaced(name)}: ${value ? "yes" : "no"}`;
  const isFraction = typeof value === "number" && !Number.isInteger(value);
  const shown = isFraction ? Number(value.toPrecision(4)) : [value ?? "unknown"].flat().join(", ");
  return `${spaced(name)}: ${shown === "" ? "none" : shown}`;
}

/** Returns what a sensor says, in a few words. */
export function verdict(sensor, status) {
  if (status.is_lost) return "unknown";
  if (sensor.starting) return "starting";
  if (!sensor.up) return joined("silent", sensor.fault);
  const uncounted = sensor.density ? `${sensor.density} density` : sensor.present && "someone is there";
  return (sensor.count === null && uncounted) || withRange(sensor);
}

const isDown = (sensor) => sensor.up === false && !sensor.starting;

export function sensorList(sensors, status) {
  const item = (sensor) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h("strong", { class: isDown(sensor) ? "bad" : "" }, `${sensor.name}: ${verdict(sensor, status)}`),
        note(
          link(sensor.zone, "zones", sensor.zone),
          " · ",
          joined(
            sensor.method,
            age([sensor], status.now_s),
            sensor.activity,
            sensor.packets_per_s && `${sensor.packets_per_s} packets/s`,
            "entered" in sensor && `${sensor.entered} in, ${sensor.exited} out`,
            ...(sensor.up ? Object.entries(sensor) : []).filter(([name]) => !FIELDS.has(name)).map(measurement),
          ),
        ),
        note(sensor.teaching?.advice),
        sensor.up && sensor.flags.map(flag),
      ),
    );
  const troubleFirst = [...sensors].sort((a, b) => isDown(b) - isDown(a));
  return sensors.length ? h("ul", { class: "rows" }, troubleFirst.map(item)) : note("There is no sensor yet.");
}

function liveView(name, signal) {
  const [picture, fault, counted] = [h("img", { alt: `Live view of ${name}` }), note(), countedPicture()];
  repeat(VIEW_EVERY_MS, signal, async () => {
    try {
      const old = picture.src;
      picture.src = URL.createObjectURL(await (await ask(route("sensors", name, "view"))).blob());
      URL.revokeObjectURL(old);
      fault.textContent = "";
    } catch (error) {
      fault.textContent = error.message;
    }
    picture.hidden = fault.textContent !== "";
  });
  const countNow = button("Count this frame", () => counted.count(route("sensors", name, "count")));
  return card(name, picture, fault, countNow, counted);
}

export function sensorsPage({ root, signal, status }) {
  const health = h("div");
  const views = status.sensors.filter((sensor) => sensor.view).map((sensor) => liveView(sensor.name, signal));
  root.append(h("h1", {}, "Sensors"), card("Health", health), h("div", { class: "columns" }, views));
  return (latest) => patch(health, sensorList(latest.sensors, latest));
}
