const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(power > 0 && value < 100 ? 1 : 0))}\u00a0${UNITS[power]}`;
}

/** Rounds down, so that only all is 100%. @param {number} part @param {number} whole */
export const percent = (part, whole) => `${Math.floor((1000 * part) / whole) / 10}%`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)}\u00a0s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)}\u00a0min`;
  return `${(seconds / 3600).toFixed(1)}\u00a0h`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 60) return relative.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 2880) return relative.format(Math.trunc(minutes / 60), "hour");
  return relative.format(Math.trunc(minutes / 1440), "day");
}

/** @param {string | number} time */
export const date = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * A URL in two parts: up to its last segment, and from there on. Escapes stay, since decoded they
 * could reorder or hide text.
 * @param {string} url
 * @returns {[string, string]}
 */
export function splitUrl(url) {
  // A revision on the Hub may have slashes in it.
  const path = url.split(url.startsWith("hf://") ? "@" : "?")[0] ?? "";
  const at = path.replace(/\/$/, "").lastIndexOf("/") + 1;
  return [url.slice(0, at), url.slice(at)];
}

/** @param {string} url */
export const fileName = (url) => splitUrl(url)[1].split("?")[0] ?? url;

/** What to call it in a heading or a message. @param {Label} label */
export function titleOf({ kind, name, part }) {
  if (kind === "file" || kind === "revision") return fileName(name);
  return part ? `${name} (${part})` : name;
}

/** Whether the mirror has hidden a secret in it, so that it cannot be fetched as shown. */
export const isConcealed = (/** @type {string} */ url) => /\?.*=concealed-/.test(url);

/** Quoted for a POSIX shell. @param {string} word */
export const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
