// A form's draft is the record itself, never changed in place. A path is a list of keys and indexes.

/** Stands in a draft for text that is not yet JSON, so that it outlives its field and stops the save. */
export class Unparsed {
  constructor(text, message) {
    Object.assign(this, { text, message });
  }
}

/** What the server gives, and takes back, in place of a stored secret. */
export const MASK = "********";

/** A secret that was typed. It is sent as its text, and never kept over a reload. An empty one `replaces` nothing. */
export class TypedSecret {
  constructor(text, replaces) {
    Object.assign(this, { text, replaces });
  }

  toJSON() {
    return this.text || (this.replaces ? MASK : "");
  }
}

const isObject = (value) => Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

export const valueAt = (draft, path) => path.reduce((value, key) => value?.[key], draft);

export function withValue(draft, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = withValue(draft?.[key], rest, value);
  if (Array.isArray(draft)) return draft.with(key, inner);
  const changed = { ...draft, [key]: inner };
  if (inner === undefined) delete changed[key];
  return changed;
}

/** The merge patch that makes `after` of `before`: only what differs, and null for what is gone. */
export function mergePatch(before, after) {
  const changes = Object.keys({ ...before, ...after }).flatMap((key) => {
    const [old, value] = [before[key], after[key]];
    if (JSON.stringify(old) === JSON.stringify(value)) return [];
    return [[key, isObject(old) && isObject(value) ? mergePatch(old, value) : (value ?? null)]];
  });
  return Object.fromEntries(changes);
}

/** The path of each value that a merge patch sets or removes. */
export const leaves = (patch, path = []) =>
  isObject(patch) ? Object.entries(patch).flatMap(([key, inner]) => leaves(inner, [...path, key])) : [path];

/** The paths at which two drafts differ. A list differs as a whole. */
export function differences(before, after, path = []) {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  if (!isObject(before) || !isObject(after)) return [path];
  return Object.keys({ ...before, ...after }).flatMap((key) => differences(before[key], after[key], [...path, key]));
}

/** In the form of the server's `details`. */
export function unparsedIn(value, path = []) {
  if (value instanceof Unparsed) return [{ path: path.join("."), message: value.message }];
  if (!value || typeof value !== "object") return [];
  return Object.entries(value).flatMap(([key, inner]) => unparsedIn(inner, [...path, key]));
}

export const isWithin = (problem, path) => `${problem.path}.`.startsWith(`${path}.`);

export const pick = (record, names) =>
  Object.fromEntries(Object.entries(record).filter(([name]) => names.includes(name)));
