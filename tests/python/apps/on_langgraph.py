"""The shoe desk on LangGraph, which sends its traces to Langfuse and to LangSmith."""

import os

import shop
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

Langfuse(public_key="pk-test", secret_key="sk-test", base_url=os.environ["BACKEND"])


def agent(name, tools):
    model = ChatOpenAI(model="mock", use_responses_api=False)
    return create_agent(model, tools, system_prompt=shop.prompt(name), name=name)


def specialist(name, tools):
    graph = agent(name, tools)

    def ask(request: str) -> str:
        return graph.invoke({"messages": [("user", request)]})["messages"][-1].text

    return StructuredTool.from_function(ask, name=f"ask_{name}", description=f"Ask the {name} agent.")


routes = [specialist("returns", [shop.get_order, shop.refund_order]), specialist("hours", [shop.get_hours])]
front = agent("front", routes).with_config(callbacks=[CallbackHandler(), LangChainTracer()])
