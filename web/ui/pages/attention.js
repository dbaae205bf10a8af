import { concernsCard } from "../parts/concerns.js";
import { heading } from "../parts/widgets.js";

/** @param {Visit} visit @returns {Promise<View>} */
export async function attentionPage({ signal }) {
  const { element } = await concernsCard(signal, { limit: 500 });
  return { title: "Attention", content: [heading("Attention"), element] };
}
