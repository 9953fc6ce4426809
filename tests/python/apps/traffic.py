"""Production for the desk on the OpenAI Agents SDK: plays conversations.json, and sends its traces to the backend."""

import json
import os
from pathlib import Path

from agents import Runner
from on_openai_agents import front
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from phoenix.otel import register

provider = register(endpoint=f"{os.environ['BACKEND']}/v1/traces", protocol="http/protobuf", batch=True)
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)

for number, turns in enumerate(json.loads(Path("conversations.json").read_text())):
    agent, history = front, []
    with using_session(f"session-{number}"):
        for text in turns:
            result = Runner.run_sync(agent, [*history, {"role": "user", "content": text}])
            agent, history = result.last_agent, result.to_input_list()
