// Users' text only ever goes in as text: nothing here, or anywhere else, sets innerHTML.

const SVG_TAGS = new Set(["svg", "path", "circle", "text"]);

/** Makes an element. A function among `attributes` is a handler, and a false or empty child is left out. */
export function h(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (value !== false && value !== null && value !== undefined) {
      made.setAttribute(name, value === true ? "" : value);
    }
  }
  made.append(...shown(children));
  return made;
}

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Gives `parent` these children, and changes only what differs, so that the keyboard's focus stays. */
export function patch(parent, ...children) {
  const wanted = [...h("div", {}, children).childNodes];
  for (const extra of [...parent.childNodes].slice(wanted.length)) extra.remove();
  for (const [index, next] of wanted.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else {
      copyAttributes(next, old);
      patch(old, ...next.childNodes);
    }
  }
}

function copyAttributes(from, to) {
  // An explanation that the reader opened stays open.
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name) && name !== "open") to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
  to.onclick = from.onclick;
}

export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);
export const note = (...children) => h("p", { class: "note" }, children);
export const bar = (...children) => h("div", { class: "bar" }, children);
export const button = (words, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, words);
export const labelled = (words, control, help) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, words), control), help && note(help));
export const select = (choices, chosen, attributes) =>
  h(
    "select",
    attributes,
    choices.map(([value, words]) => h("option", { value, selected: value === chosen }, words)),
  );

/** Returns the address of a page, from the parts of its path. */
export const pageAddress = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const link = (words, ...parts) => h("a", { href: pageAddress(...parts) }, words);

/** Returns a table that scrolls sideways on a phone. Each row's first cell is its heading. */
export function table(name, headings, rows) {
  const heading = (scope) => (words) => h("th", { scope }, words);
  const cell = (content) => (content?.nodeName === "TD" ? content : h("td", {}, content));
  const body = rows.map(([first, ...rest]) => h("tr", {}, heading("row")(first), rest.map(cell)));
  return h(
    "div",
    { class: "scrolls", tabindex: 0, role: "group", "aria-label": name },
    h("table", {}, h("thead", {}, h("tr", {}, headings.map(heading("col")))), h("tbody", {}, body)),
  );
}

/** Returns a line that tells how some work went. Only the latest work may write to it. */
export function outcome() {
  const line = h("p", { role: "status" });
  let latest = 0;
  line.say = (words, isBad = false) => Object.assign(line, { textContent: words, className: isBad ? "bad" : "" });
  line.during = async (words, work, whenDone = () => "") => {
    const own = ++latest;
    line.say(words);
    try {
      const result = await work();
      if (own === latest) line.say(whenDone(result) ?? "");
    } catch (error) {
      if (own === latest) line.say(error.message, true);
    }
  };
  return line;
}
