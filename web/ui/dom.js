/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * Makes an element. A string among its children becomes text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * A query, less its empty values.
 * @param {Record<string, string | null | undefined>} values
 */
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(
    ([name, value]) => (value ? [`${name}=${encodeURIComponent(value)}`] : []));
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

/**
 * The address of one of the dashboard's pages. Links lead nowhere else.
 * @param {string} page
 * @param {Record<string, string | null | undefined>} values
 */
export const route = (page, values = {}) => `#/${page}${queryOf(values)}`;

/** Shows the current page anew. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

/**
 * Gives a function that makes a list show other items. Rows that stay are not touched, so that a
 * refresh takes away neither the focus, a selection nor a running action.
 * @template Item
 * @param {HTMLElement} list
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => { row: HTMLElement, update: (item: Item) => void }} make
 */
export function liveList(list, keyOf, make) {
  /** @type {Map<string, ReturnType<make>>} */
  let shown = new Map();
  return (/** @type {Item[]} */ items) => {
    const focused = document.activeElement;
    const hadFocus = list.contains(focused);
    const next = new Map(items.map((item) => [keyOf(item), shown.get(keyOf(item)) ?? make(item)]));
    for (const [key, { row }] of shown) if (!next.has(key)) row.remove();
    [...next.values()].forEach(({ row }, at) => {
      if (list.children[at] !== row) list.insertBefore(row, list.children[at] ?? null);
    });
    for (const item of items) next.get(keyOf(item))?.update(item);
    shown = next;
    if (!hadFocus || document.activeElement === focused) return;
    const heir = focused?.isConnected ? focused : list.closest("section")?.querySelector("h2");
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  };
}

/** @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
