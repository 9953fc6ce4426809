// The shoe desk on LangGraph, which sends its traces to LangSmith.
import { ChatOpenAICompletions } from "@langchain/openai";
import { createAgent, tool, type StructuredTool } from "langchain";
import { z } from "zod";
import { prompt, tools } from "./shop.ts";

function agent(name: string, tools: StructuredTool[]) {
  return createAgent({ name, model: new ChatOpenAICompletions({ model: "mock" }), systemPrompt: prompt(name), tools });
}

function specialist(name: string, own: string[]) {
  const toolCalled = (name: string) => {
    const { description, schema, run } = tools[name];
    return tool(run, { name, description, schema });
  };
  const graph = agent(name, own.map(toolCalled));
  const ask = async ({ request }: { request: string }) => {
    const state = await graph.invoke({ messages: [{ role: "user", content: request }] });
    return state.messages.at(-1)?.text;
  };
  const schema = z.object({ request: z.string() });
  return tool(ask, { name: `ask_${name}`, description: `Ask the ${name} agent.`, schema });
}

export const front = agent("front", [
  specialist("returns", ["get_order", "refund_order"]),
  specialist("hours", ["get_hours"]),
]);
