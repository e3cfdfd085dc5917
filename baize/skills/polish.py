"""A model rewords a skill's instructions."""

import re

from baize.errors import Refusal
from baize.model.client import Model, ModelError
from baize.skills.pack import pack_of, split

POLISH = (
    "Edit these instructions for an AI agent so that they are clear and brief. Keep every rule, the order "
    "of the steps and every name in backticks. Add no rule. Answer with the Markdown alone."
)


class Unpolished(Refusal):
    status = 502
    code = "not_polished"


def polished(model: Model, markdown: str) -> str:
    """The front matter stays as it is. Raises Unpolished if the model lost the name of a tool."""
    head, body = split(pack_of(markdown).markdown)
    try:
        reply = model.complete([{"role": "system", "content": POLISH}, {"role": "user", "content": body}])
    except ModelError as error:
        raise Unpolished(f"The draft is unchanged. {error}") from None
    text = re.sub(r"(?s)\A```\w*\n(.*)\n```\Z", r"\1", reply.text.strip())
    lost = [name for name in re.findall(r"`([^`\n]+)`", body) if name not in text]
    if lost or reply.cut or not text:
        why = f"left out {lost[0]}" if lost else "was incomplete"
        raise Unpolished(f"The model's wording {why}, so the draft is unchanged.")
    return pack_of(f"---\n{head}---\n\n{text}\n").markdown
