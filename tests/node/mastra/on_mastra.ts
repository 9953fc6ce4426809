// The shoe desk on Mastra, with memory and tracing of its own.
import { openai } from "@ai-sdk/openai";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { MockMemory } from "@mastra/core/memory";
import { createTool } from "@mastra/core/tools";
import { Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";
import { backend, prompt, tools } from "./shop.ts";

function agent(name: string, own: string[], agents: Record<string, Agent> = {}): Agent {
  const entry = (id: string) => {
    const { description, schema, run } = tools[id];
    return [id, createTool({ id, description, inputSchema: schema, execute: run })];
  };
  return new Agent({
    id: name,
    name,
    description: `The ${name} agent.`,
    model: openai.chat("mock"),
    instructions: prompt(name),
    tools: Object.fromEntries(own.map(entry)),
    agents,
    memory: name === "front" ? new MockMemory() : undefined,
  });
}

const returns = agent("returns", ["get_order", "refund_order"]);
const hours = agent("hours", ["get_hours"]);
export const front = agent("front", [], { returns, hours });

const provider = { custom: { endpoint: backend, protocol: "http/protobuf" as const } };
const exporters = [new OtelExporter({ provider, signals: { logs: false } })];
export const mastra = new Mastra({
  agents: { front },
  observability: new Observability({ configs: { production: { serviceName: "desk", exporters } } }),
});
