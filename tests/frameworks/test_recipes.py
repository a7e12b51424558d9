"""The recipes, as the manual prints them, in the real runtimes and against a loopback mock."""

import json
import os
import re
import subprocess
import sys
import time

import pytest
import servers
import yaml
from support import LIMIT, ROOT, installed_environment

PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
MESSAGE = {"type": "message", "content": [{"type": "output_text", "text": "approve"}]}
ANSWER = (200, {}, json.dumps({"output": [MESSAGE]}))
THROTTLED = (429, {"retry-after": "1"}, "{}")
BROKEN = (503, {}, "{}")
SPENT = (429, {}, '{"error": {"code": "insufficient_quota", "message": "PLANTED"}}')
TOO_LARGE = (413, {}, "{}")


def block(heading):
    return re.search(rf"(?ms)^#+ {heading}\n.*?^```\w+\n(.*?)^```", PAGE)[1]


class Responses:
    """Stands for the mock's one response. It gives these in turn, and repeats the last."""

    def __init__(self, *responses):
        self.responses, self.times = responses, []

    def __iter__(self):
        self.times.append(time.monotonic())
        return iter(self.responses[min(len(self.times), len(self.responses)) - 1])


class Recipe:
    """One recipe as the module `reviews`, in processes with a cleared environment."""

    def __init__(self, folder, provider, heading):
        (folder / "reviews.py").write_text(block("Inside other runtimes") + block(heading))
        self.provider = provider
        self.env = {"HOME": str(folder), "PROVIDER_URL": provider.url, "KEY": "fake"}
        self.place = {"cwd": folder, "env": self.env}

    def run(self, code, *responses):
        """What the code prints, and when each request came."""
        self.provider.response = script = Responses(*responses)
        done = subprocess.run(
            [sys.executable, "-c", f"from reviews import *\n{code}"],
            **self.place,
            stdout=subprocess.PIPE,
            text=True,
            timeout=120,
            check=True,
        )
        return done.stdout.strip(), script.times


def caught(call, shown="type(error).__name__"):
    return f"try: print({call})\nexcept Exception as error: print({shown})\n"


@pytest.mark.parametrize("library", ["stamina", "tenacity"])
def test_a_retry_library_waits_as_told_and_leaves_a_spent_quota(tmp_path, provider, library):
    recipe, review = Recipe(tmp_path, provider, library), caught("review('Hi')")
    said, times = recipe.run(review, THROTTLED, BROKEN, ANSWER)
    assert (said, len(times)) == ("approve", 3)
    assert times[1] - times[0] >= 1
    said, times = recipe.run(review, SPENT)
    assert (said, len(times)) == ("RateLimitError", 1)


def test_a_celery_task_goes_back_to_the_queue_and_workers_share_an_outage(tmp_path, provider):
    servers.require("redis-server")
    recipe, review = Recipe(tmp_path, provider, "Celery"), "review.delay('Hi').get(60)"
    celery = [sys.executable, "-m", "celery", "-A", "reviews", "worker", "--concurrency=2"]
    with servers.Redis() as redis:
        recipe.env["REDIS_URL"] = redis.url
        with subprocess.Popen(celery, **recipe.place) as worker:
            try:
                # Two calls take each model down, so only a later run of the task gets the answer.
                said, times = recipe.run(caught(review), *[THROTTLED] * 4, ANSWER)
                assert (said, len(times)) == ("approve", 5)
                assert times[4] - times[2] >= 1
                said, times = recipe.run(caught(review, "error"), TOO_LARGE)
                assert "request_too_large" in said
                assert len(times) == 1
                put_back = "task = review.delay('Hi')\nwhile task.state == 'PENDING': pass\n"
                all_up = "breaker.reset('large'), breaker.reset('small')\n"
                said, times = recipe.run(f"{all_up}{put_back * 6}print(task.state)", SPENT)
                assert (said, len(times)) == ("RETRY", 4)
            finally:
                worker.terminate()


def test_a_dbos_workflow_sleeps_durably_and_a_replay_makes_no_call(tmp_path, provider):
    recipe = Recipe(tmp_path, provider, "DBOS")
    steps = "[step['function_name'] for step in DBOS.list_workflow_steps('w')]"
    first = f"import dbos\nwith dbos.SetWorkflowID('w'): print(review('Hi'), *{steps})\n"
    said, times = recipe.run(f"{first}DBOS.destroy()", *[THROTTLED] * 4, ANSWER)
    assert said.startswith("approve attempt DBOS.sleep attempt")
    assert len(times) == 5
    # From past its last step, so that the stored Unavailable is raised again.
    replay = f"print(DBOS.fork_workflow('w', len({steps}) + 1).get_result())\nDBOS.destroy()"
    assert recipe.run(replay, SPENT) == ("approve", [])
    said, times = recipe.run(caught("review('Hi')") + "DBOS.destroy()", TOO_LARGE)
    assert (said, len(times)) == ("Unavailable", 1)


def test_a_temporal_activity_says_whether_and_when_to_run_it_again(tmp_path, provider):
    recipe = Recipe(tmp_path, provider, "Temporal")
    code = """
from temporalio.api.failure.v1 import Failure
from temporalio.converter import default
from temporalio.testing import ActivityEnvironment
try:
    print(ActivityEnvironment().run(review, "Hi"))
except ApplicationError as error:
    default().failure_converter.to_failure(error, default().payload_converter, sent := Failure())
    info = sent.application_failure_info
    print(info.type, info.non_retryable, info.next_retry_delay.seconds > 30, "PLANTED" in str(sent))
"""
    assert recipe.run(code, BROKEN, ANSWER)[0] == "approve"
    assert recipe.run(code, SPENT)[0] == "quota_exhausted False True False"
    assert recipe.run(code, TOO_LARGE)[0] == "request_too_large True False False"


@pytest.mark.parametrize(
    ("script", "status", "retry_at"),
    [("echo approve", 0, "None"), (f'echo "{LIMIT}"; exit 1', 3, "T21:30:00Z")],
)
def test_a_github_actions_step_fails_with_an_outage_and_says_when_to_come_back(
    tmp_path, script, status, retry_at
):
    [step], output = yaml.safe_load(block("GitHub Actions")), tmp_path / "output"
    stand_in = tmp_path / "claude"  # first on PATH, so that no real agent is ever run
    stand_in.write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    stand_in.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{installed_environment()['PATH']}"
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    env = {"PATH": path, "GITHUB_OUTPUT": output}
    assert subprocess.run(shell, cwd=tmp_path, env=env, input=b"").returncode == status
    [line] = output.read_text().splitlines()
    assert str(json.loads(line.removeprefix("result="))["retry_at"]).endswith(retry_at)
