// This is a zone's use over whole days: its figures, stays, week by the hour, and heat maps.

import { read, route, withQuery } from "../api.js";
import { chart, colour } from "../charts.js";
import { card, h, note, outcome, patch, table } from "../dom.js";
import { dateAt } from "../time.js";
import { statistic } from "../words.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const HOURS = Array.from({ length: 24 }, (_, hour) => String(hour));

// A shorter span would leave most of the week's table empty, and the server refuses a longer one.
const [SHORTEST_S, LONGEST_S] = [6 * 86_400, 729 * 86_400];

const shade = (share) => `background: color-mix(in srgb, var(--blue) ${Math.round(45 * share)}%, transparent)`;

function figures(use) {
  const known = use.statistics.filter(({ key }) => use.whole[key] !== null);
  const figure = (each) => h("div", {}, h("dt", {}, each.title), h("dd", {}, statistic(each, use.whole[each.key])));
  return h("dl", {}, known.map(figure));
}

function weekTable(use) {
  const isCounted = use.mean_by_hour.flat().some(Boolean) || !use.occupied_share_by_hour.flat().some(Boolean);
  const rows = isCounted ? use.mean_by_hour : use.occupied_share_by_hour.map((row) => row.map((s) => s && 100 * s));
  const most = Math.max(...rows.flat()) || 1;
  const cell = (value) => h("td", { style: shade(value / most) }, value?.toFixed(most < 10 ? 1 : 0) ?? "·");
  const body = rows.map((row, day) => [WEEKDAYS[day], ...row.map(cell)]);
  const meaning = isCounted ? "The mean number of people" : "The time occupied, in %,";
  return [table("By weekday and hour", ["Hour", ...HOURS], body), note(`${meaning} in each hour. A dot is unknown.`)];
}

function heatMap([sensor, rows]) {
  const most = Math.max(...rows.flat()) || 1;
  const cell = (seconds) =>
    h("span", { style: shade((2 * seconds) / most), title: `${(seconds / 3600).toFixed(2)} h` });
  const look = {
    class: "heat",
    style: `--columns: ${rows[0].length}`,
    role: "img",
    "aria-label": `Heat map of ${sensor}`,
  };
  return [
    h("div", look, rows.flat().map(cell)),
    note(`The picture of ${sensor}. Stronger colour means more time spent there.`),
  ];
}

const stayTraces = ({ dates, by_day: byDay }) =>
  [
    ["dwell_median_s", "Median", "blue"],
    ["dwell_p90_s", "90th percentile", "red"],
    ["dwell_mean_s", "Mean", "soft"],
  ]
    .filter(([key]) => byDay[key].some(Boolean))
    .map(([key, name, tint]) => ({
      name,
      x: dates,
      y: byDay[key].map((seconds) => seconds && seconds / 60),
      mode: "lines+markers",
      line: { color: colour(tint) },
      hovertemplate: "%{y:.1f} min",
    }));

/** Returns the cards, with `load`, which takes the first and last Unix second of a span. */
export function useCards({ signal }, zone) {
  const [said, period, week, maps] = [outcome(), h("div", { class: "stack" }), h("div"), h("div", { class: "stack" })];
  const stays = chart("Stays by the day", signal);
  const rest = [card("Dwell", stays), card("By weekday and hour", week), card("Where people stand", maps)];

  function show(use) {
    const traces = stayTraces(use);
    patch(period, note(`From ${use.dates[0]} to ${use.dates.at(-1)}.`), figures(use));
    patch(week, weekTable(use));
    patch(maps, Object.entries(use.heat_maps).map(heatMap));
    [rest[0].hidden, rest[1].hidden, rest[2].hidden] = [traces.length === 0, false, !maps.hasChildNodes()];
    const layout = { showlegend: true, yaxis: { title: { text: "minutes" } } };
    if (traces.length) stays.draw(traces, layout).catch((error) => said.say(error.message, true));
  }

  function load(sinceS, untilS) {
    const firstS = Math.max(Math.min(sinceS, untilS - SHORTEST_S), untilS - LONGEST_S);
    const path = withQuery(route("zones", zone.name, "use"), { since: dateAt(firstS), until: dateAt(untilS) });
    for (const each of rest) each.hidden = true;
    patch(period);
    said.during("Loading…", () => read(path), show);
  }

  return { cards: [card("Use", said, period), ...rest], load };
}
