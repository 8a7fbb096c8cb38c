"""Tokens that each judge has used, so that a restart does not refill the day's budget."""

from tracescore.store.ledger.table import Table


class JudgeUsage(Table):
    def spent(self, judge: str, day: int) -> int:
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT tokens FROM judge_usage WHERE judge = ? AND day = ?", judge, day)
        return int(rows[0][0]) if rows else 0

    def spend(self, judge: str, day: int, tokens: int) -> None:
        with self._database.writing() as transaction:
            transaction.execute("DELETE FROM judge_usage WHERE day < ?", day - 7)
            transaction.execute(
                "INSERT INTO judge_usage (judge, day, tokens) VALUES (?, ?, ?)"
                " ON CONFLICT (judge, day) DO UPDATE SET tokens = judge_usage.tokens + excluded.tokens",
                judge,
                day,
                tokens,
            )
