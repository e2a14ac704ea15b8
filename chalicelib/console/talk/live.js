// A run under way, as its events tell it. The console and the visitor's page share this folder.
import { useEffect, useState } from "../lib/dom.js";

const NOTHING_YET = { deltas: [], progress: [], calls: [], beats: 0 };
// A run that is opened late gives all its events at once, and each drawing parses the whole answer.
const BETWEEN_DRAWS_MS = 30;

function advance(state, event) {
  const { deltas, progress, calls, beats } = state;
  switch (event.type) {
    case "STREAMING_CONTENT":
    case "THINKING":
      return { ...state, deltas: [...deltas, event] };
    case "STEP_RESTARTED":
      return { ...state, deltas: deltas.filter((delta) => delta.seq < event.discardFromSeq) };
    case "PROGRESS":
      return { ...state, progress: [...progress, event.text] };
    case "TOOL_CALL_COMPLETED":
    case "TOOL_CALL_FAILED": {
      const paragraph = { type: "STREAMING_CONTENT", seq: event.seq, delta: "\n\n" };
      const said = deltas.filter((delta) => delta.type !== "THINKING");
      const call = { name: event.name, state: event.state ?? ("error" in event ? "failed" : "done") };
      return { ...state, deltas: said.length ? [...said, paragraph] : [], calls: [...calls, call], beats: beats + 1 };
    }
    default:
      return { ...state, beats: beats + 1 };
  }
}

/**
 * Follows the run at `runPath` from its first event while `active`, and then calls `onEnd`.
 * `beats` grows whenever the run's steps or approvals may have changed. `calls` are those that have ended.
 */
export function useLive(client, runPath, active, onEnd) {
  const [state, setState] = useState(NOTHING_YET);
  const [lost, setLost] = useState(false);
  useEffect(() => {
    if (!active) return;
    const stop = new AbortController();
    let [latest, timer] = [NOTHING_YET];
    function draw() {
      timer = undefined;
      setState(latest);
    }
    async function follow() {
      const options = { signal: stop.signal, onState: (connection) => setLost(connection === "lost") };
      for await (const event of client.follow(`${runPath}/events?after=0`, options)) {
        latest = advance(latest, event);
        timer ??= setTimeout(draw, BETWEEN_DRAWS_MS);
      }
    }
    const end = () => stop.signal.aborted || onEnd();
    follow().then(end, end); // a refusal shows when the caller loads the run again
    return () => stop.abort();
  }, [runPath, active]);
  const joined = (type) => state.deltas.map((event) => (event.type === type ? event.delta : "")).join("");
  return { ...state, lost, text: joined("STREAMING_CONTENT"), thinking: joined("THINKING") };
}
