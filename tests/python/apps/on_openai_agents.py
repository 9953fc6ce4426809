"""The shoe desk on the OpenAI Agents SDK, with handoffs. The SDK uploads traces to OpenAI unless it is stopped."""

import shop
from agents import Agent, function_tool, set_default_openai_api
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions

set_default_openai_api("chat_completions")


def agent(name, tools, handoffs=()):
    return Agent(
        name=name,
        model="mock",
        instructions=prompt_with_handoff_instructions(shop.prompt(name)),
        tools=[function_tool(getattr(shop, tool)) for tool in tools],
        handoffs=list(handoffs),
    )


returns = agent("returns", ["get_order", "refund_order"])
hours = agent("hours", ["get_hours"])
front = agent("front", [], handoffs=[returns, hours])
