"""Fills in the plain adapter with an app whose only tracing is the tool that the command line names."""

import sys

import adapter
import shop
from pydantic_ai import Agent


def start_conversation(context):
    if sys.argv[1] == "phoenix":
        from phoenix.otel import register

        register(protocol="http/protobuf")
    else:
        from langfuse import Langfuse

        langfuse = Langfuse(public_key="pk-test", secret_key="sk-test")
        if sys.argv[1] == "langfuse-prompt":
            langfuse.get_prompt("returns", fallback="You are a fallback.", max_retries=0)

    Agent.instrument_all()
    tools = [shop.get_order, shop.refund_order]
    returns = Agent("openai-chat:mock", name="returns", instructions=shop.prompt("returns"), tools=tools)
    return lambda text, traceparent: returns.run_sync(text).output


adapter.start_conversation = start_conversation
adapter.main()
