"""The code in docs/making/saving.md runs as shown."""

from tests.test_docs import MAKING, python_in


def test_the_guides_game_passes_its_test():
    rules, test = python_in(MAKING / "saving.md")
    names = {"__name__": __name__}
    exec(rules + test.replace("from woods import Give, Progress, Woods", ""), names)
    names["test_a_veteran_helps_a_newcomer"]()
