from flask import Response, render_template, url_for
from pydantic import BaseModel

from baize.access.roles import May, User
from baize.channels.chat.service import NewLink
from baize.console.answers import go
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


class Invited(BaseModel):
    token: str = ""


@routes("GET /ui/chat", May.ENTER)
def index(parts: Parts, user: User, query: Paging) -> str:
    return render_template(
        "chat/index.html",
        messengers=parts.chat.messengers,
        found=parts.chat.links.search(user, query.limit, query.cursor),
        users=parts.users.everyone() if user.may(May.CONFIGURE) else [],
    )


@routes("POST /ui/chat/links", May.CONFIGURE)
def link(parts: Parts, user: User, body: NewLink) -> Response:
    made = parts.chat.link(body, user.name)
    return go(url_for(".index"), f"{made.peer} is linked to {made.user}.")


@routes("POST /ui/chat/links/<id>/remove", May.ENTER)
def unlink(parts: Parts, user: User, id: str) -> Response:
    parts.chat.links.remove(id, user)
    return go(url_for(".index"), "The link is removed.")


@routes("GET /ui/chat/link", May.ENTER)
def invited(parts: Parts, query: Invited) -> str:
    return render_template("chat/link.html", invitation=parts.chat.links.read(query.token), token=query.token)


@routes("POST /ui/chat/link", May.ENTER)
def confirm(parts: Parts, user: User, body: Invited) -> str:
    return render_template("chat/code.html", code=parts.chat.links.confirm(body.token, user))
