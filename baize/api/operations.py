from flask import Response

from baize.access.roles import May
from baize.operations import overview
from baize.operations.overview import Overview, Question
from baize.web.parts import Parts
from baize.web.routes import Routes

routes = Routes()


@routes("GET /readyz", None)
def ready(parts: Parts) -> dict[str, str]:
    """Whether new work can be taken.

    503, with the reason, while the database cannot be written or the worker is stopping.
    """
    parts.upkeep.readiness.require()
    return {"status": "ok"}


@routes("GET /metrics", May.SEE_ALL)
def metrics(parts: Parts) -> Response:
    """The figures of all workers, in Prometheus's text format."""
    from baize.operations.metrics import CONTENT_TYPE, Figures

    figures = Figures(parts.store, [agent.id for agent in parts.agents.all()])
    return Response(figures.exposition(), content_type=CONTENT_TYPE)


@routes("GET /v0/overview", May.SEE_ALL)
def summary(parts: Parts, query: Question) -> Overview:
    """Runs by outcome, approval waits, tool errors and tokens, by hour or by day."""
    return overview.of(parts.store, query.period)
