// JSON requests and event streams. EventSource cannot send a header, so streams are read from fetch.
// A worker loads this file too, so it imports nothing.

/** The server's address, with the stage that API Gateway puts before every path. */
export const root = new URL("../..", import.meta.url).href.replace(/\/$/, "");

export class ApiError extends Error {
  constructor(status, { error, code, details }) {
    super(error);
    Object.assign(this, { status, code, details: details ?? [] });
  }
}

/** A tag for paths: path`/v1/agents/${id}` escapes each value. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const whole = (rest + read.value).split("\n\n");
    rest = whole.pop();
    for (const frame of whole) {
      yield Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/s, 2)));
    }
  }
}

export function client(credentials, onRefused = () => {}) {
  async function send(method, target, { body, headers, signal } = {}) {
    const options = { method, signal, headers: { ...credentials(), ...headers }, body: body && JSON.stringify(body) };
    const response = await fetch(root + target, options).catch((error) => {
      throw signal?.aborted ? error : new ApiError(0, { error: "The server cannot be reached. Is it running?" });
    });
    if (response.ok) return response;
    if (response.status === 401) onRefused(options.headers);
    const problem = await response.json().catch(() => ({}));
    throw new ApiError(response.status, { error: `The server answered ${response.status}.`, ...problem });
  }

  const json = (method) => async (target, body, options) => {
    const response = await send(method, target, { ...options, body });
    return response.status === 204 ? null : response.json();
  };

  /**
   * Yields each event until the terminal frame or an abort, and resumes after a lost connection. `onState` hears
   * "connected", "listening" and "lost". The place to resume from is kept in `headers`.
   */
  async function* follow(target, { signal, onState, headers = {} } = {}) {
    while (!signal?.aborted) {
      try {
        const response = await send("GET", target, { headers, signal });
        onState?.("connected");
        for await (const frame of frames(response)) {
          if (frame.event === "terminal") return;
          if (frame[""] === "listening") onState?.("listening");
          if (frame.id) headers["Last-Event-ID"] = frame.id;
          if (frame.data) yield JSON.parse(frame.data);
        }
      } catch (error) {
        if (error.status >= 400 && error.status < 500 && error.status !== 429) throw error;
        if (error.status === 0 || error.status >= 500) onState?.("lost");
      }
      await pause(1);
    }
  }

  const [get, post, put, patch, remove] = ["GET", "POST", "PUT", "PATCH", "DELETE"].map(json);
  return { send, follow, get, post, put, patch, remove };
}
