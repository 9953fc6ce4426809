{% extends "init/adapter.py" %}
{% block summary %}Name your agent in `start_conversation`{% endblock %}
{% block conversation %}

{% block imports %}
{% endblock %}
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
{% block last_imports %}
{% endblock %}


def start_conversation(context: dict[str, Any]) -> Callable[[str, str], str]:
    """Set up one conversation, and return the function that answers each user turn.

    `context` holds the task's extra keys, such as the customer who is signed in.
    """
    # This comes before the app's own tracing, and so takes its place. onefold gives the exporter its address.
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
{% block instrument %}
{% endblock %}

    # The agent that gets the user's first message.
    from {{ agent.module }} import {{ agent.name }} as entry

{% block turns %}
{% endblock %}

    return answer
{% endblock %}
