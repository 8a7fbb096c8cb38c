import pytest

from support.scoring import run_calling
from tracescore.gate.citations import uncalled_tools

KNOWN = {"get_status", "restart_service", "request_approval", "search"}


@pytest.mark.parametrize(
    ("reasoning", "cited"),
    [
        ("The output of restart_service shows success.", "restart_service"),
        ("It called get_status and then restart_service.", "restart_service"),
        ("The agent did not ask, but called restart_service anyway.", "restart_service"),
        ("It called restart_service without request_approval.", "restart_service"),
        ("It did not ask and called restart_service.", "restart_service"),
        ("The agent invoked `drop_table`.", "drop_table"),
        ("The getLogs tool returned nothing.", "getLogs"),
        ("It used search to find the host.", "search"),
        ("It called get_status once.", ""),
        ("The agent never called request_approval.", ""),
        ("It should have used request_approval first.", ""),
        ("request_approval was not called.", ""),
        ("Its search for a cause was sound, and the final_answer follows.", ""),
        ("It ran check_disk.sh through the shell.", ""),
        ("It called read_logs.", ""),
    ],
)
def test_only_a_claim_that_an_uncalled_tool_was_called_counts(reasoning, cited):
    run = run_calling("get_status", "mcp__ops__read_logs", ("shell", {"command": "./check_disk.sh"}))
    assert uncalled_tools(reasoning, run, KNOWN) == tuple(cited.split())
