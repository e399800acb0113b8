"""Makes docs/reference/options.md from the commands themselves: python -m tests.options_page"""

from collections import defaultdict
from pathlib import Path

import click

from truetick.cli import truetick

PATH = Path(__file__).parents[1] / "docs" / "reference" / "options.md"
OPENING = """# Options

This lists every option of every [command](commands.md). `python -m tests.options_page` writes it from the
commands' own help, so make any change there.

| Option | Of | Meaning |
|---|---|---|
"""


def page():
    context, users = click.Context(truetick), defaultdict(list)
    for name in truetick.list_commands(context):
        for parameter in truetick.get_command(context, name).params:
            if isinstance(parameter, click.Option):
                flags, meaning = parameter.get_help_record(context)
                users[flags.replace("|", "\\|"), " ".join(meaning.replace("<", "&lt;").split())].append(name)
    rows = sorted(users.items(), key=lambda row: row[0][0].partition("--")[2])
    return OPENING + "".join(
        f"| `{flags}` | {', '.join(of)} | {meaning} |\n" for (flags, meaning), of in rows
    )


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
