"""Writes tests/release/data/api.json and limits.json, from the released install.

Install a1ce39a as transcripts.py says, and from this checkout run:

    RELEASED_VENV/bin/python -m tests.release.making.api
"""

# The released modules are not in this checkout, so ruff would take them for another project's.
# isort: skip_file

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from truetick.netcode.limits import Limits

from tests.release import surface
from tests.release.wire import DATA

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        api = surface.describe(Path(folder))
    lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(api.items())]
    (DATA / "api.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (DATA / "limits.json").write_text(json.dumps(asdict(Limits()), indent=1) + "\n")
