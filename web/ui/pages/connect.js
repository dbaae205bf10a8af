import { get } from "../api.js";
import { h, route } from "../dom.js";
import { shellWord } from "../format.js";
import { card, heading, muted, notice, snippet } from "../parts/widgets.js";

/** The mirror's address for a client. @param {Status} status */
export const clientBase = (status) =>
  location.origin + (status.needs_client_token ? "/t/TOKEN" : "");

/** @param {Status} status */
export function connectCard(status) {
  const base = clientBase(status);
  /** @param {string} title @param {string} about @param {string} command */
  const way = (title, about, command) => h("li", { class: "way" },
    h("div", {}, h("h3", {}, title), muted(about)), snippet(command, "the command"));
  const example = `${base}/https/download.pytorch.org/models/resnet18-f37072fd.pth`;
  const isLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

  return card("Connect a runner", null,
    status.needs_client_token
    && notice("info", "This mirror has a client token. Put it in the place of TOKEN."),
    status.strict && notice("info", "This mirror is strict: it serves only what the map has. ",
      h("a", { href: route("mapping") }, "Add a mapping"), ", or map a URL once it is refused."),
    status.offline && notice("warn", "This mirror is offline: it serves only what is stored."),
    h("ul", { class: "rows" },
      way("A whole job", "Sets up curl, wget, git, Python, Hugging Face, Node and cargo. "
      + "The job's code does not change.",
      `eval "$(curl -fsS ${shellWord(`${base}/env.sh?job=my-job`)} || echo false)"`),
      way("One file", "Put the mirror before the URL. The second time, it comes from disk.",
        `curl -fO ${shellWord(example)}`),
      way("Hugging Face only", "Needs no proxy and no CA.",
        `export HF_ENDPOINT=${shellWord(`${base}/hf`)}`)),
    isLoopback && muted("This address works on this machine only. For other runners, serve with ",
      h("code", {}, "--listen :8080 --allow-client 10.0.0.0/8"), ", naming their network."));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function connectPage({ signal }) {
  const status = await get("/status", {}, signal);
  return { title: "Connect", content: [heading("Connect"), connectCard(status)] };
}
