import { route, send } from "../api.js";
import { bar, button, h, labelled, link, note, outcome, pageAddress, patch } from "../dom.js";
import { choice, number, text, tick, ticks } from "./fields.js";

const zoneChoices = (setup) => Object.keys(setup.zones).map((name) => [name, name]);
const go = (...parts) => void location.assign(pageAddress("setup", ...parts));

/**
 * Shows the form of one table of the site file, and returns its fields by key.
 *
 * Only what the user changed is sent, so whatever else the file says stays as it was typed.
 */
function tableForm(root, { part, name, table = {}, main, more, extra = {}, afterSave = () => go() }) {
  const nameInput = h("input", {
    value: name,
    required: true,
    maxlength: 100,
    readonly: Boolean(name) && part !== "zones",
  });
  const [first, rest] = [main, more].map((makers) => makers.filter(Boolean).map((make) => make(table)));
  const fields = [...first, ...rest];
  const before = fields.map((field) => JSON.stringify(name ? field.value() : null));
  const said = outcome();

  function onsubmit(event) {
    event.preventDefault();
    const changed = fields.filter((field, index) => JSON.stringify(field.value()) !== before[index]);
    const keys = Object.fromEntries(changed.map((field) => [field.key, field.value()]));
    const typedName = nameInput.value.trim();
    const asked = { keys, is_new: !name, rename_to: typedName, ...extra };
    const save = () => send("PATCH", route("setup", part, name ?? typedName), asked);
    said.during("Saving…", save, (setup) => afterSave(setup, typedName));
  }

  function remove() {
    if (confirm(`Remove ${name}?`))
      said.during(
        "",
        () => send("DELETE", route("setup", part, name)),
        () => go(),
      );
  }

  const nodes = (list) => list.map((field) => field.node);
  root.append(
    h(
      "form",
      { class: "card form", onsubmit },
      labelled("Name", nameInput),
      nodes(first),
      h("details", {}, h("summary", {}, "More settings"), h("div", { class: "stack" }, nodes(rest))),
      said,
      bar(
        h("button", { type: "submit", class: "primary" }, "Save"),
        link("Cancel", "setup"),
        name && button("Remove", remove),
      ),
    ),
  );
  // A browser cannot point at a wrong value while its field is folded away.
  root.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return Object.fromEntries(fields.map((field) => [field.key, field]));
}

export function zoneForm({ root }, setup, name) {
  const kinds = [
    ["", "A room"],
    ["queue", "A queue"],
    ["walkway", "A walkway"],
    ["stairs", "Stairs"],
  ];
  tableForm(root, {
    part: "zones",
    name,
    table: setup.zones[name],
    main: [
      number("capacity", "Capacity", "More people than this raise an alert."),
      number("area_m2", "Area in m²", "This gives people per m², and a grade of crowding."),
    ],
    more: [
      choice("kind", "Kind of place", kinds, "It sets the grades of crowding. A queue also gets an expected wait."),
      text("open_hours", "Open hours", "Reports count these alone. For example: Mon-Fri 08:00-18:00, Sat 10:00-14:00"),
      text("reset_at", "Empty each day at", "The doors' count becomes 0 then. For example: 03:00"),
      number("longest_wait_s", "Longest wait in seconds", "A longer expected wait raises an alert."),
      number("most_people_per_m2", "Most people per m²", "More raise an alert."),
      number("surge_people", "Surge", "This many more within a minute raise an alert."),
      tick("teach", "Let this zone's cameras teach its radios"),
    ],
  });
}

function sourceTest(source) {
  const [said, found] = [outcome(), h("div")];
  const show = ({ kind, picture, size, packets_per_s: rates }) => {
    if (kind === "camera") {
      patch(found, h("img", { src: picture, alt: "What the source shows" }));
      return `It works. The picture is ${size[0]} × ${size[1]} pixels.`;
    }
    const senders = Object.entries(rates).map(([sender, rate]) => `${rate} packets/s from ${sender}`);
    return `It works: ${senders.join(", ")}.`;
  };
  const test = () => {
    patch(found);
    const tried = () => send("POST", route("setup", "test"), { source: source.value() });
    if (source.value()) said.during("Trying it…", tried, show);
    else said.say("Type a source first.", true);
  };
  source.node.after(h("div", { class: "stack" }, bar(button("Test the source", test), said), found));
}

export function sensorForm({ root, query }, setup, name) {
  const [running, shared] = [setup.running[name], query.get("camera")];
  const examples = "rtsp://user:password@camera.local/stream, serial:///dev/ttyUSB0, udp://0.0.0.0:5005, or a file.";
  const help = running ? `It is now ${running.source}. Leave this empty to keep it.` : `For example ${examples}`;
  const methods = [
    ["", "Automatic"],
    ["heads", "Camera: count heads"],
    ["people", "Camera: count whole people"],
    ["novelty", "Camera: track people, with alarms"],
    ["wifi", "Radio: count people"],
    ["wifi-presence", "Radio: sense presence"],
    ["wifi-seated", "Radio: count a seated crowd"],
  ];
  if (shared) root.append(note(`It shares the camera of ${shared}, and counts another zone in the same picture.`));
  const { source } = tableForm(root, {
    part: "sensors",
    name,
    table: setup.sensors[name],
    extra: { source_of: shared },
    main: [
      choice("zone", "Zone", zoneChoices(setup)),
      !shared && text("source", "Source", help, { required: !name, spellcheck: "false" }),
    ],
    more: [
      choice("method", "Method", methods, "A camera counts heads, or tracks people once it has a line."),
      text("model", "Model file", "A model that you trained, in place of a method."),
      !running?.is_radio && [
        number("every_s", "Seconds between a camera's counts"),
        number("loiter_s", "Loitering, in seconds", "Someone who is tracked in the zone for longer raises an alert."),
        tick("view", "Show its picture to everyone who can see these pages"),
        tick("alarms", "Raise alarms for running and falls", true),
      ],
      tick("loop", "Play a file again at its end"),
    ].flat(),
    afterSave(latest, saved) {
      const { is_radio: isRadio, is_live_radio: isLive } = latest.running[saved];
      go(...(name || (isRadio && !isLive) ? [] : [isRadio ? "room" : "draw", saved]));
    },
  });
  if (source) sourceTest(source);
}

export function receiverForm({ root }, setup, name) {
  const examples =
    "An Apprise address, such as ntfys://TOPIC, mailtos://user:password@example.org or tgram://TOKEN/CHAT.";
  tableForm(root, {
    part: "notify",
    name,
    table: setup.notify[name],
    main: [text("url", "Address", name ? "Leave this empty to keep it." : examples, { required: !name })],
    more: [
      ticks("zones", "Only these zones", zoneChoices(setup)),
      ticks("kinds", "Only these alerts", Object.entries(setup.kinds)),
      number("repeat_after_s", "Seconds before the same alert is sent again", "", { placeholder: 300 }),
    ],
  });
}
