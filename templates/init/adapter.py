"""Connects your app to `onefold run`. {% block summary %}Fill in `start_conversation`{% endblock %}; the rest can stay."""

from __future__ import annotations

{% block first_imports %}
{% endblock %}
import json
import os
import sys
from collections.abc import Callable
from typing import Any
{% block conversation %}


def start_conversation(context: dict[str, Any]) -> Callable[[str, str], str]:
    """Set up one conversation, and return the function that answers each user turn.

    `context` holds the task's extra keys, such as the customer who is signed in.
    Import your app here, so that onefold can check which copy of it was loaded.

    An app that exports OpenTelemetry spans over OTLP/HTTP needs nothing more. Any other
    reports each call as it happens:

        report("model_call", agent="router", model="...", input_tokens=900, output_tokens=40)
        report("tool_call", agent="returns", name="refund", args={...}, result=..., writes=True)
    """

    def answer(text: str, traceparent: str) -> str:
        # If the app is a service, call $ONEFOLD_SERVICE_URL with a `traceparent` header.
        raise NotImplementedError("call your app here, and return its reply")

    return answer
{% endblock %}


# Events get the real standard output. Whatever the app prints goes to the log.
EVENTS = os.fdopen(os.dup(1), "w", encoding="utf-8")
os.dup2(2, 1)


def report(kind: str, **fields: Any) -> None:
    EVENTS.write(json.dumps({"type": kind, **fields}, default=str) + "\n")
    EVENTS.flush()


def main() -> None:
    messages = map(json.loads, sys.stdin.buffer)
    answer = start_conversation(next(messages)["context"])
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    report("ready", source=[path for path in loaded if path and not path.startswith((sys.prefix, sys.base_prefix))])
    for message in messages:
        report("reply", text=answer(message["text"], message["traceparent"]))


if __name__ == "__main__":
    main()
