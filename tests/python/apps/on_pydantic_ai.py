"""The shoe desk on Pydantic AI, which sends its traces to Phoenix."""

import os

import shop
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from phoenix.otel import register
from pydantic_ai import Agent, InstrumentationSettings, Tool

provider = register(endpoint=f"{os.environ['BACKEND']}/v1/traces", protocol="http/protobuf")
# As Traceloop does, it also adds an exporter to the provider that it finds, so each span arrives twice.
trace.get_tracer_provider().add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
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
