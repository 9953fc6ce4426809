// Production for the desk on Mastra: plays conversations.json, and sends its traces to the backend.
import { readFileSync } from "node:fs";
import { front, mastra } from "./on_mastra.ts";

const conversations: string[][] = JSON.parse(readFileSync("conversations.json", "utf8"));
for (const [number, turns] of conversations.entries()) {
  for (const text of turns) {
    await front.generate(text, { memory: { thread: `thread-${number}`, resource: `user-${number}` } });
  }
}
await mastra.shutdown();
