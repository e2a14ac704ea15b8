// Holds the event streams of all the console's tabs, each stream once.
// A browser keeps six connections to a server, and on AWS an abandoned stream holds its instance for up to a minute.
import { client } from "./http.js";

const MOST_OPEN = 4;
const UNWATCHED_MS = 15 * 60_000;

/** By their target and headers. */
const streams = new Map();

class Stream {
  readers = new Set();
  /** What a late reader is told first. Only a run's events are kept. */
  past = [];
  resume = {};
  watchedAt = Date.now();

  constructor(key, { target, headers }) {
    Object.assign(this, { key, target, headers });
  }

  tell(message) {
    for (const { port, id } of this.readers) port.postMessage({ id, ...message });
  }

  join(reader) {
    this.readers.add(reader);
    for (const message of [...this.past, this.state ?? {}]) reader.port.postMessage({ id: reader.id, ...message });
  }

  async open() {
    const { signal } = (this.connection = new AbortController());
    const onState = (state) => this.tell((this.state = { state }));
    const end = { ended: true };
    try {
      const events = client(() => this.headers).follow(this.target, { signal, onState, headers: this.resume });
      for await (const event of events) {
        if ("seq" in event) this.past.push({ event });
        this.tell({ event });
      }
    } catch ({ status, code, message }) {
      end.refusal = { status, code, error: message };
    }
    if (signal.aborted) return;
    this.tell(end);
    this.readers.clear();
    arrange();
  }

  close() {
    this.connection?.abort();
    this.connection = this.state = undefined;
  }
}

/** Opens the streams that were watched last. The others rest until a tab of theirs is shown, and then resume. */
function arrange() {
  const now = Date.now();
  for (const stream of streams.values()) {
    if (!stream.readers.size) stream.close(), streams.delete(stream.key);
    if ([...stream.readers].some(({ tab }) => tab.visible)) stream.watchedAt = now;
  }
  [...streams.values()].sort((one, other) => other.watchedAt - one.watchedAt).forEach((stream, rank) => {
    if (rank >= MOST_OPEN || now - stream.watchedAt > UNWATCHED_MS) stream.close();
    else if (!stream.connection) stream.open();
  });
}

function serve(port) {
  const [tab, following] = [{}, new Map()];
  port.onmessage = ({ data: { id, request, visible } }) => {
    tab.visible = visible;
    if (request) {
      const [key, reader] = [JSON.stringify(request), { port, id, tab }];
      const stream = streams.get(key) ?? streams.set(key, new Stream(key, request)).get(key);
      stream.join(reader);
      following.set(id, () => stream.readers.delete(reader));
    } else {
      following.get(id)?.();
      following.delete(id);
    }
    arrange();
  };
}

setInterval(arrange, 60_000);
if ("onconnect" in self) self.onconnect = ({ ports: [port] }) => serve(port);
else serve(self);
