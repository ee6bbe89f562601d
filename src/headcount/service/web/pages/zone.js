import { route, send } from "../api.js";
import { bar, card, h, labelled, link, note, outcome, patch } from "../dom.js";
import { alertList } from "./alerts.js";
import { historyCards } from "./history.js";
import { sensorList } from "./sensors.js";
import { useCards } from "./use.js";
import { openAlertsOf, sensorsOf, zoneCard } from "./zone-card.js";

function resetForm(name) {
  const [inside, said] = [h("input", { type: "number", min: 0, value: 0, required: true }), outcome()];
  const onsubmit = (event) => {
    event.preventDefault();
    const reset = () => send("POST", route("zones", name, "reset"), { count: inside.valueAsNumber });
    said.during("", reset, () => "The count is set.");
  };
  const field = labelled("People inside now", inside, "Errors at doors add up. Set the count when you know it.");
  return h("form", { class: "card", onsubmit }, field, bar(h("button", { type: "submit" }, "Set the count"), said));
}

export function zonePage(page, name) {
  const { root, status } = page;
  const zone = status.zones.find((each) => each.name === name);
  root.append(bar(h("h1", {}, name ?? "Zone"), zone && link("Entrance sign", "sign", name)));
  if (!zone) return void root.append(note("The site has no zone of this name."));
  const hasDoors = sensorsOf(zone, status).some((sensor) => "entered" in sensor);
  const [now, sensors, said, use] = [h("div", { class: "columns" }), h("div"), outcome(), useCards(page, zone)];
  const history = historyCards(page, zone, { hasDoors, onSpan: use.load });
  const reset = hasDoors && status.may_change && resetForm(name);
  root.append(h("div", { class: "stack" }, now, said, history, use.cards, card("Sensors", sensors), reset));
  return (latest) => {
    const current = latest.zones.find((each) => each.name === name);
    const open = openAlertsOf(zone, latest);
    patch(
      now,
      current ? zoneCard(current, latest, h("h2", {}, "Now")) : note("This zone was removed."),
      open.length > 0 && card("Open alerts", alertList(open, latest, said)),
    );
    patch(sensors, sensorList(sensorsOf(zone, latest), latest));
  };
}
