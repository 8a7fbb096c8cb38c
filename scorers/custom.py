"""Users' Python scorers: a `Scorer` subclass, or a function of a run."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable
from functools import reduce
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field, PydanticUserError, create_model

from tracescore.common.text import did_you_mean
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.base import Lane, Scorer


def load_scorer(path: str, folder: Path | None = None) -> type[Scorer]:
    """The scorer at `module:name`. A module in `folder` comes before an installed one. Raises ValueError."""
    module_name, _, name = path.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *name.split(".")]) or path.count(".py:"):
        raise ValueError("expected module:name, as in checks:polite for the function polite in checks.py")
    module = _import(module_name, folder)
    try:
        target: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ValueError(f"module '{module_name}' has no '{name}'{did_you_mean(name, vars(module))}") from None
    if isinstance(target, type) and issubclass(target, Scorer) and not inspect.isabstract(target):
        scorer = target
    elif callable(target) and not isinstance(target, type):
        scorer = _from_function(target, name)
    else:
        raise ValueError(f"'{name}' must be a function, or a subclass of tracescore.Scorer with a score method")
    if inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(scorer.score):
        raise ValueError(f"'{name}' is async; write a plain function, which may call asyncio.run")
    return _isolated(scorer, _digest(Path(getattr(module, "__file__", None) or "")))


def _import(name: str, folder: Path | None) -> ModuleType:
    importlib.invalidate_caches()
    try:
        return importlib.import_module(_name_beside(name, folder.absolute()) if folder else name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            problem = "it is neither beside the manifest nor installed where tracescore runs"
        else:
            problem = f"{type(error).__name__}: {error}"
        raise ValueError(f"cannot import '{name}': {problem}") from error


def _name_beside(name: str, folder: Path) -> str:
    """A name for the module in `folder`, if it is there, that no other folder's or older copy's module has."""
    stem = folder.joinpath(*name.split("."))
    source = next((file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None)
    if source is None:
        return name
    package = "tracescore_custom_" + hashlib.sha256(bytes(folder) + source.read_bytes()).hexdigest()[:16]
    if package not in sys.modules:
        spec = ModuleSpec(package, None)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = module_from_spec(spec)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # For the module's own imports. Last, so that it hides nothing.
    return f"{package}.{name}"


def _digest(file: Path) -> str | None:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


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
        raise ValueError(f"'{name}' must take a run, then options of types that YAML can give: {problem}") from None


def _isolated(scorer: type[Scorer], source_digest: str | None) -> type[Scorer]:
    """Users' code may hang, so it never runs inline. Its source is a part of its rules."""
    members = {
        "__module__": scorer.__module__,
        "__doc__": scorer.__doc__,
        "lane": property(lambda _: Lane.ISOLATED),
        "rules": lambda self: {"options": scorer.rules(self), "source": source_digest},
    }
    return type(scorer.__name__, (scorer,), members)
