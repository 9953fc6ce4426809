// What every version of the shoe desk shares: its prompts and its tools.
import { readFileSync } from "node:fs";
import { z } from "zod";

export const prompt = (agent: string) => readFileSync(`prompts/${agent}.md`, "utf8");
export const backend = `${process.env.BACKEND}/v1/traces`;

const order = z.object({ order: z.string() });
export const tools: Record<string, { description: string; schema: z.ZodObject; run(input: any): Promise<string> }> = {
  get_order: {
    description: "Look an order up.",
    schema: order,
    run: async ({ order }) => `Order ${order} is ${order.endsWith("9") ? 45 : 3} days old.`,
  },
  refund_order: {
    description: "Pay an order back.",
    schema: order,
    run: async ({ order }) => `Refunded ${order}, receipt R-7${order.slice(2)}.`,
  },
  get_hours: { description: "Give the opening times.", schema: z.object({}), run: async () => "We open at 09:30." },
};
