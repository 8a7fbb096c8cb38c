import pytest

from tracescore.core.conventions.tool_results import reports_error

FLAGGED = [{"isError": True, "content": []}, '{"isError": true}']
WORDED = [
    "Error: no such order",
    "Tool error: timed out",
    "Exception: timed out",
    "Traceback (most recent call last):",
    "requests.exceptions.HTTPError: 503",
    "An error occurred while running the tool. Please try again.",
    "Bad id\n\nFix the errors and try again.",
    {"error": "timed out"},
    "{'error': 'timed out'}",
    {"content": [{"type": "text", "text": "Error: denied"}]},
]
FINE = [
    "Error rate is 0.1%",
    "No Error: all is well",
    {"error": None},
    {"error": ""},
    {"error": "none"},
    {"errors_today": 3},
    {"isError": False},
    {"content": "Error: a line of the file"},
    '{"error": "cut of',
    7,
]


@pytest.mark.parametrize("result", FLAGGED + WORDED + FINE)
def test_a_result_reports_an_error_by_a_flag_or_by_its_first_words(result):
    assert reports_error(result) is (result not in FINE)
    assert reports_error(result, reads_logs=True) is (result in FLAGGED)
