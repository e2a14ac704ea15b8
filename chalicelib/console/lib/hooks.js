import { useCallback, useEffect, useRef, useState } from "./dom.js";

/** Loads when `deps` change. Gives { data, error, reload }, and keeps the old data during a reload. */
export function useLoad(load, deps = []) {
  const [state, setState] = useState({});
  const latest = useRef(0);
  const reload = useCallback(async () => {
    const mine = ++latest.current;
    const result = await load().then((data) => ({ data }), (error) => ({ error }));
    if (mine === latest.current) setState({ ...result, deps });
  }, deps);
  useEffect(() => void reload(), [reload]);
  const current = state.deps?.every((value, index) => value === deps[index]);
  return { data: current ? state.data : undefined, error: current ? state.error : undefined, reload };
}

export function useWindowEvent(name, handler) {
  useEffect(() => {
    addEventListener(name, handler);
    return () => removeEventListener(name, handler);
  }, [name, handler]);
}
