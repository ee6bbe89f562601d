// A field has a `key` of the site file, a `node` to show, and a `value`, which is null for the default.

import { h, labelled, select } from "../dom.js";

export function text(key, words, help, attributes) {
  return (table) => {
    const typed = [table[key] ?? ""].flat().join(", ");
    const input = h("input", { value: typed, autocomplete: "off", ...attributes });
    const value = () =>
      input.value.trim() === "" ? null : input.type === "number" ? input.valueAsNumber : input.value.trim();
    return { key, input, value, node: labelled(words, input, help) };
  };
}

export const number = (key, words, help, attributes) =>
  text(key, words, help, { type: "number", min: 0, step: "any", ...attributes });

export function choice(key, words, choices, help) {
  return (table) => {
    const isListed = table[key] === undefined || choices.some(([value]) => value === table[key]);
    const input = select(isListed ? choices : [...choices, [table[key], table[key]]], table[key] ?? "");
    return { key, input, value: () => input.value || null, node: labelled(words, input, help) };
  };
}

const box = (words, checked) => {
  const input = h("input", { type: "checkbox", checked });
  return { input, node: h("label", { class: "tick" }, input, words) };
};

export function tick(key, words, usual = false) {
  return (table) => {
    const { input, node } = box(words, table[key] ?? usual);
    return { key, node, value: () => (input.checked === usual ? null : input.checked) };
  };
}

export function ticks(key, words, choices) {
  return (table) => {
    const boxes = choices.map(([value, title]) => ({ value, ...box(title, table[key]?.includes(value)) }));
    const chosen = () => boxes.filter(({ input }) => input.checked).map(({ value }) => value);
    const nodes = boxes.map(({ node }) => node);
    return {
      key,
      value: () => (chosen().length ? chosen() : null),
      node: h("fieldset", {}, h("legend", {}, words), nodes),
    };
  };
}
