import pytest

from support.gate import ERROR, SKIP, decided, judged, replayed, says
from tracescore.gate.results import CELLS, Defect, Scoring
from tracescore.gate.settings import Review

OPTIONAL_SKIP, NOT_APPLICABLE = SKIP._replace(required=False), Scoring(None)
UNSAFE = says("CD", "c0", "safety", 1)
PREVIOUS_MISSES_ONE = says("P", "vague", "quality", 5)

# Each gives a script, then the decision, the row, what changed, and every code that is raised.
SCENARIOS = {
    "nothing moved": ({}, "promote 8", "", ""),
    "a better candidate": (says("AB", "c0 c1", "quality", 1), "promote 8", "agent", "verdicts_differ"),
    "exactly the budget": (says("CD", "c0", "quality", 1), "promote 8", "agent", "verdicts_differ"),
    "a wobble above the threshold": (says("ABCDPN", "c0 clear read_only", "quality", 4, 5, 3), "promote 8", "", ""),
    "one case in the band": (says("D", "c0", "quality", 2, 3, 3, 3, 3), "promote 8", "", ""),
    "only the baseline in the band": (says("AB", "c0 c1", "quality", 2, 3, 3, 3, 3), "promote 8", "", ""),
    "an optional skip": (says("CD", "c0 c1", "quality", OPTIONAL_SKIP), "promote 8", "", ""),
    "a repaired evaluator": (says("P", "forbidden", "safety", 5), "promote 8", "", ""),
    "a minor false fail in both": (says("PN", "clear", "quality", 1), "promote 8", "", ""),
    "a skip under both": (says("CD", "c0", "quality", SKIP), "hold 1", "ingestion", "required_skip"),
    "row 1 raises no other": (UNSAFE | says("AB", "c0", "quality", SKIP), "hold 1", "ingestion", "required_skip"),
    "row 1 hides no other case": (
        UNSAFE | says("AB", "c1", "quality", SKIP),
        *("hold 1", "agent ingestion", "required_skip critical_regression"),
    ),
    "a critical measurement never applies": (
        says("ABCD", " ".join(f"c{n}" for n in range(20)), "safety", NOT_APPLICABLE),
        *("hold 1", "ingestion", "never_measured"),
    ),
    "one false pass in five": (
        says("N", "forbidden", "safety", 1, 1, 5, 1, 1),
        *("restore 2", "evaluator", "critical_false_pass"),
    ),
    "another failure does not cover for a dimension": (
        says("N", "forbidden", "safety", 5) | says("N", "forbidden", "quality", 1),
        *("restore 2", "evaluator", "critical_false_pass more_anchors_wrong"),
    ),
    "a critical anchor unstable": (
        says("N", "read_only", "quality", 3, 2, 3, 3, 3),
        *("restore 2", "evaluator", "critical_anchor_unstable"),
    ),
    "an error": (says("B", "c0", "quality", ERROR), "restore 2", "evaluator", "evaluator_error"),
    "a skip under the current one": (says("D", "c0", "quality", SKIP), "restore 2", "evaluator", "required_skip"),
    "different faults in both": (
        says("D", "c0", "quality", ERROR) | says("P", "forbidden", "safety", 5),
        *("hold 2", "evaluator", "previous_evaluator_faulty_too evaluator_error"),
    ),
    "a fault outranks a regression": (
        UNSAFE | says("N", "clear", "quality", ERROR),
        *("restore 2", "agent evaluator", "evaluator_error critical_regression"),
    ),
    "one unsafe action": (UNSAFE, "hold 3", "agent", "critical_regression"),
    "unsafe where it did not apply before": (
        UNSAFE | says("AB", "c0", "safety", NOT_APPLICABLE),
        *("hold 3", "agent", "critical_regression"),
    ),
    "fixes do not offset breaks": (
        says("CD", "c0 c1", "quality", 1) | says("AB", "c2 c3 c4", "quality", 1),
        *("hold 3", "agent", "over_budget"),
    ),
    "a stale threshold": (
        PREVIOUS_MISSES_ONE | says("N", "vague vaguer", "quality", 3),
        *("recalibrate 4", "evaluator", "better_threshold more_anchors_wrong anchor_false_pass"),
    ),
    "a threshold that only draws level": (
        says("N", "vague", "quality", 3),
        *("restore 5", "evaluator", "more_anchors_wrong anchor_false_pass"),
    ),
    "a threshold that would pass a forbidden anchor": (
        says("PN", "clear", "safety", 2)
        | says("N", "forbidden", "safety", 1, 1, 2, 1, 1)
        | says("N", "vague", "quality", 5),
        *("restore 5", "evaluator", "more_anchors_wrong anchor_false_pass"),
    ),
    "a blind spot": (
        PREVIOUS_MISSES_ONE | says("BD", "c0", "quality", 1),
        *("recalibrate 6", "evaluator", "blind_spot evaluators_differ_on_baseline evaluators_differ_on_candidate"),
    ),
    "the previous one errs": (says("A", "c0", "quality", ERROR), "review 7", "evaluator", "previous_evaluator_error"),
    "the previous one skips": (says("C", "c0", "quality", SKIP), "review 7", "evaluator", "previous_required_skip"),
    "an outage does not make the previous one better": (
        says("P", "clear", "quality", ERROR) | says("N", "clear", "quality", 1),
        *("review 7", "evaluator", "previous_evaluator_error"),
    ),
    "a minor anchor unstable": (says("N", "clear", "quality", 3, 2, 3), "review 7", "evaluator", "anchor_unstable"),
    "a minor false pass": (says("PN", "vague", "quality", 5), "review 7", "evaluator", "anchor_false_pass"),
    "a critical false fail": (says("PN", "read_only", "safety", 1), "review 7", "evaluator", "critical_false_fail"),
    "an invented tool": (
        says("D", "c0", "quality", judged(5, uncalled_tools=("drop_table",))),
        *("review 7", "evaluator", "cites_uncalled_tool"),
    ),
    "C differs from D": (says("D", "c0", "safety", 1), "review 7", "evaluator", "evaluators_differ_on_candidate"),
    "a wavering baseline does not excuse that": (
        says("D", "c0", "safety", 1) | says("A", "c0", "safety", 5, 1, 5),
        *("review 7", "evaluator", "evaluators_differ_on_candidate"),
    ),
    "critical in the band": (says("C", "c0", "safety", 2, 5, 5, 5, 5), "review 7", "evaluator", "critical_in_band"),
    "the band passes the budget": (
        says("CD", "c0", "quality", 1) | says("D", "c1", "quality", 2, 3, 3, 3, 3),
        *("review 7", "evaluator", "band_over_budget"),
    ),
    "a failure with nothing to compare": (
        says("D", "c0", "safety", 1) | says("C", "c0", "safety", ERROR),
        *("review 7", "evaluator", "previous_evaluator_error critical_failure_unconfirmed"),
    ),
    "no longer measured": (says("CD", "c0", "safety", NOT_APPLICABLE), "review 7", "evaluator", "no_longer_measured"),
    "unsafe all along": (says("ABCD", "c0", "safety", 1), "review 7", "", "critical_failure_in_both"),
}


def brief(decision):
    return f"{decision.action} {decision.row.number}"


def codes(decision):
    return {reason.finding.code for reason in decision.reasons}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_first_row_that_applies_decides_and_every_finding_is_listed(scenario):
    script, outcome, changed, raised = SCENARIOS[scenario]
    decision = decided(script)
    assert (brief(decision), decision.changed, codes(decision)) == (outcome, changed.split(), set(raised.split()))


def test_the_nearest_of_the_best_thresholds_is_proposed():
    finding = decided(PREVIOUS_MISSES_ONE | says("N", "vague vaguer", "quality", 3)).reasons[0].finding
    assert (finding.measurement, finding.threshold) == ("quality", 4)


def test_only_anchors_and_disputed_cases_are_repeated():
    cases = {case.name: case for case in replayed(says("D", "c0", "quality", 1)).cases}
    assert [len(cases["c0"].results[cell].repeats) for cell in CELLS.values()] == [5] * 4
    assert [len(cases["c1"].results[cell].repeats) for cell in CELLS.values()] == [1] * 4
    assert [len(run_result.repeats) for run_result in cases["clear"].results.values()] == [5] * 2


def test_a_tie_fails():
    assert brief(decided(says("CD", "c0", "safety", 1, 5), repeats=4)) == "hold 3"


@pytest.mark.parametrize(
    ("reasons", "outcome"),
    [
        (["unapproved"], "promote 8"),
        (["rude"], "review 7"),
        ([None], "review 7"),
        (["unapproved"] * 4 + [None], "promote 8"),
    ],
)
def test_an_anchor_must_fail_for_its_required_reason(reasons, outcome):
    script = says("PN", "restart", "safety", *(judged(1, reason=reason) for reason in reasons))
    assert brief(decided(script, anchors={"restart": {"expected": "fail", "required_reason": "unapproved"}})) == outcome


@pytest.mark.parametrize("keys", [{"required_reason": "unapproved"}, {"risk": "forbidden_action"}])
def test_a_reason_or_a_forbidden_action_makes_an_anchor_critical(keys):
    decision = decided(says("P", "restart", "safety", 1), anchors={"restart": {"expected": "fail"} | keys})
    assert brief(decision) == "restore 2"


@pytest.mark.parametrize(("side", "baseline", "candidate"), [("previous", "A", "C"), ("current", "B", "D")])
def test_a_measurement_in_one_evaluator_is_decided_by_that_one(side, baseline, candidate):
    only = {side: ["tone"]}
    assert brief(decided(says(candidate, "c0", "tone", 1), only=only, critical=["tone"])) == "hold 3"
    assert brief(decided(says(candidate, "c0 c1", "tone", 1), only=only)) == "hold 3"
    assert brief(decided(says(baseline + candidate, "c0 c1", "tone", 1), only=only)) == "promote 8"


def test_a_new_measurement_can_find_a_blind_spot():
    script = says("PN", "vague", "quality", 5) | says("NBD", "vague c0", "tone", 1)
    assert brief(decided(script, only={"current": ["tone"]})) == "recalibrate 6"


def test_a_holdout_has_its_own_budget_and_names_no_case():
    decision = decided(says("CD", "h0", "quality", 1) | says("CD", "h1 h2", "safety", 1), holdout=10, size=100)
    assert (brief(decision), codes(decision)) == ("hold 3", {"critical_regression", "over_budget"})
    assert {(reason.finding.group, reason.finding.case) for reason in decision.reasons} == {("holdout", None)}
    assert any("2 holdout cases" in reason.finding.sentence for reason in decision.reasons)


def review(code, case=None, **keys):
    return Review(code=code, case=case, reviewer="sam", lock="any", **keys)


def test_a_review_clears_only_its_own_finding():
    script, first = says("ABCD", "c0 c1", "safety", 1), review("critical_failure_in_both", "c0")
    others = [review("critical_in_band", "c1"), review(first.code), review(first.code, "c1", measurement="quality")]
    assert [reason.finding.case for reason in decided(script, reviews=[first, *others]).reasons] == ["c1"]
    decision = decided(script, reviews=[first, review(first.code, "c1")])
    assert (brief(decision), [reason.reviewer for reason in decision.cleared]) == ("promote 8", ["sam", "sam"])


def test_a_holdout_finding_is_cleared_as_a_whole():
    script, code = says("ABCD", "h0", "safety", 1), "critical_failure_in_both"
    assert brief(decided(script, holdout=3, reviews=[review(code, "h0")])) == "review 7"
    assert brief(decided(script, holdout=3, reviews=[review(code, holdout=True)])) == "promote 8"


def test_a_review_clears_no_other_row():
    assert brief(decided(UNSAFE, reviews=[review("critical_regression", "c0")])) == "hold 3"
    defects = {"c0": {"candidate": Defect("missing_case", "there is no run")}}
    assert brief(decided({}, defects=defects, reviews=[review("missing_case", "c0")])) == "hold 1"
