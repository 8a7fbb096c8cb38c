"""Importing a user's scorer into this process: a `Scorer` subclass, or a function of a run."""

import hashlib
import importlib
import inspect
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pydantic import Field, PydanticUserError, create_model

from tracescore.common.text import did_you_mean
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.configuring import InvalidMeasurement
from tracescore.scorers.custom.scorer import Target
from tracescore.scorers.custom.sources import FolderImporter, Sources


class UserModule(NamedTuple):
    module: ModuleType
    file_digest: str | None
    sources: Sources
    """Of all that was imported from beside the manifest."""

    @property
    def code_digest(self) -> str:
        """The same wherever the folder is."""
        digests = {str(self.file_digest), *map(_digest, self.sources.values())}
        return _digest(" ".join(sorted(digests)).encode())

    def scorer(self, target: Target) -> type[Scorer]:
        """Raises InvalidMeasurement."""
        name = target.path.partition(":")[2]
        try:
            found: Any = reduce(getattr, name.split("."), self.module)
        except AttributeError:
            raise _invalid(f"module '{target.module}' has no '{name}'{did_you_mean(name, vars(self.module))}") from None
        if isinstance(found, type) and issubclass(found, Scorer) and not inspect.isabstract(found):
            scorer = found
        elif callable(found) and not isinstance(found, type):
            scorer = _from_function(found, name)
        else:
            raise _invalid(f"'{name}' must be a function, or a subclass of tracescore.Scorer with a score method")
        if inspect.iscoroutinefunction(found) or inspect.iscoroutinefunction(scorer.score):
            raise _invalid(f"'{name}' is async; write a plain function, which may call asyncio.run")
        return scorer


def import_user_module(target: Target, sources: Sources | None = None) -> UserModule:
    """A process may import one module from beside a manifest. Raises InvalidMeasurement."""
    name, sources = target.module, dict(sources or {})
    try:
        module = importlib.import_module(
            FolderImporter(target.folder, sources).install(name) if target.folder else name
        )
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            problem = "it is neither beside the manifest nor installed where tracescore runs"
        else:
            problem = f"{type(error).__name__}: {error}"
        raise _invalid(f"cannot import '{name}': {problem}") from error
    file = Path(getattr(module, "__file__", None) or "")
    source = sources.get(str(file), file.read_bytes() if file.is_file() else None)
    # Copied, since the importer goes on adding what functions import later.
    return UserModule(module, None if source is None else _digest(source), dict(sources))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _invalid(problem: str) -> InvalidMeasurement:
    return InvalidMeasurement(["scorer"], problem)


def _from_function(function: Callable[..., Verdict], name: str) -> type[Scorer]:
    """The parameters after the run become the options."""

    class FunctionScorer(Scorer):
        """A function cannot say that it does not need every call."""

        needs_every_call = True

        def score(self, run: Run) -> Verdict:
            options = {str(field.alias): getattr(self, key) for key, field in type(self).model_fields.items()}
            return function(run, **options)

    try:
        signature = inspect.signature(function, eval_str=True)
        signature.bind_partial(None)
        _, *parameters = signature.parameters.values()
        # Under aliases, so that an option may share its name with a method, as `rules` does.
        fields: dict[str, Any] = {
            f"option_{each.name}": (
                Any if each.annotation is each.empty else each.annotation,
                Field(... if each.default is each.empty else each.default, alias=each.name),
            )
            for each in parameters
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        }
        return create_model(name, __base__=FunctionScorer, __doc__=function.__doc__, **fields)
    except (TypeError, ValueError, NameError, AttributeError, PydanticUserError) as error:
        problem = str(error).partition("\n")[0]
        raise _invalid(f"'{name}' must take a run, then options of types that YAML can give: {problem}") from None
