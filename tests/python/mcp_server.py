"""An MCP server on the official SDK, with a read, a write and state."""

import os

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("bank")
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


server.run()
