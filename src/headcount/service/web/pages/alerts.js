import { ask, route, send, withQuery } from "../api.js";
import { bar, button, card, h, link, note, outcome, patch } from "../dom.js";
import { when } from "../time.js";
import { joined } from "../words.js";

const PAGE_ROWS = 25;

export const byUrgency = (a, b) => Boolean(a.acknowledged_at) - Boolean(b.acknowledged_at) || b.id - a.id;

/** Returns a list of alerts. `said` tells how an acknowledgement went, and `onChange` follows one. */
export function alertList(alerts, status, said, onChange) {
  const acknowledge = ({ id }) => said.during("", () => send("POST", route("alerts", id, "acknowledge")), onChange);
  const item = (alert) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h("strong", { class: alert.open ? "bad" : "" }, status.alert_kinds[alert.kind] ?? alert.kind),
        " in ",
        link(alert.zone, "zones", alert.zone),
        h("p", {}, alert.peak === null ? alert.message : `At its peak: ${alert.message}`),
        note(
          joined(
            when(alert.opened_at),
            alert.open ? "still open" : `ended ${when(alert.closed_at)}`,
            alert.acknowledged_at && `acknowledged ${when(alert.acknowledged_at)}`,
          ),
        ),
      ),
      status.may_change && !alert.acknowledged_at && button("Acknowledge", () => acknowledge(alert)),
    );
  return h("ul", { class: "rows" }, alerts.map(item));
}

export function alertsPage({ root, status: first, query }) {
  const [open, past, said, loading] = [h("div"), h("div", { class: "stack" }), outcome(), outcome()];
  const caution = note("An alert is a prompt for a person to look. Headcount is not a certified safety system.");
  root.append(h("h1", {}, "Alerts"), said, card("Open", open), card("Ended", loading, past), caution);
  let [status, openIds] = [first, null];

  async function fetchPage() {
    const response = await ask(withQuery(route("alerts"), { limit: PAGE_ROWS, ...Object.fromEntries(query) }));
    return [await response.json(), response.headers.has("Link")];
  }

  function showPage([alerts, hasMore]) {
    const ended = alerts.filter((alert) => !alert.open);
    const older = hasMore && h("a", { href: withQuery("#/alerts", { before: alerts.at(-1).id }) }, "Older");
    const list = ended.length ? alertList(ended, status, said, loadPage) : note("None.");
    patch(past, list, bar(query.has("before") && link("Newest", "alerts"), older));
  }

  const loadPage = () => void loading.during("", fetchPage, showPage);

  return (latest) => {
    status = latest;
    const alerts = status.alerts.filter((alert) => alert.open).sort(byUrgency);
    patch(open, alerts.length ? alertList(alerts, status, said) : note("None."));
    const ids = alerts.map((alert) => alert.id).join();
    if (ids !== openIds) loadPage();
    openIds = ids;
  };
}
