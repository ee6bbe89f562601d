const USUAL_TIMEOUT_MS = 6000;
const WORK_TIMEOUT_MS = 120_000;

export const route = (...parts) => `api/v1/${parts.map(encodeURIComponent).join("/")}`;
export const withQuery = (path, values) => `${path}?${new URLSearchParams(values)}`;
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

/** Returns the server's response, or throws an error whose message is fit to show. */
export async function ask(path, options = {}, timeoutMs = USUAL_TIMEOUT_MS) {
  const response = await fetch(path, { signal: AbortSignal.timeout(timeoutMs), ...options }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : "The server could not do that.");
}

export const read = async (path, timeoutMs = WORK_TIMEOUT_MS) => (await ask(path, {}, timeoutMs)).json();

export async function send(method, path, content) {
  const body = content instanceof Blob ? content : JSON.stringify(content);
  return (await ask(path, { method, body }, WORK_TIMEOUT_MS)).json();
}

/** Does some work again and again, with a rest between, until `signal` aborts. A hidden tab does none. */
export async function repeat(restMs, signal, work) {
  for (let isFirst = true; !signal?.aborted; isFirst = false) {
    try {
      if (isFirst || !document.hidden) await work();
    } catch (error) {
      // Were the loop to end, old counts would look live.
      reportError(error);
    }
    await pause(restMs);
  }
}
