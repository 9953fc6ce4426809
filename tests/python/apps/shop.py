"""What every version of the shoe desk shares: its prompts and its tools."""

from pathlib import Path


def prompt(agent):
    return Path(f"prompts/{agent}.md").read_text()


def get_order(order: str) -> str:
    """Look an order up."""
    return f"Order {order} is {45 if order.endswith('9') else 3} days old."


def refund_order(order: str) -> str:
    """Pay an order back."""
    return f"Refunded {order}, receipt R-7{order[2:]}."


def get_hours() -> str:
    """Give the opening times."""
    return "We open at 09:30."
