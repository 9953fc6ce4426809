{% extends "init/recipes/base.mjs" %}
{% block imports %}
import { Mastra } from "@mastra/core/mastra";
import { RequestContext } from "@mastra/core/request-context";
import { DefaultObservabilityInstance, Observability } from "@mastra/observability";
import { OtelExporter } from "@mastra/otel-exporter";

/**
 * Sends the spans to onefold, in place of the app's own exporters.
 *
 * @param {Mastra} mastra
 */
function redirectSpans(mastra) {
  const tracing = new DefaultObservabilityInstance({ name: "default", serviceName: "onefold" });
  for (const name of mastra.observability.listInstances().keys()) {
    mastra.observability.unregisterInstance(name);
  }
  mastra.observability.registerInstance("default", tracing, true);
  // Mastra does not read OpenTelemetry's variables itself.
  const endpoint = process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ?? "";
  const exporter = new OtelExporter({
    provider: { custom: { endpoint, protocol: "http/protobuf" } },
    signals: { logs: false },
  });
  mastra.registerExporter(exporter, tracing, new Observability({}));
  return tracing;
}
{% endblock %}
{% block start_tracing %}
{% endblock %}
{% block turns %}
  const tracing = redirectSpans(entry.getMastraInstance() ?? new Mastra({ agents: { entry } }));
  /** @type {RequestContext<any>} */
  const requestContext = new RequestContext(Object.entries(context));
  const thread = process.env.ONEFOLD_CONVERSATION ?? "";
  // An agent with memory keeps the history itself.
  const memory = entry.hasOwnMemory() ? { thread, resource: thread } : undefined;
  /** @type {import("@mastra/core/agent").MastraDBMessage[]} */
  let history = [];

  /** @param {string} text */
  async function answer(text) {
    const result = await entry.generate([...history, { role: "user", content: text }], { requestContext, memory });
    history = memory ? [] : result.messages;
    return result.text;
  }
{% endblock %}
