"""Writing `promtool test rules` files as stories: what the series do, and which alerts are up when."""

import itertools

import yaml

from support.cache import debian_program, run
from support.deploy_files import RULES, rules

HOUR, DAY = 60, 24 * 60
"""Times are in minutes."""


def promtool(*arguments):
    return run(debian_program("prometheus", "promtool"), *arguments)


def gauge(name, /, *phases, **labels):
    """Each phase is (minutes, value). With the value None, the series is gone."""
    values = [value for minutes, value in phases for value in [value] * minutes]
    return {
        "series": _selector(name, labels),
        "values": " ".join("stale" if value is None else f"{value:.4f}" for value in [values[0], *values]),
    }


def counter(name, /, *phases, **labels):
    """Each phase is (minutes, increase an hour)."""
    steps = [hourly / HOUR for minutes, hourly in phases for _ in range(minutes)]
    totals = itertools.accumulate(steps, initial=0)
    return {"series": _selector(name, labels), "values": " ".join(f"{total:.12f}" for total in totals)}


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

    def says(self, minute, alert, description, **labels):
        rule = rules("alert")[alert]
        annotations = rule["annotations"] | {"description": description}
        expected = {"exp_labels": rule["labels"] | labels, "exp_annotations": annotations}
        self._test["alert_rule_test"].append({"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": [expected]})
        return self.only(minute, alert)

    def check(self, folder, rule_files=(RULES,)):
        document = {"rule_files": list(map(str, rule_files)), "evaluation_interval": "5m", "tests": [self._test]}
        (folder / "story.yaml").write_text(yaml.safe_dump(document))
        promtool("test", "rules", folder / "story.yaml")


def _selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"
