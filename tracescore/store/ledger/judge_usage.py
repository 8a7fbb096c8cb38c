"""Tokens that each judge has used, so that a restart does not refill the day's budget."""

from sqlalchemy import select

from tracescore.store.ledger.schema import JUDGE_USAGE
from tracescore.store.ledger.table import TableStore


class JudgeUsage(TableStore):
    """A `day` is a number of days since the epoch."""

    def spent(self, judge: str, day: int) -> int:
        usage = JUDGE_USAGE.c
        with self._database.reading() as transaction:
            rows = transaction.rows(select(usage.tokens).where(usage.judge == judge, usage.day == day))
        return int(rows[0][0]) if rows else 0

    def spend(self, judge: str, day: int, tokens: int) -> None:
        usage = JUDGE_USAGE.c
        with self._database.writing() as transaction:
            transaction.execute(JUDGE_USAGE.delete().where(usage.day < day - 7))
            transaction.execute(
                transaction.upsert(JUDGE_USAGE)
                .values(judge=judge, day=day, tokens=tokens)
                .on_conflict_do_update(index_elements=["judge", "day"], set_={"tokens": usage.tokens + tokens})
            )
