"""Writing `promtool test rules` files as stories: what the series do, and which alerts are up when."""

from urllib.parse import urlencode

import yaml

from support.cache import debian_program, run
from support.deploy_files import RULES, rules

HOUR, DAY = 60, 24 * 60
"""Times are in minutes."""


def promtool(*arguments):
    return run(debian_program("prometheus", "promtool"), *arguments)


def _selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def gauge(name, /, *phases, **labels):
    """Each phase is (minutes, value). With the value None, the series is gone."""
    values = [str(phases[0][1])]
    for minutes, value in phases:
        values.append(f"stale _x{minutes - 1}" if value is None else f"{value}+0x{minutes - 1}")
    return {"series": _selector(name, labels), "values": " ".join(values)}


def counter(name, /, *phases, **labels):
    """Each phase is (minutes, increase an hour)."""
    values, total = ["0"], 0
    for minutes, hourly in phases:
        step = hourly / HOUR
        values.append(f"{total + step!r}+{step!r}x{minutes - 1}")
        # Summed as promtool sums, since a total that is lower by a rounding error would read as a reset.
        for _ in range(minutes):
            total += step
    return {"series": _selector(name, labels), "values": " ".join(values)}


MEASUREMENT = {"agent": "ops", "name": "outcome", "version": "em-1@1"}
POD = {"job": "tracescore", "instance": "pod"}
GOOD, BAD, NONE = {"pass": 120}, {"pass": 60, "fail": 60}, {}
UP = gauge("up", (8 * HOUR, 1), **POD)
UP_FOR_DAYS = gauge("up", (9 * DAY, 1), **POD)


def scores(*phases, metric="tracescore_release_scores_total", **labels):
    """Each phase is (minutes, scores an hour by label)."""
    deployment = {"environment": "unknown", "release": "v1"} if "release" in metric else {}
    return [
        counter(
            metric,
            *[(minutes, hourly.get(label, 0)) for minutes, hourly in phases],
            **POD | MEASUREMENT | deployment | labels,
            label=label,
        )
        for label in ("pass", "fail", "skip", "error")
    ]


def anchors(*, agreement=((360, 1),), false_passes=((360, 0),), undecided=0, checks=6):
    """Checked once an hour, `checks` times."""
    times = [(HOUR, min(hour, checks - 1) * 3600) for hour in range(6)]
    return [
        gauge("tracescore_anchor_agreement_ratio", *agreement, **POD, agent="ops"),
        gauge("tracescore_anchor_critical_false_passes", *false_passes, **POD, agent="ops"),
        gauge("tracescore_anchor_undecided", (360, undecided), **POD, agent="ops"),
        gauge("tracescore_anchor_last_check_timestamp_seconds", *times, **POD, agent="ops"),
    ]


class Story:
    def __init__(self, *series):
        self._test = {"interval": "1m", "input_series": series, "promql_expr_test": [], "alert_rule_test": []}

    def quiet(self, minute):
        """No alert at all is pending or firing."""
        return self.only(minute)

    def only(self, minute, *alerts, state="firing"):
        samples = [{"labels": _selector("", {"alertname": name, "alertstate": state}), "value": 1} for name in alerts]
        check = {"expr": "count by (alertname, alertstate) (ALERTS)", "eval_time": f"{minute}m", "exp_samples": samples}
        self._test["promql_expr_test"].append(check)
        return self

    def fires_in(self, alert, minutes):
        """`minutes` says for each whether the alert is firing."""
        query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
        for minute, firing in enumerate(minutes):
            samples = [{"labels": "{}", "value": int(firing)}]
            self._test["promql_expr_test"].append({"expr": query, "eval_time": f"{minute}m", "exp_samples": samples})
        return self

    def says(self, minute, alert, description, **labels):
        rule = rules("alert")[alert]
        annotations = rule["annotations"] | {"description": description}
        if "changes_url" in annotations:
            query = urlencode({"agent": labels["agent"], "environment": labels.get("environment", "unknown")})
            annotations["changes_url"] = f"http://localhost:9464/changes?{query}"
        expected = {"exp_labels": rule["labels"] | labels, "exp_annotations": annotations}
        self._test["alert_rule_test"].append({"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": [expected]})
        return self.only(minute, alert)

    def check(self, folder, rule_files=(RULES,), every="5m"):
        document = {"rule_files": list(map(str, rule_files)), "evaluation_interval": every, "tests": [self._test]}
        # Otherwise promtool takes the groups in any order, and settings could come after the rules that read them.
        files = (yaml.safe_load(path.read_text()) for path in rule_files)
        document["group_eval_order"] = [group["name"] for file in files for group in file["groups"]]
        (folder / "story.yaml").write_text(yaml.safe_dump(document))
        promtool("test", "rules", folder / "story.yaml")
