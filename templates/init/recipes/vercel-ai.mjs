{% extends "init/recipes/base.mjs" %}
{% block imports %}
import { OpenTelemetry } from "@ai-sdk/otel";
import { NodeSDK } from "@opentelemetry/sdk-node";
{% endblock %}
{% block turns %}
  // This replaces what the app gave to `registerTelemetry`, so that no call is reported twice or sent elsewhere.
  globalThis.AI_SDK_TELEMETRY_INTEGRATIONS = [new OpenTelemetry()];
  /** @type {import("ai").Agent<any, any, any, any>} */
  const agent = entry;
  /** @type {import("ai").ModelMessage[]} */
  const messages = [];

  /** @param {string} text */
  async function answer(text) {
    messages.push({ role: "user", content: text });
    // An app without an agent object calls `generateText` here, with its own settings and these messages.
    const result = await agent.generate({ messages, options: context });
    messages.push(...result.responseMessages);
    return result.text;
  }
{% endblock %}
