{% extends "init/recipes/base.py" %}
{% block last_imports %}
from pydantic_ai import Agent, InstrumentationSettings, ModelMessage
{% endblock %}
{% block turns %}
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    # If your tools expect an object of your own as `deps`, build it here.
    deps: Any = context
    history: list[ModelMessage] = []

    def answer(text: str, traceparent: str) -> str:
        result = entry.run_sync(text, message_history=history, deps=deps)
        history.extend(result.new_messages())
        return str(result.output)
{% endblock %}
