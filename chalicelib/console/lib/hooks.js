import { useCallback, useEffect, useRef, useState } from "./dom.js";

/**
 * Loads when `deps` change. Gives { data, error, reload }. The old data stays during a reload, and after one that
 * could not reach the server, which the frame reports. A reply is shown unless that of a later request came first, so
 * what an action has changed is there once its `reload` resolves. Even an old `reload` loads for the present `deps`.
 */
export function useLoad(load, deps = []) {
  const [state, setState] = useState({});
  const [asked, shown, present] = [useRef(0), useRef(0), useRef()];
  present.current = useCallback(async () => {
    const mine = ++asked.current;
    const result = await load().then((data) => ({ data }), (error) => ({ error }));
    const isKept = (old) => result.error?.status === 0 && old.data !== undefined && old.deps === deps;
    if (mine < (result.error ? asked : shown).current) return;
    shown.current = mine;
    setState((old) => (isKept(old) ? old : { ...result, deps }));
  }, deps);
  const reload = useCallback(() => present.current(), deps);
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
