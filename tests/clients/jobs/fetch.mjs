// node fetch.mjs URL FILE
import { writeFile } from "node:fs/promises";

const [url, path] = process.argv.slice(2);
const response = await fetch(url);
if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
await writeFile(path, Buffer.from(await response.arrayBuffer()));
