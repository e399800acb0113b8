"""Writes tests/release/data/answers.json, from the released server and client. It needs redis-server.

Install a1ce39a with its `cluster` extra as transcripts.py says, and from this checkout run:

    RELEASED_VENV/bin/python -m tests.release.making.answers
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.release import answers
from tests.release.wire import DATA

if __name__ == "__main__":
    facts = {}
    for ask in (
        answers.of_a_server,
        answers.of_a_server_that_resumes,
        answers.of_a_cluster,
        answers.of_a_client,
    ):
        with TemporaryDirectory() as folder:
            facts[ask.__name__] = ask(Path(folder))
    (DATA / "answers.json").write_text(json.dumps(facts, indent=1) + "\n")
