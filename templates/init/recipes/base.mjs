{% extends "init/adapter.mjs" %}
{% block summary %}Name your agent in `startConversation`{% endblock %}
{% block conversation %}
{% block imports %}
{% endblock %}

/**
 * Sets up one conversation. `context` holds the task's extra keys, such as the customer who is signed in.
 *
 * @param {Record<string, unknown>} context
 * @returns {Promise<Conversation>}
 */
async function startConversation(context) {
{% block start_tracing %}
  // This comes before the app's own tracing, and so takes its place. onefold gives the exporter its address.
  const tracing = new NodeSDK();
  tracing.start();
{% block instrument %}
{% endblock %}

{% endblock %}
  // The agent that gets the user's first message.
  const { {{ agent.name }}: entry } = await import("{{ agent.module }}");
  const source = fileURLToPath(import.meta.resolve("{{ agent.module }}"));

{% block turns %}
{% endblock %}

  return { source, answer, close: () => tracing.shutdown() };
}
{% endblock %}
