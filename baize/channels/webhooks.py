"""Event webhooks: each event of a run, and then its end."""

import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache

from baize import jsontext
from baize.channels.outbox.deliveries import Delivery, Parcel
from baize.channels.outbox.destination import post
from baize.channels.outbox.settings import RUN_ENDED, WebhookSettings
from baize.outbound.http import Http
from baize.outbound.signatures import standard_headers, standard_signature
from baize.runs.run import Run
from baize.store.events import Event


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        self.settings = settings
        self.name = f"webhook:{settings.id}"
        self._http = Http(settings.tls)
        self._passes = cache(lambda type: any(fnmatchcase(type, glob) for glob in settings.events))

    def wants(self, event: Event) -> bool:
        return self._passes(event.type) or bool(event.ends and self._passes(RUN_ENDED))

    def parcels(self, run: Run, event: Event) -> Iterator[Parcel]:
        if self._passes(event.type):
            body = f'{{"run_id":"{run.id}","index":{event.seq},"event":{event.to_json()}}}'
            yield Parcel(run.id, event.type, run.id, body)
        if event.ends and self._passes(RUN_ENDED):
            end = {"run_id": run.id, "ended": True, "status": event.ends}
            yield Parcel(run.id, RUN_ENDED, run.id, jsontext.dumps(end))

    def send(self, delivery: Delivery) -> None:
        body, now = delivery.body.encode(), int(time.time())
        headers = standard_headers(self.settings.secret, delivery.id, now, body)
        if previous := self.settings.previous_secret:
            headers["webhook-signature"] += f" {standard_signature(previous, delivery.id, now, body)}"
        post(self._http, self.settings.url, headers, body, self.settings.timeout_s)
