{% extends "init/recipes/base.py" %}
{% block imports %}
from agents import Agent, Runner, TResponseInputItem
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
{% endblock %}
{% block instrument %}
    # It also replaces the SDK's own exporter, which uploads traces to OpenAI.
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
{% endblock %}
{% block turns %}
    # If your tools expect an object of your own as `context`, build it here.
    run_context: Any = context
    current: Agent[Any] = entry
    history: list[TResponseInputItem] = []

    def answer(text: str, traceparent: str) -> str:
        nonlocal current, history
        result = Runner.run_sync(current, [*history, {"role": "user", "content": text}], context=run_context)
        # After a handoff, the next turn goes to the agent that took over.
        current = result.last_agent
        history = result.to_input_list()
        return str(result.final_output)
{% endblock %}
