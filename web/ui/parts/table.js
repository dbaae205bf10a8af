import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { keepPlace, place } from "../place.js";
import { button, failure, nothing } from "./widgets.js";

export const PAGE_SIZE = 50;

/**
 * A title, a cell's content, and a class: "wide" takes the room that is left, "number" aligns.
 * @template Item
 * @typedef {[string, (item: Item) => import("../dom.js").Child, string?]} Column
 */

/**
 * A table that shows a page of items at a time.
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {(rows: number) => void} [onGrow] Told when the user has asked for more rows.
 */
export function pagedTable(columns, onGrow) {
  const element = h("div", { class: "table" });
  const head = h("thead", {}, h("tr", {}, ...columns.map(
    ([title, , look]) => h("th", { scope: "col", class: look }, title))));
  const rowOf = (/** @type {Item} */ item) => h("tr", { tabindex: "-1" }, ...columns.map(
    ([title, cell, look]) => h("td", { "class": look, "data-title": title }, cell(item))));
  let turn = 0;

  /**
   * Replaces the rows, unless a later call overtakes this one.
   * @param {(cursor: string | null) => Page<Item> | Promise<Page<Item>>} load
   * @param {import("../dom.js").Child} ifEmpty
   * @param {number} leastRows Further pages are loaded until it has as many.
   */
  async function show(load, ifEmpty, leastRows = 0) {
    const mine = ++turn;
    /** @type {Page<Item>} */
    let page;
    try {
      page = await load(null);
      while (page.next && page.items.length < leastRows) {
        const { items, next } = await load(page.next);
        page = { items: [...page.items, ...items], next };
      }
    } catch (error) {
      if (mine === turn) fill(element, failure(error));
      return undefined;
    }
    if (mine !== turn) return undefined;
    const body = h("tbody", {}, ...page.items.map(rowOf));
    const more = button("Show more", async () => {
      page = await load(page.next);
      const rows = page.items.map(rowOf);
      body.append(...rows);
      onGrow?.(body.rows.length);
      rows[0]?.focus({ preventScroll: true });
      more.hidden = !page.next;
    }, "more");
    more.hidden = !page.next;
    if (page.items.length > 0) fill(element, h("table", {}, head, body), more);
    else fill(element, nothing(ifEmpty));
    return page;
  }
  return { element, show };
}

/**
 * The pages of one of the API's lists.
 * @param {string} path @param {import("../api.js").Query} query @param {AbortSignal} signal
 */
export const pagesOf = (path, query, signal, limit = PAGE_SIZE) =>
  (/** @type {string | null} */ cursor) =>
    get(path, { ...query, cursor, limit: String(limit) }, signal);

/**
 * The pages of an array.
 * @template Item
 * @param {Item[]} items
 */
export const slicesOf = (items, limit = PAGE_SIZE) => (/** @type {string | null} */ cursor) => {
  const end = Number(cursor) + limit;
  return { items: items.slice(Number(cursor), end), next: end < items.length ? String(end) : null };
};

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {(cursor: string | null) => Page<Item> | Promise<Page<Item>>} load
 * @param {import("../dom.js").Child} ifEmpty
 */
export async function tableOf(columns, load, ifEmpty) {
  const table = pagedTable(columns);
  await table.show(load, ifEmpty);
  return table.element;
}

/**
 * Like tableOf(), for a page's main table. Back and a reload bring back all of its rows.
 * @type {typeof tableOf}
 */
export const placeKeepingTable = async (columns, load, ifEmpty) => {
  const table = pagedTable(columns, (rows) => keepPlace({ rows }));
  await table.show(load, ifEmpty, place().rows);
  return table.element;
};
