// The shoe desk on the Vercel AI SDK, with tracing of its own.
import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { registerTelemetry, tool, ToolLoopAgent, type ToolSet } from "ai";
import { z } from "zod";
import { backend, prompt, tools } from "./shop.ts";

new NodeSDK({ traceExporter: new OTLPTraceExporter({ url: backend }) }).start();
registerTelemetry(new OpenTelemetry());

function agent(name: string, tools: ToolSet) {
  const model = openai.chat("mock");
  return new ToolLoopAgent({ model, instructions: prompt(name), tools, telemetry: { functionId: name } });
}

function specialist(name: string, own: string[]) {
  const entry = (name: string) => {
    const { description, schema, run } = tools[name];
    return [name, tool({ description, inputSchema: schema, execute: run })];
  };
  const inner = agent(name, Object.fromEntries(own.map(entry)));
  return tool({
    description: `Ask the ${name} agent.`,
    inputSchema: z.object({ request: z.string() }),
    execute: async ({ request }) => (await inner.generate({ prompt: request })).text,
  });
}

export const front = agent("front", {
  ask_returns: specialist("returns", ["get_order", "refund_order"]),
  ask_hours: specialist("hours", ["get_hours"]),
});
