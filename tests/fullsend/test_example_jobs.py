import os
import subprocess
import sys
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples" / "fullsend"


def write_manifest(repository, measurement_id):
    file = repository / ".fullsend/eval/measurements/triage.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"agent: triage\nmeasurements: [{{id: {measurement_id}, scorer: run_health, version: 1}}]")


def shell(script, folder, **env):
    env |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | env, check=True)


def test_the_gitlab_script_scores_by_the_target_branch(job, tmp_path):
    example, repository = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["score"], tmp_path / "repository"
    commit = "git add . && git -c user.name=test -c user.email=test@example.com commit -qm manifest"
    write_manifest(repository, "base")
    shell(f"git init -qb release && {commit}", repository)
    write_manifest(repository, "proposed")
    shell(f"git switch -qc proposal && {commit}", repository)
    given = {"CI_REPOSITORY_URL": repository.as_uri(), "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "release"}
    shell("\n".join(example["script"]), tmp_path, TMPDIR=str(tmp_path), **given, **example["variables"])
    assert [row["version"] for row in job.rows()] == ["base@1"]
    uploaded = [file for pattern in example["artifacts"]["paths"] for file in tmp_path.glob(pattern)]
    assert uploaded == [job.rows_file, job.ledger_file]
    assert example["allow_failure"] is True


def test_the_github_step_scores_by_the_checkout_and_no_step_can_fail(job, tmp_path):
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["score"]["steps"]
    checkout, *_, score, upload = steps
    write_manifest(tmp_path / checkout["with"]["path"], "base")
    shell(score["run"], tmp_path, AGENT="triage")
    assert [row["version"] for row in job.rows()] == ["base@1"]
    uploaded = [file for pattern in upload["with"]["path"].split() for file in tmp_path.glob(pattern)]
    assert uploaded == [job.rows_file, job.ledger_file]
    assert all(step["continue-on-error"] is True for step in steps)
