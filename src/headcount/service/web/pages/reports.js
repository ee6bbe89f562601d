import { withQuery } from "../api.js";
import { bar, card, h, labelled, note } from "../dom.js";
import { dateAt } from "../time.js";

const WEEK_BEFORE_S = 6 * 86_400;

export function reportsPage({ root, status, query }) {
  const day = (name, unixS) => h("input", { type: "date", value: query.get(name) ?? dateAt(unixS), onchange: follow });
  const [since, until] = [day("since", status.now_s - WEEK_BEFORE_S), day("until", status.now_s)];
  const [page, table, fault] = [
    h("a", {}, "Open the report"),
    h("a", {}, "Download it as CSV"),
    h("p", { class: "bad" }),
  ];

  function follow() {
    const days = { since: since.value, until: until.value };
    page.hidden = table.hidden = !days.since || days.since > days.until;
    fault.textContent = page.hidden ? "Choose a first day that is not after the last." : "";
    page.href = withQuery("report", days);
    table.href = withQuery("report", { ...days, format: "csv" });
    history.replaceState(null, "", withQuery("#/reports", days));
  }

  follow();
  root.append(
    h("h1", {}, "Reports"),
    card(
      "A page to print or send on",
      note("It compares each zone with the period before, ranks the rooms by use, and lists the alerts."),
      bar(labelled("First day", since), labelled("Last day", until)),
      fault,
      bar(page, table),
    ),
  );
}
