import { read, repeat, route, send, withQuery } from "../api.js";
import { bar, button, card, h, labelled, link, note, outcome, patch } from "../dom.js";
import { duration } from "../time.js";
import { people } from "../words.js";

const STATE_EVERY_MS = 1000;
const STEPS = [
  "Record the empty room. The delay lets you leave.",
  "Record one person, then two, and so on up to the most that you expect. They should move as they usually do.",
  "If you can, record each number again at another time. The ranges are then more honest.",
];

function progress({ doing, fault, model, held_out: heldOut }, nowS) {
  if (doing?.job === "train") return "Training…";
  if (doing?.starts_s > nowS) return `Recording starts in ${duration(doing.starts_s - nowS)}.`;
  if (doing) return `Recording, for ${duration(Math.max(doing.ends_s - nowS, 0))} more.`;
  if (!model) return fault ?? "";
  const error =
    typeof heldOut.mae === "number" ? ` On held-out time it was off by ${heldOut.mae.toFixed(2)} people.` : "";
  return `The sensor now uses ${model}.${error}`;
}

export function roomPage({ root, signal, status }, _, sensor) {
  const path = (...rest) => withQuery(route("setup", "room", ...rest), { sensor });
  const [motion, packets, recorded, doing, said] = [
    h("meter"),
    note(),
    h("div"),
    h("p", { role: "status" }),
    outcome(),
  ];
  const input = (value, min, max) => h("input", { type: "number", value, min, max, required: true });
  const take = { people: input(0, 0, 100), seconds: input(60, 10, 600), delay_s: input(10, 0, 600) };
  let nowS = status.now_s;

  function show(state) {
    motion.value = state.motion ?? 0;
    packets.textContent = state.packets_per_s ? `${state.packets_per_s} packets/s` : "No packets are coming.";
    const rows = Object.entries(state.recorded_s).map(([count, s]) =>
      h("li", {}, `${people(Number(count))}: ${duration(s)}`),
    );
    patch(recorded, rows.length ? h("ul", {}, rows) : note("Nothing is recorded yet."));
    patch(doing, progress(state, nowS));
  }

  function onsubmit(event) {
    event.preventDefault();
    const asked = Object.fromEntries(Object.entries(take).map(([key, field]) => [key, field.valueAsNumber]));
    said.during("", () => send("POST", path("record"), asked), show);
  }

  const unheard = (error) => patch(packets, error.message);
  repeat(STATE_EVERY_MS, signal, () => read(path()).then(show, unheard));
  const fields = [
    labelled("People in the room", take.people),
    labelled("Seconds", take.seconds),
    labelled("Delay in seconds", take.delay_s),
  ];
  root.append(
    card("Signal", labelled("Motion", motion, "Walk about, and the bar should rise."), packets),
    card(
      "Train this room",
      note(
        "Untrained, a radio gives only a rough count. Recordings stay in memory, so train before the server restarts.",
      ),
      h(
        "ol",
        {},
        STEPS.map((step) => h("li", {}, step)),
      ),
      h("form", { class: "bar", onsubmit }, fields, h("button", { type: "submit" }, "Record")),
      recorded,
      doing,
      said,
      bar(
        button("Train", () => said.during("", () => send("POST", path("train")), show), { class: "primary" }),
        button("Start again", () => said.during("", () => send("DELETE", path()), show)),
        link("Done", "setup"),
      ),
    ),
  );
  return (latest) => {
    nowS = latest.now_s;
  };
}
