"""Writing `promtool test rules` files as stories: what the series do, and which alerts are up when."""

import yaml

from support.cache import debian_program, run
from support.deploy_files import RULES, rules

HOUR, DAY = 60, 24 * 60
"""Times are in minutes."""


def promtool(*arguments):
    return run(debian_program("prometheus", "promtool"), *arguments)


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

    def check(self, folder, rule_files=(RULES,), every="5m"):
        document = {"rule_files": list(map(str, rule_files)), "evaluation_interval": every, "tests": [self._test]}
        (folder / "story.yaml").write_text(yaml.safe_dump(document))
        promtool("test", "rules", folder / "story.yaml")


def _selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"
