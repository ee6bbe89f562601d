import { h } from "./dom.js";
import { duration } from "./time.js";

// A count is shown with its age from this many seconds on.
const FRESH_S = 6;

const FLAGS = {
  no_signal: ["No signal", "A sensor gives no picture or no packets."],
  low_rate: ["Few packets", "The radio gets fewer packets than it needs, so the range is wider."],
  drifted: ["Room has changed", "The signal is unlike that in training. Train the room again."],
  at_limit: ["At its limit", "The model knows no higher count, so there may be more people."],
  uncalibrated: [
    "Uncalibrated",
    "This is a rough count. A radio has not been trained in this room, or the doors did not start from a known number.",
  ],
  disturbed: ["Disturbed", "Someone is walking, which hides those who sit."],
  learning: ["Learning", "The sensor is still learning what is usual here."],
  covered: ["Camera covered", "The picture is blank or frozen."],
  poor_view: ["Poor view", "The picture is dark, or its people are too small to count well."],
  unfamiliar: ["Unfamiliar view", "The picture is unlike those that the model was checked on, so the range is wider."],
  simulated: ["Simulated", "These are made-up signals, and no real room."],
};

const GRADES = {
  A: "people move freely",
  B: "people move with little hindrance",
  C: "people must steer around one another",
  D: "movement is restricted",
  E: "people can only shuffle",
  F: "it is a crush",
};

const explained = (words, meaning) => h("details", {}, h("summary", {}, words), h("p", { class: "note" }, meaning));

export const spaced = (name) => name.replaceAll("_", " ");
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const people = (count) => `${count} ${count === 1 ? "person" : "people"}`;
export const withRange = ({ count, low, high }) =>
  count === null ? "unknown" : `${people(count)} (${low} to ${high})`;
export const flag = (name) => explained(...(FLAGS[name] ?? [spaced(name), "The sensor's method raised this flag."]));

export const grade = ({ grade: letter, people_per_m2: density }) =>
  explained(
    `Grade ${letter}, ${density.toFixed(2)} per m²`,
    `On Fruin's scale of crowding, from A to F, ${letter} means that ${GRADES[letter]}.`,
  );

/** Returns how old a zone's count is, going by its stalest sensor, or nothing while it is fresh. */
export function age(sensors, nowS) {
  const ageS = Math.max(0, ...sensors.filter((each) => each.up).map((each) => nowS - each.time_s));
  return ageS < FRESH_S ? "" : `counted ${duration(ageS)} ago`;
}

export function statistic({ unit }, value) {
  if (value === null) return "unknown";
  if (unit === "people") return Number(value.toFixed(1)).toLocaleString();
  return unit === "s" ? duration(value) : `${Math.round(100 * value)}%`;
}
