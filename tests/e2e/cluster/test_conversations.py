"""Conversations whose turns land on three replicas, one of which is killed."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.chats import FEW_CALLS, VERIFY_FIRST, chat, manifest_text, scored_file
from support.postgres import query
from support.processes import eventually

MANIFEST = manifest_text(VERIFY_FIRST, FEW_CALLS, conversation={"idle": "15s"})
SCRIPTS = [("verify", "", "refund"), ("look", "", "refund"), ("", "verify", "")]
COLUMNS = ("trace_id", "span_id", "name", "label", "explanation")


def test_each_conversation_gets_one_score_and_each_turn_the_files(tmp_path, fleet):
    chats = [chat(f"chat-{number}", *SCRIPTS[number % 3]) for number in range(30)]
    rows = scored_file(tmp_path, [trace for traces in chats for trace in traces], MANIFEST)
    assert Counter((row["name"], row["label"]) for row in rows) == {
        ("first", "pass"): 80,
        ("first", "fail"): 10,
        ("few", "pass"): 10,
        ("few", "fail"): 20,
    }
    replicas = [fleet.replica(manifest=MANIFEST) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda replica: replica.start(), replicas))
    fleet.wait_until_shared(replicas)

    # Half of the conversations are open in the ledger when the replica dies. The others lose turns in its buffer.
    fleet.write(*(trace.request() for traces in chats[:15] for trace in traces[:2]))
    eventually(lambda: fleet.count("turns") == 30, 60, "the first turns")
    fleet.write(*(trace.request() for number, traces in enumerate(chats) for trace in traces[2 * (number < 15) :]))
    eventually(lambda: replicas[0].metric("tracescore_open_traces"), 30, "turns in the first replica's buffer")
    replicas[0].kill()

    eventually(lambda: fleet.count("turns") == 90 and not fleet.count("open_conversations"), 180, "the last scores")
    assert fleet.count("waiting_runs") == 0
    recorded = query(fleet.url, f"SELECT {', '.join(COLUMNS)} FROM scores")
    assert Counter(recorded) == Counter(tuple(row[column] for column in COLUMNS) for row in rows)
