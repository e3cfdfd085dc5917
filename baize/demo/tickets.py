"""The sample ticket service. Its API needs a bearer token; its read-only pages do not."""

import hmac
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import yaml
from flask import Flask, Response, jsonify, render_template, request, url_for
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from werkzeug.exceptions import GatewayTimeout, HTTPException, Unauthorized

from baize.demo.desk import Desk, etag
from baize.errors import Invalid
from baize.jsontext import Json

TOKEN = "demo-tickets-token"
MAX_BODY_BYTES = 100_000
API = frozenset({"list_tickets", "get_ticket", "create_ticket", "update_ticket_status"})

Status = Literal["open", "in_progress", "closed"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Listing(Strict):
    status: Status | None = None
    limit: int = Field(50, ge=1, le=200)
    offset: int = Field(0, ge=0, le=10**9)


class NewTicket(Strict):
    title: str = Field(min_length=1, max_length=200)
    description: str = Field("", max_length=10_000)
    priority: Literal["low", "normal", "high"] = "normal"


class Change(Strict):
    status: Status


def create_app(database: Path | str = ":memory:", token: str = TOKEN, unreliable: int | None = None) -> Flask:
    """A new database is seeded. `GET /_requests` lists the API requests received, oldest first.

    A change to the ticket `unreliable` is applied, and then answered with a 504.
    """
    app = Flask(__name__, template_folder=".", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    desk = Desk(database)
    description = yaml.safe_load(Path(__file__).with_name("tickets.yaml").read_bytes())

    @app.before_request
    def authenticate() -> None:
        given = request.headers.get("Authorization", "")
        guarded = request.endpoint in API or request.endpoint == "logged_requests"
        if guarded and not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            raise Unauthorized("Send the service's token as 'Authorization: Bearer TOKEN'.")

    @app.after_request
    def log(response: Response) -> Response:
        if request.endpoint in API:
            body = "" if response.status_code in (401, 413) else request.get_data(as_text=True)
            key, if_match = request.headers.get("Idempotency-Key"), request.headers.get("If-Match")
            with desk.transaction():
                desk.log(request.method, request.path, body, key, if_match, response.status_code)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[Json, int]:
        code = error.name.lower().replace(" ", "_")
        return {"error": {"code": code, "message": error.description}}, error.code or 500

    @app.errorhandler(ValidationError)
    def invalid(error: ValidationError) -> tuple[Json, int]:
        return {"error": {"code": "invalid_request", "message": Invalid.of(error).message}}, 400

    def written(fields: Strict, write: Callable[[], Json]) -> Response:
        asked = f"{request.method} {request.path} {fields.model_dump_json()}"
        with desk.transaction():
            return _tagged(desk.once(request.headers.get("Idempotency-Key"), asked, write))

    @app.get("/tickets")
    def list_tickets() -> Json:
        listing = Listing.model_validate(request.args.to_dict())
        with desk.transaction():
            tickets, total = desk.page(listing.status, listing.limit, listing.offset)
        return {"tickets": [_shown(ticket) for ticket in tickets], "total": total}

    @app.get("/tickets/<int:number>")
    def get_ticket(number: int) -> Response:
        with desk.transaction():
            return _tagged(desk.get(number))

    @app.post("/tickets")
    def create_ticket() -> tuple[Response, int]:
        new = NewTicket.model_validate_json(request.get_data())
        return written(new, lambda: desk.create(new.title, new.description, new.priority)), 201

    @app.patch("/tickets/<int:number>")
    def update_ticket_status(number: int) -> Response:
        change = Change.model_validate_json(request.get_data())
        answer = written(change, lambda: desk.set_status(number, change.status, request.if_match))
        if number == unreliable:
            raise GatewayTimeout("The ticket service took too long to answer.")
        return answer

    @app.get("/openapi.json")
    def openapi() -> Json:
        return {**description, "servers": [{"url": request.url_root.rstrip("/")}]}

    @app.get("/_requests")
    def logged_requests() -> Json:
        with desk.transaction():
            return {"requests": desk.requests()}

    @app.get("/")
    def index() -> str:
        with desk.transaction():
            tickets, _ = desk.page(None, 200, 0)
        return render_template("tickets.html", tickets=map(_shown, tickets))

    @app.get("/view/<int:number>")
    def view(number: int) -> str:
        with desk.transaction():
            ticket = desk.get(number)
        return render_template("tickets.html", ticket=ticket)

    return app


def _shown(ticket: Json) -> Json:
    fields = {key: value for key, value in ticket.items() if key != "version"}
    return fields | {"html_url": url_for("view", number=ticket["id"], _external=True)}


def _tagged(ticket: Json) -> Response:
    response = jsonify(_shown(ticket))
    response.set_etag(etag(ticket))
    return response
