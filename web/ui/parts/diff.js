import { get } from "../api.js";
import { h } from "../dom.js";
import { slicesOf, tableOf } from "./table.js";
import { badge, notice } from "./widgets.js";

/**
 * What changed between two stored files.
 * @param {string} from @param {string} to @param {AbortSignal} signal
 */
export async function diffOf(from, to, signal) {
  /** @type {Diff} */
  const diff = await get(`/blobs/${from}/diff`, { to }, signal);
  const changes = Object.entries(
    { Interface: diff.interface, Opset: diff.opsets, Tensor: diff.tensors, Other: diff.other },
  ).flatMap(([topic, lines]) => lines.map((line) => ({ topic, line })));
  return [
    diff.interface_differs
    && notice("bad", "The interface differs, so code that loads this file may break."),
    await tableOf([
      ["Part", ({ topic }) => badge(topic, topic === "Interface" ? "bad" : "plain"), "untitled"],
      ["Change", ({ line }) => h("code", {}, line), "wide"],
    ], slicesOf(changes, 25), "The bytes differ, in parts that are not compared."),
  ];
}
