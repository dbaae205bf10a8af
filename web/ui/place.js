// Where the user was on a page. It is kept with the page's entry in the history, so it lasts over
// Back and a reload.

const LIST_KEY = "modelmirror.list.";

/** @typedef {{ scroll?: number, rows?: number }} Place */

/** @returns {Place} */
export const place = () => history.state ?? {};

/** @param {Place} change */
export const keepPlace = (change) => history.replaceState({ ...place(), ...change }, "");

/** Notes the address of a list, with its search. @param {string} page */
export const rememberList = (page) => sessionStorage.setItem(LIST_KEY + page, location.hash);

/** The address that a list had when it was last shown. @param {string} page */
export const lastList = (page) => sessionStorage.getItem(LIST_KEY + page) ?? `#/${page}`;
