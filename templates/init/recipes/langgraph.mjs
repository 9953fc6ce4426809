{% extends "init/recipes/base.mjs" %}
{% block imports %}
import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as callbacks from "@langchain/core/callbacks/manager";
import { MemorySaver } from "@langchain/langgraph";
import { NodeSDK } from "@opentelemetry/sdk-node";
{% endblock %}
{% block instrument %}
  new LangChainInstrumentation().manuallyInstrument(callbacks);
  // Otherwise a turn's last spans may end after its reply, and be lost.
  process.env.LANGCHAIN_CALLBACKS_BACKGROUND = "false";
{% endblock %}
{% block turns %}
  // The graph's state lasts from turn to turn, and stays out of the app's own store.
  entry.checkpointer = new MemorySaver();
  const config = { context, configurable: { ...context, thread_id: process.env.ONEFOLD_CONVERSATION } };

  /** @param {string} text */
  async function answer(text) {
    const state = await entry.invoke({ messages: [{ role: "user", content: text }] }, config);
    return state.messages.at(-1)?.text ?? "";
  }
{% endblock %}
