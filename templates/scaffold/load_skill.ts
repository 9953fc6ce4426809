// Skills for an app that has none: put `index()` in the system prompt, and offer `loadSkill` as the tool `load_skill`.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

interface Skill {
  description: string;
  body: string;
}

const FOLDER = join(import.meta.dirname, "skills");

function readSkill(name: string): Skill {
  const text = readFileSync(join(FOLDER, name, "SKILL.md"), "utf8");
  const [header = "", ...rest] = text.split("\n---");
  return {
    description: /^description:(.*)$/m.exec(header)?.[1]?.trim() ?? "",
    body: rest.join("\n---").trim(),
  };
}

const SKILLS = new Map(
  readdirSync(FOLDER, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map((entry) => [entry.name, readSkill(entry.name)]),
);

export function index(): string {
  const lines = [...SKILLS].map(([name, skill]) => `- ${name}: ${skill.description}`);
  return ["Before you act on one of these topics, call load_skill with its name.", ...lines].join("\n");
}

/** Returns a skill's procedure. It arrives as a tool result, so the prompt and its cache stay as they are. */
export function loadSkill(name: string): string {
  return SKILLS.get(name)?.body ?? `There is no such skill. The skills are: ${[...SKILLS.keys()].join(", ")}.`;
}
