// The shoe desk on the OpenAI Agents SDK, with handoffs. The SDK uploads traces to OpenAI unless it is stopped.
import { Agent, setOpenAIAPI, tool } from "@openai/agents";
import { prompt, tools } from "./shop.ts";

setOpenAIAPI("chat_completions");

function agent(name: string, own: string[], handoffs: Agent[] = []): Agent {
  const toolCalled = (name: string) => {
    const { description, schema, run } = tools[name];
    return tool({ name, description, parameters: schema, execute: run });
  };
  return new Agent({ name, model: "mock", instructions: prompt(name), tools: own.map(toolCalled), handoffs });
}

export const front = agent("front", [], [agent("returns", ["get_order", "refund_order"]), agent("hours", ["get_hours"])]);
