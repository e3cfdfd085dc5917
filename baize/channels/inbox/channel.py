"""Turns a request into a delivery: verified, masked, judged by the filters and worded for the model."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError

from baize import jsontext
from baize.channels.inbox import senders, untrusted
from baize.channels.inbox.repeats import Identity, State, mark
from baize.channels.inbox.settings import SUBJECTS, InboxChannel
from baize.channels.inbox.templates import Template, TemplateFailed
from baize.channels.schemes import Headers
from baize.errors import Forbidden, Invalid
from baize.evidence import matcher
from baize.evidence.matcher import Fields
from baize.jsontext import Json
from baize.runs.lifecycle import TITLE_LENGTH
from baize.tools.masking import Masker

FORM = "application/x-www-form-urlencoded"
MOST_METADATA = 65_536  # Bytes.


class Message(BaseModel, coerce_numbers_to_str=True):
    """The body in the scheme `baize`."""

    input: str = Field(max_length=150_000)
    idempotency_key: str | None = Field(None, max_length=1000)
    external_id: str | None = Field(None, max_length=1000)
    metadata: Json | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    identity: Identity
    event: str
    title: str
    key: str  # Of its conversation. Empty for one of its own.
    input: str
    payload: Any
    metadata: Json | None
    unwanted: str | None  # Why it starts nothing.
    notes: list[str]


class Channel:
    def __init__(self, settings: InboxChannel, mask_keys: list[str]) -> None:
        self.settings = settings
        self._scheme = settings.verifier
        self._secrets = settings.secrets
        self._sender = senders.SENDERS[settings.scheme]
        self._masker = Masker(mask_keys, also=self._secrets)
        self._own = {part: self._compile(part, text) for part, text in settings.template if text is not None}
        usual = {
            "input": senders.INPUT,
            "title": self._sender.title,
            "conversation": self._sender.conversation,
        }
        self._usual = {} if settings.scheme == "baize" else {part: Template(usual[part]) for part in usual}

    def verified(self, headers: Headers, body: bytes) -> bytes:
        """The payload. Raises Unauthorized."""
        payload = body
        is_forge = self.settings.scheme in ("github", "gitea")
        if is_forge and headers.get("Content-Type", "").startswith(FORM) and body.startswith(b"payload="):
            payload = _form(body).get("payload", "").encode()
        self._scheme.verify(self._secrets, headers, payload if self.settings.scheme == "gitea" else body)
        return payload

    def read(self, headers: Headers, body: bytes) -> Delivery:
        """Raises a Refusal only in the scheme `baize`, as other senders cannot mend what they send."""
        message, raw = _message(body) if self.settings.scheme == "baize" else (None, _parsed(headers, body))
        payload = self._masker.mask(raw)
        named = headers.get(self._scheme.event_header, "") if self._scheme.event_header else ""
        event = _line(named or matcher.text_of(matcher.lookup(payload, self._sender.event_path)) or "")
        values: Json = {"event": event, "payload": payload}
        metadata = payload.get("metadata") if message else None
        notes: list[str] = []

        def render(part: str, otherwise: str) -> str:
            for template in filter(None, (self._own.get(part), self._usual.get(part))):
                try:
                    if (text := template.render(values)) or part == "conversation":
                        return text
                except TemplateFailed as failure:
                    if template is self._own.get(part):
                        notes.append(f"template.{part} failed, so the default was used: {failure}.")
            return otherwise

        title = _line(render("title", payload["input"] if message else "")).strip(": ")
        values["title"] = title = title or f"Delivery to {self.settings.id}"
        data = render("input", jsontext.dumps(metadata) if metadata else "")
        request = message.input if message else ""
        opening = self.settings.instructions or ("" if message else "A webhook arrived. Deal with it.")
        shown = data and untrusted.wrap(data, f"webhook:{self.settings.id}")
        return Delivery(
            identity=self._identity(headers, body, raw, message),
            event=event,
            title=title,
            key=render("conversation", (message and message.external_id) or ""),
            input="\n\n".join(filter(None, (opening, request, shown))),
            payload=payload,
            metadata=metadata,
            unwanted=self._unwanted(values),
            notes=notes,
        )

    def _compile(self, part: str, source: str) -> Template:
        where = f"inbox.{self.settings.id}.template.{part}"
        known = {*SUBJECTS} if part == "title" else {*SUBJECTS, "title"}
        try:
            template = Template(source)
        except TemplateFailed as failure:
            raise Invalid(f"{where}: {failure}") from None
        if unknown := sorted(template.names - known):
            raise Invalid(f"{where}: there is no `{unknown[0]}`. Did you mean `payload.{unknown[0]}`?")
        return template

    def _identity(self, headers: Headers, body: bytes, payload: Any, message: Message | None) -> Identity:
        scheme = self._scheme
        if message and message.idempotency_key:
            return Identity([mark("key", message.idempotency_key)], content=mark("body", body))
        if message:  # All that the signature covers, which stays the same under either secret.
            return Identity([mark(headers.get(scheme.timestamp_header, "").strip(), body)])
        id = headers.get(scheme.id_header, "").strip() if scheme.id_header else ""
        if "{id}" in scheme.signed:
            return Identity([mark("id", id)])
        if self.settings.scheme == "alertmanager" and (alerts := _alerts(payload)):
            return Identity([], alerts)
        # An id that is not signed can be changed by whoever replays the request.
        return Identity([mark("body", body), *([mark("id", id)] if id else [])])

    def _unwanted(self, values: Json) -> str | None:
        if values["event"] in self._sender.pings:
            return "It only tests the connection."
        for rule in self.settings.ignore:
            if matcher.matches(rule, values):
                return f"It matches `ignore`: {' and '.join(_seen(values, path) for path in rule)}."
        misses = [_first_miss(rule, values) for rule in self.settings.only]
        if misses and all(misses):
            seen = ", ".join(_seen(values, path) for path in dict.fromkeys(misses))
            return f"It does not match `only`: {seen}."
        return None


def _message(body: bytes) -> tuple[Message, Json]:
    try:
        raw = jsontext.receive(body)
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}.") from None
    if not isinstance(raw, dict):
        raise Invalid('The body must be an object, such as {"input": "The printer is down."}.')
    if raw.get("action") == "resume":
        raise Forbidden("An inbox secret cannot decide an approval. A person does, with their own token.")
    try:
        message = Message.model_validate(raw)
    except ValidationError as error:
        raise Invalid.of(error) from None
    if not message.input.strip():
        raise Invalid("input: say what the agent should do.")
    if message.metadata and len(jsontext.encode(message.metadata)) > MOST_METADATA:
        raise Invalid(f"metadata: at most {MOST_METADATA:,} bytes.")
    return message, raw | {"input": message.input}


def _parsed(headers: Headers, body: bytes) -> Any:
    try:
        return jsontext.receive(body)
    except ValueError:
        fields = _form(body) if headers.get("Content-Type", "").startswith(FORM) else None
        return fields or body.decode(errors="replace")


def _form(body: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(body.decode(errors="replace"), max_num_fields=1000))
    except ValueError:
        return {}


def _alerts(payload: Any) -> list[State]:
    """Alertmanager sends a whole group again and again. It is news only if one of its alerts is."""
    alerts, states = matcher.lookup(payload, "alerts"), []
    for alert in alerts if isinstance(alerts, list) else ():
        *which, status = (matcher.lookup(alert, field) for field in ("fingerprint", "startsAt", "status"))
        if matcher.MISSING in which or status not in ("firing", "resolved"):
            return []
        name, opposite = jsontext.encode(which), "resolved" if status == "firing" else "firing"
        states.append(State(mark(status, name), mark(opposite, name)))
    return states


def _first_miss(rule: Fields, values: Json) -> str:
    return next(
        (path for path, wanted in rule.items() if not wanted.accepts(matcher.lookup(values, path))), ""
    )


def _seen(values: Json, path: str) -> str:
    value = matcher.lookup(values, path)
    return f"{path} is {'missing' if value is matcher.MISSING else matcher.shown(value)}"


def _line(text: str) -> str:
    line = " ".join(text[: TITLE_LENGTH * 10].split())
    return line if len(line) <= TITLE_LENGTH else f"{line[: TITLE_LENGTH - 1]}…"
