// Users' text only ever goes in as text: nothing here sets innerHTML.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
export const route = (kind, name, rest) => `api/v1/${kind}/${encodeURIComponent(name)}/${rest}`;
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

export async function ask(path, options = {}, timeoutMs = 6000) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeoutMs), ...options });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

export function people({ count, low, high }) {
  return count === null ? "unknown" : `${count} ${count === 1 ? "person" : "people"} (${low} to ${high})`;
}

export async function showCount(figure, path, body) {
  const [caption, picture] = figure.children;
  caption.textContent = "Counting…";
  picture.hidden = true;
  try {
    const found = await (await ask(path, { method: "POST", body }, 60000)).json();
    caption.textContent = [people(found), ...found.flags].join(" · ");
    Object.assign(picture, { src: found.picture, hidden: false });
  } catch (error) {
    caption.textContent = error.message;
  }
}
