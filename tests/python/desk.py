"""A router and one specialist on Pydantic AI, with a scripted model that calls no host."""

from pydantic_ai import Agent, models
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

models.ALLOW_MODEL_REQUESTS = False


def build(report=lambda kind, **fields: None):
    def scripted(agent, tool, argument):
        def respond(messages, info):
            last = messages[-1].parts[-1]
            if last.part_kind == "user-prompt" and "refund" in last.content:
                value = last.content if argument == "request" else last.content.split()[-1]
                part = ToolCallPart(tool, {argument: value})
            else:
                part = TextPart(f"{agent}: {last.content}")
            report("model_call", agent=agent, model="scripted", input_tokens=100, output_tokens=10)
            return ModelResponse(parts=[part], usage=RequestUsage(input_tokens=100, output_tokens=10))

        return Agent(FunctionModel(respond, model_name="scripted"), name=agent)

    router = scripted("router", "ask_returns", "request")
    returns = scripted("returns", "refund", "order")

    @returns.tool_plain
    def refund(order: str) -> str:
        report("tool_call", agent="returns", name="refund", args={"order": order}, writes=True)
        return f"refunded {order}"

    @router.tool_plain
    async def ask_returns(request: str) -> str:
        return (await returns.run(request)).output

    return router


def export_spans():
    """As in production: the exporter takes its address from the standard variables."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()
