import { get, poll } from "../api.js";
import { h, route, setText } from "../dom.js";
import { counted } from "../format.js";
import { keepPlace, place, rememberList } from "../place.js";
import { pagedTable, pagesOf } from "./table.js";

const TYPING_PAUSE = 120;

/**
 * A parameter of the query, its label, and the labels of its values. The first value is "".
 * @typedef {[string, string, Record<string, string>]} Menu
 */

/**
 * A list with a search box. The search is in the page's address, so links and Back keep it.
 * @template Item
 * @param {Visit} visit
 * @param {{ page: string, path: string, label: string, hint: string, menu?: Menu,
 *   columns: import("./table.js").Column<Item>[], ifEmpty: import("../dom.js").Child,
 *   ifNoMatch: string, always?: Record<string, string>, isLive?: boolean }} list
 *   `always` goes with each call. A live list is shown anew when its first item changes.
 */
export async function searchList({ query, signal }, list) {
  const box = h("input", {
    "id": "search", "type": "search", "value": query.get("q") ?? "", "data-first": true,
    "placeholder": list.hint, "aria-label": list.label,
    "autocomplete": "off", "spellcheck": "false",
  });
  const [choice = "", title, options = {}] = list.menu ?? [];
  const menu = list.menu && h("select", { "aria-label": title }, ...Object.entries(options).map(
    ([value, label]) => h("option", { value, selected: value === query.get(choice) }, label)));
  const outcome = h("p", { class: "unseen", role: "status" });
  const table = pagedTable(list.columns, (rows) => keepPlace({ rows }));
  const wanted = () => ({ q: box.value.trim(), ...menu && { [choice]: menu.value } });
  let first = "";

  async function show() {
    if (signal.aborted) return;
    const search = wanted();
    history.replaceState(place(), "", route(list.page, search));
    rememberList(list.page);
    const isNarrowed = search.q || (menu?.value && choice !== "sort");
    const page = await table.show(pagesOf(list.path, { ...list.always, ...search }, signal),
      isNarrowed ? list.ifNoMatch : list.ifEmpty, place().rows);
    if (!page) return;
    first = JSON.stringify(page.items.slice(0, 1));
    setText(outcome, (page.next ? "More than " : "") + counted(page.items.length, "result"));
  }

  function searchAnew() {
    if (signal.aborted) return;
    keepPlace({ rows: 0 });
    show();
  }

  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(searchAnew, TYPING_PAUSE);
  });
  menu?.addEventListener("change", searchAnew);
  await show();
  if (list.isLive) {
    await poll(2000, signal, async () => {
      const { items } = await get(list.path, { ...wanted(), limit: "1" }, signal);
      if (JSON.stringify(items) !== first) await show();
    });
  }
  const element = h("div", { class: "card" },
    h("div", { class: "search", role: "search" }, box, menu), outcome, table.element);
  return { element, refresh: show };
}
