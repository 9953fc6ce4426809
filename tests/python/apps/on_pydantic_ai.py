"""The shoe desk on Pydantic AI, which sends its traces to Phoenix."""

import os

import shop
from phoenix.otel import register
from pydantic_ai import Agent, InstrumentationSettings, Tool

provider = register(endpoint=f"{os.environ['BACKEND']}/v1/traces", protocol="http/protobuf")
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))


def agent(name, tools):
    return Agent("openai-chat:mock", name=name, instructions=shop.prompt(name), tools=tools)


def specialist(name, tools):
    own = agent(name, tools)

    async def ask(request: str) -> str:
        return (await own.run(request)).output

    return Tool(ask, name=f"ask_{name}", description=f"Ask the {name} agent.")


routes = [specialist("returns", [shop.get_order, shop.refund_order]), specialist("hours", [shop.get_hours])]
front = agent("front", routes)
