"""On real sockets, today's server and client answer as the released ones did. They may add to an answer."""

import json

import pytest

from tests.release import answers
from tests.release.wire import DATA


def assert_answers_as_released(ask, folder):
    released = json.loads((DATA / "answers.json").read_text())[ask.__name__]
    today = ask(folder)
    for topic, facts in released.items():
        assert {name: today[topic].get(name, "missing") for name in facts} == facts, topic


@pytest.mark.parametrize("ask", [answers.of_a_server, answers.of_a_server_that_resumes, answers.of_a_client])
@pytest.mark.slow
def test_routes_headers_metrics_and_close_frames_are_as_released(ask, tmp_path):
    assert_answers_as_released(ask, tmp_path)


@pytest.mark.slow
def test_a_clusters_redirects_are_as_released(needs, tmp_path):
    needs("redis-server")
    assert_answers_as_released(answers.of_a_cluster, tmp_path)
