import { drawChart } from "./chart.js";
import { ask, byId, element, fromTemplate, pause, people, route, showCount } from "./parts.js";
import { cameraView } from "./view.js";

const STEPS_S = [60, 300, 3600, 86400], MOST_POINTS = 750, READING_GAP_S = 70;
// Any other field of a sensor is one of its method's own measurements.
const SENSOR_FIELDS = new Set([
  "name", "zone", "method", "up", "fault", "view", "count", "low", "high", "flags",
  "entered", "exited", "activity", "packets_per_s", "teaching",
]);
const cards = new Map(), views = new Map();
let status = null, chosen = null, chartedMs = 0;

const spaced = (name) => name.replaceAll("_", " ");
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
const item = (title, isBad, ...notes) =>
  element("li", "", element("span", isBad ? "bad" : "", title), ...notes.map((note) => element("span", "note", note)));

// Parts stay in place while they change, so that the keyboard's focus does too.
function keep(parts, names, parent, make) {
  for (const name of names.filter((name) => !parts.has(name))) parts.set(name, parent.appendChild(make(name)));
  for (const [name, part] of parts) part.hidden = !names.includes(name);
}

function zoneCard(name) {
  const card = fromTemplate("zone");
  card.querySelector(".name").textContent = name;
  card.onclick = () => {
    chosen = name;
    showZones(status.zones);
    showHistory();
  };
  return card;
}

function statistic({ title, unit }, value) {
  if (value === null) return "";
  const duration = value < 100 ? `${Math.round(value)} s` : `${Math.round(value / 60)} min`;
  return `${title}: ${unit === "s" ? duration : value}`;
}

function showZones(zones) {
  keep(cards, zones.map((zone) => zone.name), byId("zones"), zoneCard);
  for (const zone of zones) {
    const card = cards.get(zone.name), known = zone.count !== null;
    const write = (part, text) => (card.querySelector(part).textContent = text);
    const open = status.alerts.filter((alert) => alert.open && alert.zone === zone.name);
    const peak = zone.peak_people_per_m2 === null ? "" : `, peak ${zone.peak_people_per_m2.toFixed(2)}`;
    write(".count", known ? zone.count : zone.occupied ? "occupied" : "unknown");
    write(".grade", known && zone.grade ? `grade ${zone.grade}` : "");
    write(".range", joined(known && `${zone.low} to ${zone.high}`, zone.capacity !== null && `capacity ${zone.capacity}`));
    const density = known && zone.people_per_m2 !== null && `${zone.people_per_m2.toFixed(2)} per m²${peak}`;
    write(".note", joined(...[...open.map((alert) => alert.kind), ...zone.flags].map(spaced), density));
    write(".statistics", status.statistics.map((each) => statistic(each, zone[each.key] ?? null)).filter(Boolean).join("\n"));
    card.classList.toggle("alerted", open.length > 0);
    card.ariaPressed = zone.name === chosen;
  }
}

function measurement([name, value]) {
  const isFraction = typeof value === "number" && !Number.isInteger(value);
  if (typeof value === "boolean") return `${spaced(name)}: ${value ? "yes" : "no"}`;
  const shown = isFraction ? Number(value.toPrecision(4)) : [value ?? "unknown"].flat().join(", ");
  return `${spaced(name)}: ${shown === "" ? "none" : shown}`;
}

function sensorItem(sensor) {
  const uncounted = sensor.density ? `${sensor.density} density` : sensor.present && "someone is there";
  const says = (sensor.count === null && uncounted) || people(sensor);
  const details = joined(
    sensor.zone, sensor.method, sensor.activity, sensor.fault, ...sensor.flags.map(spaced),
    sensor.packets_per_s && `${sensor.packets_per_s} packets/s`,
    "entered" in sensor && `${sensor.entered} in, ${sensor.exited} out`,
    ...Object.entries(sensor).filter(([name]) => !SENSOR_FIELDS.has(name)).map(measurement),
  );
  return item(`${sensor.name}: ${sensor.up ? says : "silent"}`, !sensor.up, details, sensor.teaching?.advice ?? "");
}

function alertItem(alert) {
  const times = joined(spaced(alert.kind), when(alert.opened_at), alert.open ? "open" : `closed ${when(alert.closed_at)}`);
  return item(`${alert.zone}: ${alert.message}`, alert.open, times);
}

function show() {
  if (!status.zones.some((zone) => zone.name === chosen)) chosen = status.zones[0].name;
  showZones(status.zones);
  Object.assign(byId("faults"), { textContent: status.faults.join(" "), hidden: !status.faults.length });
  byId("alerts").replaceChildren(...(status.alerts.length ? status.alerts.map(alertItem) : [item("None so far.")]));
  byId("sensors").replaceChildren(...status.sensors.map(sensorItem));
  keep(views, status.sensors.filter((sensor) => sensor.view).map((sensor) => sensor.name), byId("views"), cameraView);
  if (Date.now() - chartedMs > 3000) showHistory();
}

async function showHistory() {
  const name = chosen, spanS = Number(byId("span").value), endS = status.now_s;
  const stepS = spanS > 1000 ? STEPS_S.find((step) => spanS / step <= MOST_POINTS) : 0;
  const path = route("zones", name, `history?since=${Math.floor(endS - spanS)}`);
  chartedMs = Date.now();
  const rows = await ask(`${path}&step_s=${stepS}`).then((response) => response.json(), () => null);
  if (!rows || name !== chosen || spanS !== Number(byId("span").value)) return;
  const { capacity } = status.zones.find((zone) => zone.name === name);
  // Readings come evenly, so a step far longer than the usual one is a time when none were made.
  const stepsS = rows.slice(1).map((row, index) => row.time_s - rows[index].time_s).sort((a, b) => a - b);
  const gapS = 1.5 * stepS || Math.min(6 + 2 * stepsS[stepsS.length >> 1], READING_GAP_S);
  drawChart(byId("chart"), rows, { endS, spanS, gapS, capacity });
  byId("history-title").textContent = `History: ${name}`;
  byId("export").href = `${path}&format=csv`;
}

function countPhoto(file) {
  if (!file) return;
  showCount(byId("counted"), "api/v1/count", file);
  byId("counted").scrollIntoView({ block: "center" });
}

byId("span").onchange = window.onresize = () => status && showHistory();
byId("photo").onchange = (event) => countPhoto(event.target.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  countPhoto(event.dataTransfer.files[0]);
};

while (true) {
  try {
    status = await (await ask(`api/v1/status?after=${status?.version ?? -1}`)).json();
    byId("lost").hidden = true;
  } catch {
    byId("lost").hidden = false;
    for (const each of [...(status?.zones ?? []), ...(status?.sensors ?? [])]) each.count = each.occupied = each.present = null;
    await pause(1000);
  }
  if (status) show();
}
