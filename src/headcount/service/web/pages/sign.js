import { bar, button, h, link, patch } from "../dom.js";
import { age } from "../words.js";
import { sensorsOf } from "./zone-card.js";

/** Returns the sign's look and words. It says that there is room only if the whole range agrees. */
function advice({ count, high, capacity }) {
  if (count === null) return ["unknown", "Count unknown"];
  if (capacity === null) return ["unknown", count === 1 ? "person inside" : "people inside"];
  if (count >= capacity) return ["full", "Full. Please wait"];
  return high < capacity ? ["free", "There is room"] : ["nearly", "Nearly full"];
}

export function signPage({ root }, name) {
  const board = h("div", { class: "board" });
  const fullScreen = button("Full screen", () => board.requestFullscreen?.());
  root.append(board, bar(link("Back to the zone", "zones", name), fullScreen));
  return (status) => {
    const zone = status.zones.find((each) => each.name === name) ?? { count: null, capacity: null };
    const [look, words] = advice(zone);
    board.dataset.look = look;
    patch(
      board,
      h("h1", {}, name ?? "No zone"),
      h("strong", {}, zone.count ?? "–", zone.capacity !== null && h("small", {}, ` of ${zone.capacity}`)),
      h("p", { role: "status" }, words),
      h("small", {}, age(sensorsOf(zone, status), status.now_s)),
    );
  };
}
