"""Skills for an app that has none: put `index()` in the system prompt, and offer `load_skill` as a tool."""

from pathlib import Path

SKILLS = {path.parent.name: path for path in sorted((Path(__file__).parent / "skills").glob("*/SKILL.md"))}


def index() -> str:
    lines = ["Before you act on one of these topics, call load_skill with its name."]
    for name, path in SKILLS.items():
        header = path.read_text(encoding="utf-8").split("\n---", 1)[0]
        lines.append(f"- {name}: {header.partition('description:')[2].strip()}")
    return "\n".join(lines)


def load_skill(name: str) -> str:
    """Return a skill's procedure. It arrives as a tool result, so the prompt and its cache stay as they are."""
    if name not in SKILLS:
        return f"There is no such skill. The skills are: {', '.join(SKILLS)}."
    return SKILLS[name].read_text(encoding="utf-8").split("\n---", 1)[1].strip()
