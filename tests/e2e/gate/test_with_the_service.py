"""The gate's commands and the live check beside a real `tracescore serve`, and under a real signal."""

import signal
import subprocess
import threading

import yaml

from support.commands import tracescore
from support.gate import GateFolder, chat_completion
from support.processes import eventually
from support.service import TRACESCORE
from support.telemetry import genai_trace


def test_anchors_stay_out_of_production_and_kept_runs_reach_the_canary(tmp_path, serve):
    (folder := tmp_path / "gate").mkdir()
    gate = GateFolder(folder)
    assert gate.decide()["decision"] == "promote"
    config = {"anchor_checks": [{"anchors": "gate/anchors.yaml", "every": "1s"}], "keep_runs_sample": 1}
    service = serve(manifest=yaml.safe_dump(gate.manifests["current"]), config=yaml.safe_dump(config))
    eventually(lambda: service.metric("tracescore_anchor_agreement_ratio", agent="Ops-Agent") == 1, 30, "a check")

    service.send(genai_trace().request())
    assert len(service.wait_for_rows(1)) == 1
    (production := folder / "production.jsonl").write_text(tracescore("freeze", "--data-dir", service.data_dir).stdout)
    assert gate.command("canary", production).exit_code == 0

    gate.manifests["current"]["measurements"][0]["rules"] = [{"allow": "*"}]
    service.manifest_path.write_text(yaml.safe_dump(gate.manifests["current"]))
    eventually(lambda: service.metric("tracescore_anchor_critical_false_passes") == 1, 30, "the drift to show")
    assert (service.metric("tracescore_scores_total", agent="Ops-Agent"), len(service.rows())) == (1, 1)


def test_ctrl_c_does_not_wait_for_the_judge_and_leaves_no_decision(tmp_path, stand_in, stack):
    gate, released = GateFolder(tmp_path), threading.Event()
    stack.callback(released.set)
    stand_in.answer = lambda _: released.wait() and chat_completion(5)
    gate.judge(stand_in.url, "current")
    gate.command("pin")
    process = subprocess.Popen(
        [TRACESCORE, "gate", "run", gate.file, "--out", gate.out],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job, as in CI, is started with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    stack.callback(process.kill)
    eventually(lambda: stand_in.received, 60, "a judge call")
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors, list(gate.out.iterdir())) == (1, False, [])
