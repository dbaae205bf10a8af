import { call, mappingOf } from "../api.js";
import { fill, h, route } from "../dom.js";
import { fileName, titleOf } from "../format.js";
import { fillsCard } from "../parts/fills.js";
import { failure, heading, linkButton, muted, toast, whileBusy } from "../parts/widgets.js";
import { lastList } from "../place.js";

/**
 * @param {string} id @param {string} label @param {string} hint @param {string | undefined} value
 * @param {Record<string, string | boolean>} attributes With `rows`, it takes several lines.
 */
function field(id, label, hint, value, attributes = {}) {
  const input = h("rows" in attributes ? "textarea" : "input", {
    id, "aria-describedby": `${id}-hint`, "autocomplete": "off", "spellcheck": "false",
    ...attributes,
  });
  input.value = value ?? "";
  const element = h("div", { class: "field" },
    h("label", { for: id }, label, !attributes.required && h("span", {}, " optional")),
    input, h("p", { id: `${id}-hint`, class: "muted" }, hint));
  const text = () => (element.hidden ? undefined : input.value.trim() || undefined);
  const lines = () => text()?.split(/\s*\n\s*/);
  return { element, input, text, lines };
}

/** @param {Partial<Mapping>} given */
const fieldsFor = (given) => ({
  url: field("url", "URL", "What jobs ask for, or hf://owner/name@main for a revision on the Hub.",
    given.url, { "required": true, "readonly": Boolean(given.id), "data-first": true }),
  sha256: field("sha256", "SHA-256",
    "Pins the file. Without it, the hash of the first good fetch is learned and enforced.",
    given.pinned ? given.sha256 : "",
    { pattern: "\\s*(sha256:)?[0-9a-fA-F]{64}\\s*", title: "64 hexadecimal digits" }),
  sources: field("sources", "Sources",
    "One URL a line, tried in order. They replace the URL, so list it too if it still works.",
    given.sources?.join("\n"), { rows: "2" }),
  path: field("path", "Path", "Also serves it as /files/PATH.", given.path),
  commit: field("commit", "Commit", "Without it, the one that the revision is at now.",
    given.commit, { pattern: "\\s*[0-9a-fA-F]{40}\\s*", title: "40 hexadecimal digits" }),
  include: field("include", "Files to fetch now",
    "One pattern a line, such as *.safetensors. Without any, all of them.",
    given.include?.join("\n"), { rows: "2" }),
  note: field("note", "Note", "Why it is here, for whoever comes after you.", given.note),
});

/**
 * Shows the fetches of a mapping's check, and why one is being tried again.
 * @param {HTMLElement} outcome @param {AbortSignal} signal
 * @param {{ url?: string, sources?: string[] }} mapping
 */
function showProgress(outcome, signal, { url = "", sources = [] }) {
  const stems = [url, ...sources].map((each) => each.split("?")[0]);
  const model = url.split("@")[0];
  const isOwn = (/** @type {Fill} */ { url: fetched, label }) =>
    stems.includes(fetched.split("?")[0]) || label.model === model;
  // The form's own call reports any failure.
  fillsCard(signal, { isOwn }).then((card) => signal.aborted || outcome.append(card), () => {});
}

/** Adds a mapping, or edits the one that ?url= has. @param {Visit} visit */
export async function mappingFormPage({ query, signal }) {
  const url = query.get("url") ?? "";
  const listed = url ? await mappingOf(url, signal) : undefined;
  const version = {};
  /** @type {Mapping | undefined} */
  const present = listed && await call(
    "GET", `/mappings/${listed.id}`, { query: { as_given: "true" }, signal, version });
  const fields = fieldsFor(present ?? { url });
  const showKind = () => {
    const isRevision = fields.url.text()?.startsWith("hf://") ?? false;
    const { sha256, sources, path, commit, include } = fields;
    for (const each of [sha256, sources, path, commit, include]) {
      // A reply is its own source, and only upstream's next one can replace it.
      each.element.hidden = each.input.disabled = Boolean(present?.reply)
        || isRevision !== [commit, include].includes(each);
    }
  };
  fields.url.input.addEventListener("input", showKind);
  showKind();

  const waits = h("input", { type: "checkbox", checked: true });
  const submit = h("button", { class: "primary" }, present ? "Save" : "Add mapping");
  const outcome = h("div", { role: "status" });
  /** @type {string | undefined} The URL whose check is running. */
  let checking;
  let isCancelled = false;

  async function save() {
    const hasOtherPin = (fields.sha256.text() ?? present?.sha256) !== present?.sha256;
    const body = {
      url: fields.url.text(),
      sha256: present?.reply ? present.sha256 : fields.sha256.text(),
      size: hasOtherPin ? undefined : present?.size,
      sources: fields.sources.lines(),
      accept: present?.accept,
      headers: present?.headers,
      reply: present?.reply,
      path: fields.path.text(),
      commit: fields.commit.text(),
      include: fields.include.lines(),
      note: fields.note.text(),
    };
    fill(outcome, waits.checked && muted("Fetching the file. That goes on if you leave the page."));
    checking = waits.checked ? body.url : undefined;
    const progress = new AbortController();
    if (waits.checked) showProgress(outcome, AbortSignal.any([signal, progress.signal]), body);
    const options = { body, version, query: { wait: String(waits.checked) } };
    /** @type {Mapping} */
    const saved = await (present ? call("PUT", `/mappings/${present.id}`, options)
      : call("POST", "/mappings", options)).finally(() => {
      checking = undefined;
      progress.abort();
    });
    const name = listed ? titleOf(listed.label) : fileName(saved.url);
    toast(waits.checked ? `Mapped ${name}. Jobs get the stored copy.`
      : `Saved the mapping of ${name} without checking it.`);
    if (!signal.aborted) location.hash = route("artifact", { url: saved.url });
  }

  const cancel = linkButton("Cancel", present ? route("artifact", { url }) : lastList("mappings"),
    "quiet");
  cancel.addEventListener("click", () => {
    isCancelled = checking !== undefined;
    if (!isCancelled) return;
    call("DELETE", "/additions", { query: { url: checking } }).then(
      () => toast("Cancelled. The mapping is not saved."),
      (error) => toast(`It could not be cancelled: ${error.message}`, "bad"));
  });

  const form = h("form", { class: "card form" },
    ...Object.values(fields).map(({ element }) => element),
    h("label", { class: "check" }, waits, "Fetch it first, and save only if that works"),
    outcome,
    h("div", { class: "controls" }, submit, cancel));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(submit, save).catch((error) => {
      if (isCancelled) return;
      if (signal.aborted) toast(`The mapping was not saved: ${error.message}`, "bad");
      else fill(outcome, failure(error));
    });
  });
  const title = present ? "Edit the mapping" : "Add a mapping";
  return { title, content: [heading(title), form] };
}
