// Times are shown in the site's own time zone, wherever the browser is.

let formats;

export function useTimeZone(timeZone) {
  if (formats?.timeZone === timeZone) return;
  const format = (locale, dateStyle) => new Intl.DateTimeFormat(locale, { timeZone, dateStyle, timeStyle: "medium" });
  // Swedish dates happen to be those of ISO 8601.
  formats = { timeZone, sortable: format("sv-SE", "short"), readable: format([], "medium") };
}

export const when = (isoTime) => formats.readable.format(new Date(isoTime));

/** Returns Unix seconds as the site's wall clock: "2026-12-30 14:05:00". */
export const wallTime = (unixS) => formats.sortable.format(1000 * unixS);

export function unixSeconds(wall) {
  const asUtcS = (text) => {
    const [date, time = "00:00"] = text.split(/[ T]/);
    return Date.parse(`${date}T${time}Z`) / 1000;
  };
  const offsetS = (unixS) => asUtcS(wallTime(unixS)) - Math.floor(unixS);
  return asUtcS(wall) - offsetS(asUtcS(wall) - offsetS(asUtcS(wall)));
}

export const dateAt = (unixS) => wallTime(unixS).slice(0, 10);

export function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
