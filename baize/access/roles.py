from dataclasses import dataclass
from enum import StrEnum

from baize.errors import Forbidden


class Role(StrEnum):
    VIEWER = "viewer"
    CALLER = "caller"
    OPERATOR = "operator"
    ADMIN = "admin"


class May(StrEnum):
    """What a route asks of its user. The values complete "may not ..."."""

    ENTER = "sign in"
    SEE_ALL = "see other people's work"
    RUN = "start or stop runs"
    APPROVE = "approve writes or judge runs"
    CONFIGURE = "change settings"


GRANTS = {
    Role.VIEWER: {May.ENTER, May.SEE_ALL},
    Role.CALLER: {May.ENTER, May.RUN},
    Role.OPERATOR: {May.ENTER, May.SEE_ALL, May.RUN, May.APPROVE},
    Role.ADMIN: set(May),
}


@dataclass(frozen=True, slots=True)
class User:
    name: str
    role: Role

    @property
    def owner(self) -> str:
        """How conversations and idempotency keys are marked as this person's."""
        return f"user:{self.name}"

    def may(self, action: May) -> bool:
        return action in GRANTS[self.role]

    def require(self, action: May) -> None:
        if not self.may(action):
            raise Forbidden(f"{self.name} has the role {self.role}, which may not {action}.")
