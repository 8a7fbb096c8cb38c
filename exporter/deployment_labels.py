"""The `environment` and `release` labels, with a bound on how many telemetry can create."""

from collections.abc import Callable, Iterator

from tracescore.core.dimensions import OTHER, UNKNOWN, Dimensions

MAX_ENVIRONMENTS = 20
MAX_RELEASES = 20
"""In each environment."""
IDLE_SECONDS = 3600
"""At a limit, a label that has had no run for so long gives way to a new one."""

Deployment = tuple[str, str]
"""An environment and a release."""


class DeploymentLabels:
    """Those of one agent. `forget` is called with each that is given up."""

    def __init__(self, forget: Callable[[Deployment], None]) -> None:
        self._forget = forget
        self._last_runs: dict[str, dict[str, float]] = {}

    def __iter__(self) -> Iterator[Deployment]:
        return ((environment, release) for environment, releases in self._last_runs.items() for release in releases)

    def label(self, dimensions: Dimensions, time: float) -> Deployment:
        environment, release = dimensions.get("environment", UNKNOWN), dimensions.get("release", UNKNOWN)
        if environment not in self._last_runs and not self._make_room_for_environment(time):
            environment = OTHER
        releases = self._last_runs.setdefault(environment, {})
        if release not in releases and not self._make_room_for_release(environment, time):
            release = OTHER
        releases[release] = max(time, releases.get(release, time))
        return environment, release

    def _make_room_for_environment(self, time: float) -> bool:
        last_runs = {name: max(releases.values()) for name, releases in self._last_runs.items() if name != OTHER}
        if len(last_runs) < MAX_ENVIRONMENTS:
            return True
        if idle := _idle(last_runs, time):
            for release in self._last_runs.pop(idle):
                self._forget((idle, release))
        return bool(idle)

    def _make_room_for_release(self, environment: str, time: float) -> bool:
        last_runs = {name: last for name, last in self._last_runs[environment].items() if name != OTHER}
        if len(last_runs) < MAX_RELEASES:
            return True
        if idle := _idle(last_runs, time):
            del self._last_runs[environment][idle]
            self._forget((environment, idle))
        return bool(idle)


def _idle(last_runs: dict[str, float], time: float) -> str | None:
    oldest = min(last_runs, key=last_runs.__getitem__)
    return oldest if last_runs[oldest] <= time - IDLE_SECONDS else None
