import { h, note } from "../dom.js";
import { age, flag, grade, joined, statistic } from "../words.js";

export const sensorsOf = (zone, status) => status.sensors.filter((each) => each.zone === zone.name);
export const openAlertsOf = (zone, status) => status.alerts.filter((each) => each.open && each.zone === zone.name);

function headline(zone, sensors) {
  if (zone.count !== null) return zone.count;
  if (zone.occupied) return "occupied";
  if (sensors.length === 0) return "no sensor";
  return sensors.some((each) => each.starting) ? "starting" : "unknown";
}

/** Returns a zone as it is now, under a heading. */
export function zoneCard(zone, status, heading) {
  const [sensors, open] = [sensorsOf(zone, status), openAlertsOf(zone, status)];
  const isKnown = zone.count !== null;
  const figures = status.statistics.filter(({ key }) => typeof zone[key] === "number");
  const peak = zone.peak_people_per_m2;
  return h(
    "article",
    { class: `card zone${open.length ? " alerted" : ""}` },
    heading,
    h("strong", { class: "count" }, headline(zone, sensors)),
    h(
      "p",
      {},
      joined(isKnown && `90% range ${zone.low} to ${zone.high}`, zone.capacity !== null && `capacity ${zone.capacity}`),
    ),
    h("p", { class: "bad" }, joined(...open.map((alert) => status.alert_kinds[alert.kind]))),
    note(joined(isKnown && age(sensors, status.now_s), peak && `densest spot ${peak.toFixed(2)} per m²`)),
    h("div", {}, isKnown && zone.grade && grade(zone), !sensors.some((each) => each.starting) && zone.flags.map(flag)),
    figures.map((each) => note(`${each.title}: ${statistic(each, zone[each.key])}`)),
  );
}
