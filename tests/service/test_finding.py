"""Which files count as a service."""

import pytest

from truetick.errors import GameCrash, TruetickError
from truetick.loading.modules import importing_privately
from truetick.loading.rules import load_rules
from truetick_server.service.finding import has_service, import_service

PLAIN = "from truetick_server import Service\nclass Mine(Service):\n    pass\n"


@pytest.fixture
def rules_with(tmp_path):
    def load(service, encoding="utf-8"):
        (tmp_path / "tag.py").write_text("import truetick as tt\nclass Tag(tt.Game): pass\n")
        (tmp_path / "common.py").write_text(PLAIN)
        (tmp_path / "tag_service.py").write_text(service, encoding=encoding)
        return load_rules(tmp_path / "tag.py")

    with importing_privately():
        yield load


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "import truetick_server\nclass Mine(truetick_server.Service): pass",
        "import truetick_server as ts\nclass Mine(ts.Service): pass",
        "from truetick_server import Service as Base\nclass Mine(Base): pass",
        "from truetick_server import *\nclass Mine(Service): pass",
        "import common\nclass Mine(common.Mine): pass",
    ],
)
def test_a_subclass_is_found_however_it_is_spelt(rules_with, text):
    rules = rules_with(text)
    assert has_service(rules)
    assert import_service(rules).__module__ == "tag_service"
    assert rules.identity == rules_with("").identity


@pytest.mark.parametrize(
    "text",
    [
        "from windows import Service\nclass Mine(Service): pass",
        "from truetick_server import Account\nclass Service: pass\nclass Mine(Service): pass",
        f'"""{PLAIN}"""',
        "print 'not even Python 3'",
    ],
)
def test_any_other_file_of_that_name_is_left_alone(rules_with, text):
    assert not has_service(rules_with(text))


@pytest.mark.parametrize(("text", "encoding"), [(PLAIN + "def (", "utf-8"), (PLAIN, "utf-16")])
def test_one_that_python_cannot_read_is_reported_and_not_passed_over(rules_with, text, encoding):
    rules = rules_with(text, encoding)
    assert has_service(rules)
    with pytest.raises(GameCrash, match=r"tag_service\.py"):
        import_service(rules)


def test_a_method_with_the_wrong_parameters_is_named(rules_with):
    rules = rules_with(PLAIN + "    async def event(self, room, event): pass")
    with pytest.raises(TruetickError, match=r"async def event\(self, room, event, key\)"):
        import_service(rules)
