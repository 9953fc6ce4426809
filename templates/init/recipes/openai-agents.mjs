{% extends "init/recipes/base.mjs" %}
{% block imports %}
import { OpenAIAgentsInstrumentation } from "@arizeai/openinference-instrumentation-openai-agents";
import * as agents from "@openai/agents";
import { NodeSDK } from "@opentelemetry/sdk-node";
{% endblock %}
{% block instrument %}
  // It also replaces the SDK's own exporter, which uploads traces to OpenAI.
  new OpenAIAgentsInstrumentation().manuallyInstrument(agents);
{% endblock %}
{% block turns %}
  /** @type {agents.Agent<any, any>} */
  let current = entry;
  /** @type {agents.AgentInputItem[]} */
  let history = [];

  /** @param {string} text */
  async function answer(text) {
    const result = await agents.run(current, [...history, agents.user(text)], { context });
    // After a handoff, the next turn goes to the agent that took over.
    current = result.lastAgent ?? current;
    history = result.history;
    const output = result.finalOutput ?? "";
    return typeof output === "string" ? output : JSON.stringify(output);
  }
{% endblock %}
