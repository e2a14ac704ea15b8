// Evaluates to a function that starts a stored function, and gives a function to read how it ended.
(source, inputJson, log) => {
  const { stringify } = JSON;
  const show = (value) => {
    try {
      return typeof value === "object" && !(value instanceof Error) ? stringify(value) : String(value);
    } catch {
      return String(value);
    }
  };
  const write = (...values) => void log(values.map(show).join(" ").toWellFormed() + "\n");
  globalThis.console = { log: write, info: write, warn: write, error: write, debug: write };

  let ending = '{"error": "The function awaits a promise that nothing will settle."}';
  const fail = (error) => {
    // QuickJS throws null when there is no memory left to make an error from.
    if (error === null || error?.message === "out of memory") return void (ending = '{"limit": "memory"}');
    // JSON.parse adds a frame for the place in its text. From `harness` on, the frames are this file's.
    const frames = String(error?.stack).replace(/^.*\n\s*at parse \(native\)/, "").split("at harness")[0];
    const line = /<input>:(\d+)/.exec(frames)?.[1];
    const last = source.split("\n").length;
    const text = error instanceof Error ? String(error) : `Uncaught ${show(error)}`;
    ending = stringify({ error: (line ? `${text} (line ${Math.min(line, last)})` : text).toWellFormed() });
  };
  const harness = async () => {
    // The body starts on the first line, so QuickJS's line numbers are the author's.
    const result = await (0, eval)(`(async function (input) {{${source}\n}})`)(JSON.parse(inputJson));
    ending = `{"result": ${stringify(result) ?? null}}`;
  };
  harness().catch(fail);
  return () => ending;
};
