// node impatient.mjs URL FILE: downloads with a read timeout of 6 seconds.
import { createWriteStream } from "node:fs";
import { get } from "node:http";
import { pipeline } from "node:stream/promises";

const [url, path] = process.argv.slice(2);
const request = get(url, { timeout: 6000 }, async (response) => {
  if (response.statusCode !== 200) throw new Error(`${response.statusCode}`);
  await pipeline(response, createWriteStream(path));
});
request.on("timeout", () => request.destroy(new Error("timed out")));
