{% extends "init/recipes/base.py" %}
{% block first_imports %}
import asyncio
{% endblock %}
{% block imports %}
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from openinference.instrumentation.langchain import LangChainInstrumentor
{% endblock %}
{% block instrument %}
    LangChainInstrumentor().instrument(tracer_provider=provider)
{% endblock %}
{% block turns %}
    graph: Pregel[Any, Any, Any, Any] = entry
    # The graph's state lasts from turn to turn, and stays out of the app's own store.
    graph.checkpointer = InMemorySaver()
    config: RunnableConfig = {"configurable": {**context, "thread_id": os.environ["ONEFOLD_CONVERSATION"]}}
    loop = asyncio.new_event_loop()

    def answer(text: str, traceparent: str) -> str:
        turn = graph.ainvoke({"messages": [{"role": "user", "content": text}]}, config, context=context or None)
        state = loop.run_until_complete(turn)
        return str(state["messages"][-1].text)
{% endblock %}
