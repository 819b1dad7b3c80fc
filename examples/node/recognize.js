// node recognize.js IMAGE...

import { readFile } from "node:fs/promises";
import { Client } from "./client.js";

const client = new Client({ timeout: 5 });
for (const file of process.argv.slice(2)) {
  try {
    const { label, confidence } = await client.recognize(await readFile(file));
    console.log(`${file}: ${label ?? "unknown"} (confidence ${confidence.toFixed(2)})`);
  } catch (error) {
    console.error(`${file}: ${error.message}`);
    process.exitCode = 1;
  }
}
client.close();
