import { route, send } from "../api.js";
import { card, h, labelled, outcome, patch } from "../dom.js";
import { flag, withRange } from "../words.js";

/** Returns a figure that shows the count of the picture that it was last asked for. */
export function countedPicture() {
  const [said, result] = [outcome(), h("div", { class: "stack" })];
  const figure = h("div", { class: "stack" }, said, result);
  figure.count = (path, file) => {
    patch(result);
    const show = (found) => {
      patch(result, found.flags.map(flag), h("img", { src: found.picture, alt: "The picture, with each head marked" }));
      return `${file ? `${file.name}: ` : ""}${withRange(found)}`;
    };
    said.during("Counting…", () => send("POST", path, file), show);
  };
  return figure;
}

export function photoPage({ root, signal }) {
  const counted = countedPicture();
  const count = (file) => file && counted.count(route("count"), file);
  const chooser = h("input", { type: "file", accept: "image/*", onchange: () => count(chooser.files[0]) });
  const drop = (event) => {
    event.preventDefault();
    count(event.dataTransfer.files[0]);
  };
  addEventListener("dragover", (event) => event.preventDefault(), { signal });
  addEventListener("drop", drop, { signal });
  const field = labelled("Photo", chooser, "Choose one, or drop it on this page. It is not kept.");
  root.append(h("h1", {}, "Count a photo"), card("How many people are in it?", field, counted));
}
