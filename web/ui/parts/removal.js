import { call } from "../api.js";
import { size } from "../format.js";
import { confirmed, toast } from "./widgets.js";

/**
 * Deletes all of a URL, one of its old versions, or a file that has no URL. False if the user
 * thinks better of it.
 * @param {string} question @param {string} consequence
 * @param {{ url?: string, sha256?: string }} query
 */
export async function deleteStored(question, consequence, query) {
  if (!await confirmed(question, consequence, "Delete")) return false;
  /** @type {{ freed: number, kept: { urls: string[] }[] }} */
  const { freed, kept } = await call("DELETE", "/artifacts", { query });
  const other = kept[0]?.urls[0];
  const reason = other ? ` A file stays, since ${other} needs it too.` : "";
  toast(`Deleted, which freed ${size(freed)}.${reason}`);
  return true;
}
