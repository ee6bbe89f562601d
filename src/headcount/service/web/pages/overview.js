import { card, h, link, outcome, patch } from "../dom.js";
import { alertList, byUrgency } from "./alerts.js";
import { openAlertsOf, zoneCard } from "./zone-card.js";

// More open alerts than this would push the zones off a phone's screen.
const MOST_ALERTS = 5;

export function overviewPage({ root }) {
  const [trouble, zones, said] = [h("div"), h("div", { class: "zones" }), outcome()];
  root.append(h("h1", {}, "Overview"), trouble, said, zones);
  return (status) => {
    const open = status.alerts.filter((alert) => alert.open).sort(byUrgency);
    const more = open.length > MOST_ALERTS && link(`All ${open.length} open alerts`, "alerts");
    patch(trouble, open.length > 0 && card("Needs a look", alertList(open.slice(0, MOST_ALERTS), status, said), more));
    const isCalm = (zone) => openAlertsOf(zone, status).length === 0;
    const ordered = [...status.zones].sort((a, b) => isCalm(a) - isCalm(b));
    const cards = ordered.map((zone) => zoneCard(zone, status, h("h2", {}, link(zone.name, "zones", zone.name))));
    patch(zones, cards.length ? cards : card("Nothing is counted yet", link("Set up your first zone", "setup")));
  };
}
