from dataclasses import dataclass

from pydantic import Field

from baize.access.roles import May, User
from baize.api.runs import Changed
from baize.jsontext import Json
from baize.runs import approvals
from baize.runs.approvals import Approval, Kind
from baize.runs.card import Card, Shown
from baize.runs.decisions import Decision
from baize.runs.service import only_of
from baize.store.stamps import Time, moment
from baize.web.parts import Parts
from baize.web.routes import Paging, Routes

routes = Routes()


class PendingQuery(Paging):
    limit: int = Field(200, ge=1, le=1000)


@dataclass
class ApprovalView:
    approval_id: str
    run_id: str
    tool_call_id: str
    kind: Kind
    state: str
    tool_name: str
    arguments: Json
    request: Shown
    waiting_since: Time
    expires_at: Time | None
    votes: list[str]
    card: Card

    @classmethod
    def of(cls, approval: Approval) -> "ApprovalView":
        card = approval.card
        return cls(
            approval_id=approval.id,
            run_id=approval.run_id,
            tool_call_id=approval.call_id,
            kind=Kind(approval.kind),
            state=approval.state,
            tool_name=card.tool,
            arguments=card.arguments,
            request=card.request,
            waiting_since=moment(approval.created_at),
            expires_at=moment(approval.expires_at) if approval.expires_at else None,
            votes=approval.votes,
            card=card,
        )


@dataclass
class Pending:
    pending: list[ApprovalView]
    count: int
    next_cursor: str | None


@dataclass
class ApprovalList:
    approvals: list[ApprovalView]


@routes("GET /v0/hitl/pending", May.ENTER)
def pending(parts: Parts, user: User, query: PendingQuery) -> Pending:
    """List what waits for a person, oldest first."""
    found = approvals.pending(parts.store, only_of(user), query.limit, query.cursor)
    count = approvals.count_pending(parts.store, only_of(user))
    return Pending([ApprovalView.of(approval) for approval in found.items], count, found.next_cursor)


@routes("GET /v0/runs/<id>/approvals", May.ENTER)
def of_run(parts: Parts, user: User, id: str) -> ApprovalList:
    """List every approval that a run has raised."""
    return ApprovalList(
        list(map(ApprovalView.of, approvals.of_run(parts.store, parts.runs.get(id, user).id)))
    )


@routes("POST /v0/runs/<id>/resume", May.APPROVE)
def resume(parts: Parts, user: User, id: str, body: Decision) -> Changed:
    """Decide an approval, or settle a write in doubt."""
    return Changed.of(parts.decisions.decide(id, body, user))
