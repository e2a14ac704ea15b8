const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

export const number = (value) => value.toLocaleString();
export const dateTime = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export function duration(ms) {
  const [unit, size] = [["h", 3_600_000], ["min", 60_000], ["s", 1000]].find(([, size]) => ms >= size) ?? [];
  return unit ? `${(ms / size).toFixed(1)} ${unit}` : `${Math.round(ms)} ms`;
}
export const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const money = (cost) =>
  cost === null ? "–" : cost.toLocaleString([], { minimumFractionDigits: 2, maximumFractionDigits: cost < 1 ? 4 : 2 });

export function relativeTime(iso) {
  const seconds = (new Date(iso) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / size), unit) : "just now";
}

export function fileSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}
