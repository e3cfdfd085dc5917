"""Which cases are played."""

from collections.abc import Iterator, Sequence

from baize.corpus import entries
from baize.corpus.replay.candidate import Candidate
from baize.corpus.service import Corpus
from baize.errors import Invalid, NotFound, TooLarge
from baize.evidence.case import Case
from baize.evidence.packages import Package
from baize.evidence.report import Result
from baize.skills.pack import Pack
from baize.store.database import Reader

MOST_CASES = 10_000


def stored_ids(db: Reader, case_ids: Sequence[str] | None, of_agent: str | None) -> list[str]:
    query = (
        "SELECT id FROM cases WHERE outcome != 'draft' AND (?1 IS NULL OR coalesce(agent_id, ?1) = ?1)"
        " ORDER BY n LIMIT ?2"
    )
    ids = [row[0] for row in db.all(query, of_agent, MOST_CASES + 1)] if case_ids is None else case_ids
    if len(ids) > MOST_CASES:
        raise TooLarge(
            f"One replay plays at most {MOST_CASES:,} stored cases. Choose some by id or by agent."
        )
    if not ids:
        whose = f" of {of_agent}" if of_agent else ""
        raise Invalid(
            f"There is no confirmed case{whose} to replay. Freeze some runs and confirm them first."
        )
    return list(ids) if case_ids is None else [entries.load(db, id).id for id in dict.fromkeys(ids)]


def stored(corpus: Corpus, ids: Sequence[str]) -> Iterator[Package | Result]:
    for id in ids:
        try:
            yield corpus.get(id)
        except NotFound:
            yield Result(id, error="The case was deleted before its turn came.")


def evaluation(
    pack: Pack, case_ids: Sequence[str] | None, candidate: Candidate
) -> tuple[Candidate, list[Case]]:
    """The candidate with the skill loaded and its reads live, and the cases of the skill's EVAL.yaml."""
    if not (cases := pack.cases()):
        raise Invalid(f"The skill {pack.skill.id} has no EVAL.yaml. Put one beside its SKILL.md.", "no_eval")
    if unknown := [id for id in case_ids or () if id not in {case.id for case in cases}]:
        raise NotFound("case", unknown[0])
    changes = {"drafts": [*candidate.drafts, pack.named], "live_reads": True}
    return candidate.model_copy(update=changes), [
        case for case in cases if not case_ids or case.id in case_ids
    ]
