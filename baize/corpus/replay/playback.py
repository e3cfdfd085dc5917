"""The invoker of a replay. It holds no connection and no credential."""

from baize import jsontext
from baize.corpus.replay.given import STAND_IN
from baize.corpus.replay.live import LiveReads
from baize.corpus.replay.recording import Recording, Scope
from baize.errors import Invalid
from baize.evidence.case import Case
from baize.jsontext import Json
from baize.outbound.request import Request
from baize.tools.contract import Context, Contract, Effect, Result
from baize.tools.results import READ_RESULT
from baize.tools.toolbox import Toolbox

NOT_RECORDED = "not_recorded"
RECORDED_LATER = "recorded_later"  # Only from after a write that the candidate had not made.
_NO_ANSWER = "This is a rehearsal, and it has no answer to this call."


class Playback:
    def __init__(self, case: Case, toolbox: Toolbox, recording: Recording, live: LiveReads | None) -> None:
        self._case = case
        self._toolbox = toolbox
        self._recording = recording
        self._live = live
        self.live_reads = 0

    def prepare(self, contract: Contract, arguments: Json) -> Request:
        return Request("REPLAY", contract.name, body=jsontext.encode(arguments))

    def lacks_login(self, user: str | None) -> bool:
        return False

    def send(self, contract: Contract, request: Request, context: Context) -> Result:
        name, arguments = contract.name, jsontext.loads(request.body or b"{}")
        if context.effect is Effect.WRITE or name in self._case.writes:
            return self._write(name, arguments)
        if recorded := self._recording.read(name, arguments):
            return recorded
        real = STAND_IN not in jsontext.dumps(arguments)
        if self._live and real and (fresh := self._live.read(name, arguments, context)):
            self.live_reads += 1
            return fresh
        return Result.failure(
            RECORDED_LATER if self._recording.has(name, arguments) else NOT_RECORDED, _NO_ANSWER
        )

    def recall(self, arguments: Json) -> Json:
        """A case holds a cut result as the model saw it, and whatever more of it the model asked for."""
        recorded = self._recording.read(READ_RESULT.name, arguments)
        if not recorded or recorded.is_error:
            raise Invalid(_NO_ANSWER, NOT_RECORDED)
        return recorded.content

    def close(self) -> None:
        pass

    def _write(self, name: str, arguments: Json) -> Result:
        pick = self._toolbox.pick(name, arguments)
        scope = Scope(pick.tool.connector_id, pick.resource, pick.resource_kind)
        if recorded := self._recording.write(name, arguments, scope):
            return recorded
        stub = (self._case.stub_results or {}).get(name, {"ok": True})
        return Result((stub if isinstance(stub, dict) else {"result": stub}) | {"_stub": True})
