import { isSignedIn, signOut, watchMirror } from "./api.js";
import { byId, fill, h, reload, route } from "./dom.js";
import { artifactPage } from "./pages/artifact.js";
import { artifactsPage } from "./pages/artifacts.js";
import { attentionPage } from "./pages/attention.js";
import { bansPage } from "./pages/bans.js";
import { connectPage } from "./pages/connect.js";
import { diskPage } from "./pages/disk.js";
import { driftPage } from "./pages/drift.js";
import { eventsPage } from "./pages/events.js";
import { failuresPage } from "./pages/failures.js";
import { hostsPage } from "./pages/hosts.js";
import { mappingFormPage } from "./pages/mapping_form.js";
import { mappingsPage } from "./pages/mappings.js";
import { overviewPage } from "./pages/overview.js";
import { signInPage } from "./pages/sign_in.js";
import { whoPage } from "./pages/who.js";
import { button, failure, heading } from "./parts/widgets.js";
import { keepPlace, place } from "./place.js";

/**
 * Each page, and the tab that it is under.
 * @type {Map<string, [(visit: Visit) => Promise<View>, string]>}
 */
const PAGES = new Map([
  ["", [overviewPage, ""]],
  ["attention", [attentionPage, ""]],
  ["artifacts", [artifactsPage, "artifacts"]],
  ["artifact", [artifactPage, "artifacts"]],
  ["mappings", [mappingsPage, "mappings"]],
  ["mapping", [mappingFormPage, "mappings"]],
  ["drift", [driftPage, "mappings"]],
  ["events", [eventsPage, "events"]],
  ["failures", [failuresPage, "events"]],
  ["disk", [diskPage, "disk"]],
  ["hosts", [hostsPage, "disk"]],
  ["who", [whoPage, "disk"]],
  ["bans", [bansPage, "disk"]],
  ["connect", [connectPage, "connect"]],
]);

const main = byId("main");
let showing = new AbortController();

/** @param {string} name @param {Visit} visit @returns {Promise<View>} */
async function viewOf(name, visit) {
  const page = isSignedIn() ? PAGES.get(name)?.[0] : signInPage;
  if (!page) {
    const home = h("p", {}, h("a", { href: route("") }, "Go to the overview"));
    return { title: "No such page", content: [heading("No such page"), home] };
  }
  try {
    return await page(visit);
  } catch (error) {
    const title = "This page could not be shown";
    return { title, content: [heading(title, button("Try again", reload)), failure(error)] };
  }
}

const focusContent = () => main.querySelector("h1")?.focus({ preventScroll: true });

/** @param {Event} [change] */
async function show(change) {
  showing.abort();
  const { signal } = (showing = new AbortController());
  const [, name = "", query] = /^#\/([^?]*)(.*)/.exec(location.hash) ?? [];
  byId("nav").hidden = byId("sign-out").hidden = !isSignedIn();
  const tab = route(PAGES.get(name)?.[1] ?? name);
  for (const link of byId("nav").children) {
    link.setAttribute("aria-current", link.getAttribute("href") === tab ? "page" : "false");
  }

  main.setAttribute("aria-busy", "true");
  const view = await viewOf(name, { query: new URLSearchParams(query), signal });
  if (signal.aborted) return;
  document.title = `${view.title} · modelmirror`;
  fill(main, ...view.content);
  main.removeAttribute("aria-busy");
  const isRedraw = change && !change.isTrusted;
  if (!isRedraw) scrollTo(0, place().scroll ?? 0);
  const first = main.querySelector("[data-first]");
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
  else if (change) focusContent();
}

/** @param {KeyboardEvent} event */
function searchOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || !isSignedIn()) return;
  event.preventDefault();
  const box = document.getElementById("search");
  if (box) box.focus();
  else location.hash = route("artifacts");
}

// A page that is being replaced has the next one's entry in the history already.
function noteScroll() {
  if (!main.hasAttribute("aria-busy")) keepPlace({ scroll: scrollY });
}

let scrolling = 0;
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(noteScroll, 150);
});
addEventListener("click", noteScroll, { capture: true });
byId("skip").addEventListener("click", focusContent);
byId("sign-out").addEventListener("click", () => signOut());
addEventListener("keydown", searchOnSlash);
addEventListener("hashchange", show);
watchMirror();
await show();
