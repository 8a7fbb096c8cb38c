"""Row 1: the frozen runs are deficient."""

from tracescore.core.score import Label
from tracescore.gate.results import Cell, Replay
from tracescore.gate.rows.finding import Finding, Findings, Policy, about


def deficient_runs(replay: Replay, policy: Policy) -> Findings:
    for defect in replay.file_defects:
        yield Finding(defect.code, f"{defect.why}.")
    for case in replay.cases:
        for source, defect in case.defects.items():
            yield about(case, defect.code, f"The {source} outputs cannot show this case: {defect.why}.")
        for source in case.unmeasurable:
            for name, skip in case.sheets[Cell("current", source)].having(Label.SKIP).items():
                sentence = f"Neither evaluator can judge the {source} run ({skip.reason or 'skip'})."
                yield about(case, "required_skip", sentence, name)
    yield from _never_measured(replay, policy)


def _never_measured(replay: Replay, policy: Policy) -> Findings:
    cases = replay.sound("cases")
    for name in sorted(policy.critical) if cases else ():
        readings = (pair.candidate for case in cases for pair in case.pairs[name].values())
        if all(scoring.label is None for reading in readings for scoring in reading.scorings):
            sentence = f"No candidate run meets the only_if of {name}, so nothing shows that it would pass."
            yield Finding("never_measured", sentence, measurement=name)
