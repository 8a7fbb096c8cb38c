"""The process in which `CustomLoader` imports one module and checks its scorers' options."""

import json
from typing import Any

from tracescore.scorers.base import Scorer
from tracescore.scorers.child_process import LOAD_SECONDS, Parent, time_limit
from tracescore.scorers.configuring import InvalidMeasurement, configure
from tracescore.scorers.custom.importing import UserModule, import_user_module


def _describe(module: UserModule, scorer: Scorer, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "rules": {"options": _rules(scorer, options), "source": module.file_digest},
        "code_digest": module.code_digest,
        "sources": {path: source.hex() for path, source in module.sources.items()},
    }


def _rules(scorer: Scorer, options: dict[str, Any]) -> object:
    try:
        return json.loads(json.dumps(type(scorer).rules(scorer)))
    except BaseException:  # noqa: BLE001 - the scorer can still score, and its options are its rules
        return json.loads(json.dumps(options, default=str))


def _serve(parent: Parent) -> None:
    module: UserModule | None = None
    for target, options, folder, reserved in parent.requests():
        with time_limit(LOAD_SECONDS):
            try:
                module = module or import_user_module(target)
                scorer = module.scorer(target)
                takes_scope = any((field.alias or key) == "scope" for key, field in scorer.model_fields.items())
                own = {key: value for key, value in options.items() if key != "scope" or takes_scope}
                reply = _describe(module, configure(scorer, own, folder, reserved), own) | {"takes_scope": takes_scope}
            except InvalidMeasurement as error:
                reply = {"place": error.place, "problem": error.problem}
            except BaseException as error:  # noqa: BLE001 - as from a validator
                reply = {
                    "place": ["scorer"],
                    "problem": f"cannot load '{target.path}': {type(error).__name__}: {error}",
                }
        parent.reply(reply)


if __name__ == "__main__":
    _serve(Parent())
