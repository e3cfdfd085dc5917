"""The chat adapter protocol, through which a small program bridges any messenger."""

import hashlib
from collections.abc import Iterator

from pydantic import BaseModel, Field, ValidationError

from baize import jsontext
from baize.channels.chat import origins
from baize.channels.chat.links import Identity
from baize.channels.chat.reception import Heard, Outcome, Receipt, Reception
from baize.channels.chat.settings import AdapterSettings
from baize.channels.outbox import deliveries
from baize.channels.outbox.deliveries import Delivery, Parcel
from baize.channels.outbox.destination import post
from baize.channels.schemes import Headers, timestamped
from baize.errors import Invalid
from baize.jsontext import Json
from baize.outbound.http import Http
from baize.runs.approvals import Kind
from baize.runs.run import Run, Status
from baize.store.database import Tx
from baize.store.events import Event

SCHEME = timestamped("X-Baize-Channel")


class Happening(BaseModel):
    event: str


class Peer(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(min_length=1, max_length=256)
    name: str | None = None


class Inbound(BaseModel, coerce_numbers_to_str=True):
    account: str | None = Field(None, max_length=256)
    peer: Peer
    text: str | None = None
    idempotency_key: str | None = Field(None, max_length=1000)
    context_token: str | None = Field(None, max_length=8192)


class Adapter:
    def __init__(self, settings: AdapterSettings, reception: Reception) -> None:
        self.settings = settings
        self.name = f"chat:{settings.id}"
        self._reception = reception
        self._secrets = [one for one in (settings.secret, (settings.previous_secret or "").strip()) if one]
        self._http = Http(settings.tls)

    def receive(self, headers: Headers, body: bytes) -> Receipt:
        SCHEME.verify(self._secrets, headers, body)
        try:
            said = jsontext.receive(body)
            if Happening.model_validate(said).event != "message":
                return Receipt(Outcome.IGNORED, "Only the event `message` starts a run.")
            message = Inbound.model_validate(said)
        except ValidationError as error:
            raise Invalid.of(error) from None
        except ValueError as error:
            raise Invalid(f"The body is not JSON: {error}.") from None
        account, peer = message.account or "", message.peer
        address: Json = {"account": account, "peer": {"id": peer.id}}
        if message.context_token:
            address["context_token"] = message.context_token
        signed = headers.get(SCHEME.timestamp_header, "").strip().encode() + body
        heard = Heard(
            Identity(self.settings.id, account, peer.id),
            (peer.name or "")[:80],
            message.text or "",
            (account, peer.id),
            message.idempotency_key or hashlib.sha256(signed).hexdigest(),
            address,
        )

        def tell(tx: Tx, text: str) -> None:
            deliveries.add(tx, self.name, _parcel("notify", address, text, None))

        return self._reception.receive(self.settings, heard, tell)

    def wants(self, event: Event) -> bool:
        return bool(event.ends) or event.type == "hitl.waiting"

    def parcels(self, run: Run, event: Event) -> Iterator[Parcel]:
        if not (address := origins.address_of(self._reception.store, run, self.settings.id)):
            return
        if event.ends:
            kind = "assistant" if event.ends == Status.SUCCEEDED else "notify"
            yield _parcel(kind, address, origins.ending(run), run)
        else:
            asked = event.data
            need = "needs approval" if asked["kind"] == Kind.APPROVAL else "may or may not have taken effect"
            card = f"{self._reception.public_url}/ui/approvals/{asked['approval_id']}"
            yield _parcel("notify", address, f"{asked['tool_name']} {need}. Decide here: {card}", run)

    def send(self, delivery: Delivery) -> None:
        body = delivery.body.encode()
        headers = SCHEME.sign(self.settings.secret, body) | {"X-Baize-Channel-Delivery": delivery.id}
        post(self._http, self.settings.outbound_url, headers, body, self.settings.timeout_s)


def _parcel(kind: str, address: Json, text: str, run: Run | None) -> Parcel:
    ids = {"conversation_id": run.conversation_id if run else "", "run_id": run.id if run else ""}
    line = jsontext.digest((address["account"], address["peer"]))
    return Parcel(
        line, kind, run.id if run else None, jsontext.dumps({"kind": kind, "text": text} | ids | address)
    )
