import { useCallback, useEffect, useRef, useState } from "./dom.js";

/**
 * Loads when `deps` change. Gives { data, error, reload }. The old data stays during a reload, and after one that
 * could not reach the server, which the frame reports.
 */
export function useLoad(load, deps = []) {
  const [state, setState] = useState({});
  const latest = useRef(0);
  const reload = useCallback(async () => {
    const mine = ++latest.current;
    const result = await load().then((data) => ({ data }), (error) => ({ error }));
    const isKept = (old) => result.error?.status === 0 && old.data !== undefined && old.deps === deps;
    if (mine === latest.current) setState((old) => (isKept(old) ? old : { ...result, deps }));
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
