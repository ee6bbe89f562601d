import { read, route, send, withQuery } from "../api.js";
import { bar, button, card, h, link, note, outcome, patch } from "../dom.js";
import { verdict } from "../pages/sensors.js";
import { joined } from "../words.js";
import { drawingPage } from "./drawing.js";
import { receiverForm, sensorForm, zoneForm } from "./forms.js";
import { roomPage } from "./room.js";

// Each has a title for a new one and a title for one that exists. It is also given the set-up, and that name.
const PAGES = new Map([
  ["zone", [zoneForm, "New zone", "Zone"]],
  ["sensor", [sensorForm, "New sensor", "Sensor"]],
  ["receiver", [receiverForm, "Send alerts", "Alerts to"]],
  ["draw", [drawingPage, "Draw", "Draw on"]],
  ["room", [roomPage, "Room", "The room of"]],
]);

function listPage({ root }, setup) {
  const [sensors, said] = [h("div"), outcome()];
  const row = (name, details, ...actions) =>
    h("li", {}, h("div", {}, h("strong", {}, name), note(details)), bar(actions));
  const list = (rows, advice) => (rows.length ? h("ul", { class: "rows" }, rows) : note(advice));
  const test = (receiver) => () => {
    const sent = () => send("POST", withQuery(route("setup", "test-message"), { receiver }));
    said.during("Sending…", sent, () => "The test was sent.");
  };
  const zones = Object.entries(setup.zones).map(([name, { capacity }]) =>
    row(name, capacity !== undefined && `capacity ${capacity}`, link("Change", "setup", "zone", name)),
  );
  const receivers = Object.entries(setup.notify).map(([name, to]) =>
    row(name, to.zones?.join(", "), button("Send a test", test(name)), link("Change", "setup", "receiver", name)),
  );
  if (setup.has_webhook) receivers.push(row("The webhook", "", button("Send a test", test(""))));
  const firstZone = "A zone is a place whose people you want to count, such as a room or a shop. Start with one.";
  root.append(
    card("1. Zones", list(zones, firstZone), link("Add a zone", "setup", "zone")),
    card("2. Sensors", sensors, zones.length > 0 && link("Add a sensor", "setup", "sensor")),
    card(
      "3. Where alerts go",
      list(receivers, "Alerts show on these pages. They can also go by mail, Slack, Telegram, ntfy and more."),
      said,
      link("Add a receiver", "setup", "receiver"),
    ),
    note(`All of this is kept in ${setup.file}, which you can also change in an editor.`),
  );
  return (status) => {
    const rows = Object.entries(setup.sensors).map(([name, { zone }]) => {
      const [running, live] = [setup.running[name], status.sensors.find((each) => each.name === name)];
      return row(
        name,
        joined(zone, running?.source, live && verdict(live, status)),
        running && !running.is_radio && link("Draw", "setup", "draw", name),
        running?.is_live_radio && link("Train the room", "setup", "room", name),
        link("Change", "setup", "sensor", name),
      );
    });
    patch(sensors, list(rows, "A sensor is a camera or a WiFi radio that counts for a zone."));
  };
}

export function setupPage(page, kind, name) {
  const [fill, newTitle, title] = PAGES.get(kind) ?? [listPage, "Set-up"];
  const said = outcome();
  page.root.append(h("h1", {}, name && title ? `${title} ${name}` : newTitle), said);
  if (!page.status.may_change) {
    return void said.say(
      "Sign in with the admin token to change the site. The server takes it from HEADCOUNT_ADMIN_TOKEN.",
    );
  }
  let update;
  const show = (setup) => {
    update = fill(page, setup, name);
    update?.(page.status);
  };
  said.during("", () => read(route("setup")), show);
  return (status) => update?.(status);
}
