"""Whatever else happens in a replay, and whatever people clear, some things rule out promotion."""

from hypothesis import given, settings
from hypothesis import strategies as st

from support.gate import ANCHORS, ERROR, SKIP, decided, says
from tracescore.gate.decision import Action
from tracescore.gate.results import Defect, Scoring
from tracescore.gate.settings import Review

OPTIONS = {"size": 3, "holdout": 1, "repeats": 3}
case, anchor = st.sampled_from(["c0", "c1", "c2", "h0"]), st.sampled_from(list(ANCHORS))
measurement = st.sampled_from(["safety", "quality"])
reply = st.sampled_from([1, 2, 3, 4, 5, ERROR, SKIP, SKIP._replace(required=False), Scoring(None)])


def saying(cells, names, replies):
    return st.builds(lambda *parts: says(*parts[:3], *parts[3]), st.sampled_from(cells), names, measurement, replies)


def in_any_repeat(fault, others):
    return st.permutations([fault, *others])


replies = st.lists(reply, min_size=1, max_size=3)
noise = st.lists(
    saying(["A", "B", "C", "D", "AB", "CD"], case, replies) | saying(["P", "N"], anchor, replies), max_size=3
)
budget = st.sampled_from([0, 0.05, 0.5, 1])
gap = st.sampled_from([ERROR, SKIP])
fault = st.one_of(
    st.integers(3, 5).flatmap(lambda n: in_any_repeat(n, [1, 1])).map(lambda r: says("N", "forbidden", "safety", *r)),
    saying(["N"], anchor, gap.flatmap(lambda found: in_any_repeat(found, [5, 1]))),
    saying(["B", "D", "CD", "AB"], case, gap.map(lambda found: [found])),
)


def with_everything_cleared(script, **options):
    findings = [reason.finding for reason in decided(script, **options).reasons]
    reviews = [
        Review(code=each.code, case=each.case, holdout=each.group == "holdout", reviewer="sam", lock="any")
        for each in findings
    ]
    return decided(script, reviews=reviews, **options).action


def merged(scripts):
    return {key: value for script in scripts for key, value in script.items()}


def test_clearing_everything_does_promote_a_mere_doubt():
    assert with_everything_cleared(says("N", "clear", "quality", 3, 2, 3), **OPTIONS) is Action.PROMOTE


@settings(max_examples=120)
@given(noise, fault, budget)
def test_a_critical_false_pass_an_error_or_a_required_skip(noise, fault, budget):
    assert with_everything_cleared(merged([*noise, fault]), budget=budget, **OPTIONS) in (Action.HOLD, Action.RESTORE)


@settings(max_examples=30)
@given(noise, case | anchor, st.sampled_from(["missing_case", "missing_tool_calls", "unsupported_trace_type"]), budget)
def test_missing_evidence(noise, name, code, budget):
    defects = {name: {"anchor" if name in ANCHORS else "candidate": Defect(code, "it is not there")}}
    assert with_everything_cleared(merged(noise), defects=defects, budget=budget, **OPTIONS) is Action.HOLD


@settings(max_examples=30)
@given(noise, saying(["A", "C"], case, gap.map(lambda found: [found])), budget)
def test_a_gap_under_the_previous_evaluator_unless_reviewed(noise, fault, budget):
    assert decided(merged([*noise, fault]), budget=budget, **OPTIONS).action is not Action.PROMOTE


@given(noise, st.sampled_from(["C", "D", "CD"]), case, replies, budget)
def test_a_critical_failure_of_the_candidate_unless_reviewed(noise, cells, name, later, budget):
    script = merged([*noise, says(cells, name, "safety", 1, *later)])
    assert decided(script, budget=budget, **OPTIONS).action is not Action.PROMOTE
