"""`--loss`, as people type it."""

import click
import pytest
from click.testing import CliRunner

from truetick.testing import Network
from truetick_client.commands.flags import network_options, take_network


def parse(*arguments):
    networks = []
    command = click.command()(network_options(lambda **flags: networks.append(take_network(flags))))
    result = CliRunner().invoke(command, arguments)
    return networks[0] if networks else result.output


@pytest.mark.parametrize(
    ("typed", "loss"),
    [("2", 0.02), ("2%", 0.02), (" 2 % ", 0.02), ("0.5%", 0.005), ("2,5", 0.025), ("1", 0.01)],
)
def test_a_percentage_is_taken_with_or_without_its_sign(typed, loss):
    assert parse("--loss", typed) == Network(loss=loss)


def test_no_loss_is_no_bad_network():
    assert parse() is None
    assert parse("--loss", "0") is None


def test_what_could_be_a_fraction_is_refused_with_both_readings():
    assert "Write 0.02% or 2%." in parse("--loss", "0.02")


@pytest.mark.parametrize("typed", ["-1", "51%", "nan", "inf%", "some", "", "%", "2%%"])
def test_what_is_no_percentage_is_refused(typed):
    assert "is not a percentage from 0 to 50%" in parse(f"--loss={typed}")
