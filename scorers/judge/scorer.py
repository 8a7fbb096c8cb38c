"""`llm_judge`, and what it shares with the judges that have built-in rubrics."""

import hashlib
import time
from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from tracescore.core.run import Run
from tracescore.core.score import Label, Verdict
from tracescore.scorers.base import Lane, Scorer
from tracescore.scorers.judge.endpoint import JudgeEndpoint
from tracescore.scorers.judge.evidence import evidence_of
from tracescore.scorers.judge.needs import Need, unmet
from tracescore.scorers.judge.prompt import INSTRUCTIONS, build_prompt
from tracescore.scorers.judge.reply import Ask, JudgeError, Judgement, read_judgement

ReasonCode = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Judge(Scorer):
    """A scorer that asks a model to rate the run from 1 to 5 on a rubric."""

    needs_every_call = True

    threshold: float = Field(3, gt=1, le=5, description="The lowest score, out of 1 to 5, that passes.")
    reasons: tuple[ReasonCode, ...] = Field((), description="Codes from which the judge may pick why a run failed.")
    needs: tuple[Need, ...] = Field((), description="Runs that lack any of these are skipped.")
    judge: JudgeEndpoint | None = Field(None, description="In place of the manifest's `judge`.")

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if self.judge is None:
            raise ValueError("this scorer needs a model; add `judge: {base_url: ..., model: ...}` to the manifest")
        return self

    @property
    @abstractmethod
    def rubric_text(self) -> str: ...

    @property
    def all_needs(self) -> tuple[Need, ...]:
        return self.needs

    @property
    def endpoint(self) -> JudgeEndpoint:
        assert self.judge
        return self.judge

    @property
    def rubric_digest(self) -> str:
        return hashlib.sha256("\0".join([INSTRUCTIONS, self.rubric_text, *self.reasons]).encode()).hexdigest()[:16]

    @property
    def lane(self) -> Lane:
        return Lane.JUDGE

    def rules(self) -> dict[str, Any]:
        return super().rules() | {
            "threshold": float(self.threshold),
            "rubric": self.rubric_digest,
            "judge": self.endpoint.rules(),
        }

    def skip_early(self, run: Run) -> Verdict | None:
        return unmet(run, self.all_needs)

    def score(self, run: Run, ask: Ask | None = None) -> Verdict:
        """`ask` is how the model is reached. By default it is called directly, with no limit shared with others."""
        if skip := self.skip_early(run):
            return skip
        evidence = evidence_of(
            run, self.endpoint.max_prompt_characters, definitions="tool_definitions" in self.all_needs
        )
        details: dict[str, str | int] = {"rubric_digest": self.rubric_digest}
        try:
            reply = (ask or self._direct())(build_prompt(self.rubric_text, self.reasons, evidence.text))
            details |= {key: getattr(reply, key) for key in ("model", "latency_ms", "input_tokens", "output_tokens")}
            judgement = read_judgement(reply)
        except JudgeError as error:
            return Verdict(Label.ERROR, str(error), reason=error.reason, details=details)
        verdict = replace(self._verdict(judgement), details=details | {"score": judgement.score})
        if evidence.shortened:
            explanation = f"[The run was shortened for the judge: {evidence.shortened}.] {verdict.explanation}"
            return replace(verdict, explanation=explanation, details={**verdict.details, "shortened": True})
        return verdict

    def _verdict(self, judgement: Judgement) -> Verdict:
        label = Label.PASS if judgement.score >= self.threshold else Label.FAIL
        reason = next((code for code in self.reasons if code == judgement.reason), None)
        return Verdict(label, judgement.reasoning, (judgement.score - 1) / 4, reason)

    def _direct(self) -> Ask:
        from tracescore.scorers.judge.caller import Callers

        return Callers(time).ask(self.endpoint)


class LlmJudge(Judge):
    """A model scores the run from 1 to 5 on your rubric."""

    rubric: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]

    @property
    def rubric_text(self) -> str:
        return self.rubric
