import { byId, queryOf, reload, setText } from "./dom.js";

const TOKEN_KEY = "modelmirror.token";
const PATIENCE = 5000;

/** @typedef {Record<string, string | null | undefined>} Query */

/**
 * `version` is shared by the calls that read a thing and then change it. The first notes its ETag
 * there, and the mirror refuses the others if somebody else has changed it since.
 * @typedef {{ tag?: string }} Version
 * @typedef {{ query?: Query, body?: object, signal?: AbortSignal, version?: Version }} Options
 */

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Never a cookie: the browser would send that with mirrored URLs, and for other sites' pages.
const token = () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export const isSignedIn = () => token() !== null;

/** @param {string} candidate @param {boolean} remembers */
export async function signIn(candidate, remembers) {
  if (!/^[ -~]+$/.test(candidate)) throw new ApiError("not a token", 401);
  await send("GET", "/status", candidate, {});
  (remembers ? localStorage : sessionStorage).setItem(TOKEN_KEY, candidate);
}

/** Whether the last sign-out was the mirror's doing. */
export let wasTokenRefused = false;

export function signOut(isRefused = false) {
  wasTokenRefused = isRefused;
  sessionStorage.clear();
  localStorage.removeItem(TOKEN_KEY);
  reload();
}

/**
 * @param {string} method @param {string} target @param {string} bearer
 * @param {Options} options
 */
async function send(method, target, bearer, { body, signal, version }) {
  const response = await fetch(`/api/v1${target}`, {
    method,
    signal,
    headers: { Authorization: `Bearer ${bearer}`, ...version?.tag && { "If-Match": version.tag } },
    body: body && JSON.stringify(body),
  }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError("the mirror does not answer; check that it is running", 0);
  });
  if (version && response.ok) version.tag = response.headers.get("ETag") ?? undefined;
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.detail ?? `the mirror answered ${response.status}`, response.status);
}

/**
 * @param {string} method @param {string} path
 * @param {Options} options
 * @returns {Promise<any>}
 */
export async function call(method, path, options = {}) {
  try {
    return await send(method, path + queryOf(options.query ?? {}), token() ?? "", options);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401 && isSignedIn()) signOut(true);
    throw error;
  }
}

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] */
export const get = (path, query = {}, signal) => call("GET", path, { query, signal });

/** @param {string} path @param {object} body @param {Query} query */
export const post = (path, body, query = {}) => call("POST", path, { body, query });

/**
 * @param {string} url @param {AbortSignal} [signal]
 * @returns {Promise<Mapping | undefined>}
 */
export const mappingOf = async (url, signal) =>
  (await get("/mappings", { url, details: "true" }, signal)).items[0];

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return /^[a-z]+ /.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}

/** @type {Map<object, string>} Why each failing poll fails. */
const outages = new Map();

function showOutage() {
  const [cause] = outages.values();
  byId("outage").hidden = cause === undefined;
  setText(byId("outage"), cause ? `${cause}. What you see may be out of date.` : "");
}

/**
 * Runs a task now, and again after each pause while the tab is in sight. Gives a function that
 * runs it out of turn.
 * @param {number} pause @param {AbortSignal} signal @param {() => Promise<void>} task
 */
export async function poll(pause, signal, task) {
  let timer = 0;
  let running = Promise.resolve();
  const attempt = async () => {
    clearTimeout(timer);
    if (signal.aborted) return;
    try {
      if (!document.hidden) await task();
      outages.delete(task);
    } catch (error) {
      if (!signal.aborted) outages.set(task, messageOf(error));
    }
    showOutage();
    timer = setTimeout(run, pause);
  };
  // In a row, so that an older answer never replaces a newer one.
  const run = () => (running = running.then(attempt));
  await task();
  timer = setTimeout(run, pause);
  document.addEventListener("visibilitychange", run, { signal });
  signal.addEventListener("abort", () => {
    outages.delete(task);
    showOutage();
  });
  return run;
}

/**
 * A mirror that hangs keeps its connections open, so other calls just wait. Some of those may
 * rightly take minutes, which leaves it to this one to notice.
 */
export function watchMirror() {
  let isFirst = true;
  return poll(2000, new AbortController().signal, async () => {
    if (isFirst || !isSignedIn()) {
      isFirst = false;
      return;
    }
    const signal = AbortSignal.timeout(PATIENCE);
    await get("/status", {}, signal).catch((error) => {
      if (!signal.aborted) throw error;
      throw new ApiError(`the mirror has not answered for ${PATIENCE / 1000} s, and may hang`, 0);
    });
  });
}
