"""The ledger's schema, one entry a version. Times are seconds since the epoch.

Large values come last in a row, so that reading the other columns never touches them.
"""

from tracescore.store.database import Migration

_VERSION_1 = (
    """CREATE TABLE scores (
        id INTEGER PRIMARY KEY,
        trace_id TEXT NOT NULL,
        span_id TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        scored_at REAL NOT NULL,
        agent TEXT NOT NULL,
        label TEXT NOT NULL,
        value REAL NOT NULL,
        reason TEXT,
        work_item_id TEXT NOT NULL,
        details TEXT,
        explanation TEXT NOT NULL,
        UNIQUE (trace_id, span_id, name, version)
    )""",
    "CREATE INDEX scores_by_time ON scores (scored_at)",
    # Led by the time, so that a write only appends. It holds every column that failures are filtered by.
    """CREATE INDEX scores_not_passed ON scores (scored_at, id, label, agent, name, version, reason)
        WHERE label <> 'pass'""",
    """CREATE TABLE score_counts (
        id INTEGER PRIMARY KEY,
        agent_key TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        hour INTEGER NOT NULL,
        agent TEXT NOT NULL,
        passed INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        skipped INTEGER NOT NULL,
        errors INTEGER NOT NULL,
        UNIQUE (agent_key, name, version, hour)
    )""",
    "CREATE INDEX score_counts_by_time ON score_counts (hour)",
    """CREATE TABLE closed_traces (
        id INTEGER PRIMARY KEY,
        trace_id BLOB NOT NULL,
        expires_at REAL NOT NULL,
        memory BLOB NOT NULL
    )""",
    "CREATE INDEX closed_traces_by_trace ON closed_traces (trace_id)",
    "CREATE INDEX closed_traces_by_expiry ON closed_traces (expires_at)",
    """CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        destination TEXT NOT NULL,
        score_count INTEGER NOT NULL,
        created_at REAL NOT NULL,
        due_at REAL NOT NULL DEFAULT 0,
        waiting_since REAL,
        refusal TEXT,
        claimed_by TEXT,
        scores BLOB NOT NULL
    )""",
    "CREATE INDEX outbox_by_destination ON outbox (destination, refusal, id, due_at, score_count, created_at)",
    """CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        trace_id TEXT NOT NULL,
        span_id TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        queue TEXT NOT NULL,
        claimed_by TEXT,
        created_at REAL NOT NULL,
        size INTEGER NOT NULL,
        definition TEXT NOT NULL,
        run BLOB NOT NULL,
        UNIQUE (trace_id, span_id, name, version)
    )""",
    "CREATE INDEX jobs_by_queue ON jobs (queue, id, size, created_at)",
    """CREATE TABLE kept_runs (
        id INTEGER PRIMARY KEY,
        trace_id TEXT NOT NULL,
        span_id TEXT NOT NULL,
        agent TEXT NOT NULL,
        kept_at REAL NOT NULL,
        size INTEGER NOT NULL,
        run BLOB NOT NULL,
        UNIQUE (trace_id, span_id)
    )""",
    "CREATE INDEX kept_runs_by_time ON kept_runs (kept_at, size)",
    """CREATE TABLE judge_usage (
        judge TEXT NOT NULL,
        day INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        PRIMARY KEY (judge, day)
    )""",
    """CREATE TABLE digests (
        agent TEXT NOT NULL,
        version TEXT NOT NULL,
        digest TEXT NOT NULL,
        PRIMARY KEY (agent, version)
    )""",
    """CREATE TABLE replicas (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        alive INTEGER NOT NULL,
        beat INTEGER NOT NULL,
        report TEXT NOT NULL
    )""",
)

MIGRATIONS: tuple[Migration, ...] = (_VERSION_1,)
