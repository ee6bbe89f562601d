// This is a zone's count and footfall over any span of time.

import { read, repeat, route, withQuery } from "../api.js";
import { chart, colour } from "../charts.js";
import { bar, card, h, labelled, note, outcome, select } from "../dom.js";
import { duration, unixSeconds, wallTime } from "../time.js";

const [HOUR_S, DAY_S] = [3600, 86_400];
const SPANS = [
  [600, "Last 10 minutes"],
  [HOUR_S, "Last hour"],
  [6 * HOUR_S, "Last 6 hours"],
  [DAY_S, "Last day"],
  [7 * DAY_S, "Last week"],
  [30 * DAY_S, "Last month"],
  [365 * DAY_S, "Last year"],
  [0, "Other times"],
];
const STEPS_S = [60, 300, HOUR_S, DAY_S];
const [MOST_POINTS, MOST_BARS] = [750, 200];

// Spans up to this long are drawn from single readings, of which none holds longer than the second.
const [LONGEST_OF_READINGS_S, LONGEST_HOLD_S] = [900, 70];
const REFRESH_MS = 20_000;

const stepFor = (spanS, most) => STEPS_S.find((stepS) => spanS / stepS <= most) ?? DAY_S;

/** Returns the stretches of known counts. A silence, or an unknown count, ends one. */
function stretches(rows, stepS) {
  const found = [[]];
  for (const [index, row] of rows.entries()) {
    const gapS = row.time_s - rows[index - 1]?.time_s;
    if (row.count === null || gapS > (1.5 * stepS || LONGEST_HOLD_S)) found.push([]);
    if (row.count !== null) found.at(-1).push(row);
  }
  return found.filter((stretch) => stretch.length);
}

function countTraces(rows, stepS) {
  const known = stretches(rows, stepS);
  const points = known.flatMap((stretch) => [...stretch, { time_s: stretch.at(-1).time_s }]);
  const line = (key, name, look) => ({
    name,
    x: points.map((row) => wallTime(row.time_s)),
    y: points.map((row) => row[key] ?? null),
    mode: "lines+markers",
    marker: { size: 3 },
    line: { width: 1.5, ...look },
  });
  if (stepS) return [line("most", "Peak", { color: colour("blue") }), line("count", "Mean", { color: colour("soft") })];
  const outline = known.flatMap((stretch) => [
    ...stretch.map((row) => [row.time_s, row.high]),
    ...stretch.map((row) => [row.time_s, row.low]).reverse(),
    [stretch[0].time_s, null],
  ]);
  const band = { x: outline.map(([timeS]) => wallTime(timeS)), y: outline.map(([, y]) => y), mode: "none" };
  const text = points.map((row) => `${row.low} to ${row.high}`);
  return [
    { ...band, name: "90% range", fill: "toself", fillcolor: `${colour("blue")}33`, hoverinfo: "skip" },
    { ...line("count", "People", { color: colour("blue") }), text, hovertemplate: "%{y} (%{text})" },
  ];
}

function capacityLine(capacity) {
  const line = { color: colour("red"), dash: "dash", width: 1 };
  return {
    type: "line",
    xref: "paper",
    x0: 0,
    x1: 1,
    y0: capacity,
    y1: capacity,
    line,
    name: "Capacity",
    showlegend: true,
  };
}

const footfallTraces = (rows) =>
  [
    ["entered", "In", "blue"],
    ["exited", "Out", "amber"],
  ].map(([key, name, shade]) => ({
    type: "bar",
    name,
    x: rows.map((row) => wallTime(row.time_s)),
    y: rows.map((row) => row[key]),
    marker: { color: colour(shade) },
  }));

/** Returns the cards. `onSpan` is given the first and last Unix second whenever the reader chooses others. */
export function historyCards({ signal, query, status }, zone, { hasDoors, onSpan }) {
  const clockOffsetS = status.now_s - Date.now() / 1000;
  let fixed = query.has("since") && [Number(query.get("since")), Number(query.get("until"))];
  const chosenS = fixed ? 0 : Number(query.get("last") ?? DAY_S);
  const spans = select(SPANS, chosenS, { onchange: () => choose(Number(spans.value) ? null : shown) });
  const ends = [0, 1].map(() => h("input", { type: "datetime-local", onchange: typed }));
  const zoomed = (...walls) => choose(walls.map(unixSeconds));
  const [counts, doors] = [chart("People over time", signal, zoomed), chart("Entries and exits", signal, zoomed)];
  const [said, meaning, doorMeaning] = [outcome(), note(), note()];
  const [countsCsv, doorsCsv] = [h("a", {}, "Download CSV"), h("a", {}, "Download footfall as CSV")];
  let shown;

  function typed() {
    const asked = ends.map((end) => (end.value ? unixSeconds(end.value) : Number.NaN));
    if (asked[0] < asked[1]) choose(asked);
    else said.say("Choose a start that is before the end.", true);
  }

  function choose(times) {
    fixed = times?.map(Math.round);
    if (fixed) spans.value = 0;
    const kept = fixed ? { since: fixed[0], until: fixed[1] } : { last: spans.value };
    history.replaceState(null, "", withQuery(location.hash.split("?")[0], kept));
    load("Loading…");
    onSpan(...shown);
  }

  async function fetched({ since, until }, stepS, barS) {
    const [rows, crossings] = await Promise.all([
      read(withQuery(route("zones", zone.name, "history"), { since: since - stepS, until, step_s: stepS })),
      hasDoors && read(withQuery(route("zones", zone.name, "footfall"), { since, until, step_s: barS })),
    ]);
    if (since !== shown[0] || until !== shown[1]) return;
    const xaxis = () => ({ range: shown.map(wallTime) });
    const shapes = zone.capacity === null ? [] : [capacityLine(zone.capacity)];
    await counts.draw(countTraces(rows, stepS), { xaxis: xaxis(), yaxis: { title: { text: "people" } }, shapes });
    if (hasDoors) await doors.draw(footfallTraces(crossings), { xaxis: xaxis(), yaxis: { title: { text: "people" } } });
  }

  function load(words) {
    const nowS = Math.ceil(Date.now() / 1000 + clockOffsetS);
    shown = fixed || [nowS - Number(spans.value), nowS];
    const [times, spanS] = [{ since: shown[0], until: shown[1] }, shown[1] - shown[0]];
    const [stepS, barS] = [spanS > LONGEST_OF_READINGS_S ? stepFor(spanS, MOST_POINTS) : 0, stepFor(spanS, MOST_BARS)];
    for (const [index, end] of ends.entries()) {
      if (end !== document.activeElement) end.value = wallTime(shown[index]).slice(0, 16);
    }
    const drawn = stepS ? `The peak and the mean of each ${duration(stepS)}` : "Each reading, with its 90% range";
    meaning.textContent = `${drawn}, in the time of ${status.timezone}. A gap is unknown, not zero. Drag to zoom.`;
    doorMeaning.textContent = `Entries and exits in each ${duration(barS)}.`;
    countsCsv.href = withQuery(route("zones", zone.name, "history"), { ...times, format: "csv", local: true });
    doorsCsv.href = withQuery(route("zones", zone.name, "footfall"), { ...times, step_s: barS, format: "csv" });
    return said.during(words, () =>
      fetched(times, stepS, barS).catch((error) => {
        counts.hidden = doors.hidden = true;
        throw new Error(`The history cannot be shown. ${error.message}`);
      }),
    );
  }

  repeat(REFRESH_MS, signal, () => (fixed && shown && !counts.hidden ? null : load(shown ? "" : "Loading…")));
  onSpan(...shown);
  const controls = bar(labelled("Span", spans), labelled("From", ends[0]), labelled("To", ends[1]));
  return [
    card("History", controls, said, counts, meaning, countsCsv),
    hasDoors && card("Footfall", doors, doorMeaning, doorsCsv),
  ];
}
