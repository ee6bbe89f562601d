// This module follows the site's status, and shows the page that the address names.
//
// A page is a function of { root, signal, status, query } and the rest of its path. It fills `root`,
// stops its work when `signal` aborts, and may return a function that is given each new status.

import { read, repeat } from "./api.js";
import { h } from "./dom.js";
import { alertsPage } from "./pages/alerts.js";
import { overviewPage } from "./pages/overview.js";
import { photoPage } from "./pages/photo.js";
import { reportsPage } from "./pages/reports.js";
import { sensorsPage } from "./pages/sensors.js";
import { signPage } from "./pages/sign.js";
import { zonePage } from "./pages/zone.js";
import { setupPage } from "./setup/index.js";
import { useTimeZone } from "./time.js";

const STATUS_EVERY_MS = 1000;
const STATUS_TIMEOUT_MS = 6000;
const PAGES = new Map([
  ["", overviewPage],
  ["zones", zonePage],
  ["sign", signPage],
  ["alerts", alertsPage],
  ["sensors", sensorsPage],
  ["reports", reportsPage],
  ["photo", photoPage],
  ["setup", setupPage],
]);

const byId = (id) => document.getElementById(id);
let status = null;
let page = null;

function addressed() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    return [path.split("/").map(decodeURIComponent), new URLSearchParams(query)];
  } catch {
    return [[""], new URLSearchParams()];
  }
}

function openPage() {
  const [[name, ...rest], query] = addressed();
  const isFirst = page === null;
  page?.leaving.abort();
  const root = h("div", { id: "page", class: "stack" });
  byId("page").replaceWith(root);
  document.body.className = name === "sign" ? "sign" : "";
  page = { leaving: new AbortController() };
  page.update = (PAGES.get(name) ?? overviewPage)({ root, signal: page.leaving.signal, status, query }, ...rest);
  page.update?.(status);
  for (const each of document.querySelectorAll("nav a")) each.ariaCurrent = each.hash === `#/${name}` ? "page" : null;
  const heading = root.querySelector("h1");
  document.title = `${heading.textContent} · Headcount`;
  heading.tabIndex = -1;
  if (!isFirst) heading.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Returns the last status with nothing in it that could pass for the present. */
function unknownNow({ zones, sensors, ...rest }) {
  const unknown = { count: null, low: null, high: null, flags: [] };
  return {
    ...rest,
    is_lost: true,
    zones: zones.map(({ name, capacity }) => ({ name, capacity, ...unknown })),
    sensors: sensors.map(({ name, zone, method }) => ({ name, zone, method, ...unknown })),
  };
}

async function followStatus() {
  const latest = await read("api/v1/status", STATUS_TIMEOUT_MS).catch(() => null);
  byId("lost").hidden = latest !== null;
  status = latest ?? (status && unknownNow(status));
  if (!status) return;
  useTimeZone(status.timezone);
  const faults = status.faults.join(" ");
  if (byId("faults").textContent !== faults) byId("faults").textContent = faults;
  byId("faults").hidden = !faults;
  byId("sign-out").hidden = !status.needs_token;
  if (page) page.update?.(status);
  else openPage();
}

addEventListener("hashchange", () => status && openPage());
addEventListener("visibilitychange", () => document.hidden || followStatus());
repeat(STATUS_EVERY_MS, null, followStatus);
