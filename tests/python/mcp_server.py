"""An MCP server on the official SDK, with a read, a write, state, and each kind of result."""

import os

from mcp.server.mcpserver import MCPServer
from mcp.types import (
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
    ToolAnnotations,
)

server = MCPServer("bank", instructions="Amounts are in euros.")
payments = []


@server.tool(name="account.balance", annotations=ToolAnnotations(read_only_hint=True))
def balance(account: str) -> str:
    """Gives an account's balance."""
    return f"{account} has {100 - sum(payments)}, key {os.environ.get('TEST_KEY')}"


@server.tool()
def pay(account: str, amount: int) -> str:
    """Pays from an account."""
    payments.append(amount)
    return f"paid {amount} from {account}"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def statement(months: list, filters: dict) -> CallToolResult:
    """Gives a statement, in every kind of content."""
    terms = TextResourceContents(uri="bank://terms", text="No fees.")
    return CallToolResult(
        content=[
            TextContent(type="text", text="One statement."),
            EmbeddedResource(type="resource", resource=terms),
            ResourceLink(type="resource_link", uri="bank://may.pdf", name="May"),
            ImageContent(type="image", data="AAAA", mime_type="image/png"),
        ],
        structured_content={"closing": 70},
    )


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def silent(fails: bool) -> CallToolResult:
    """Gives a result or an error with no content."""
    return CallToolResult(content=[], is_error=fails)


server.run()
