"""Checks the store, the service's notes and the recordings against each other. A fault raises Violation."""

import json
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from truetick.errors import RecordingError
from truetick.recording.reader import Reader
from truetick.recording.verify import verify
from truetick_server.letters import read_letter

from tests.benchmarks.saving.bazaar import START_XP
from tests.saves.databases import query

# One statement sees one moment, even while other nodes write.
BOTH_TABLES = """
    SELECT 'account', id, saved FROM truetick_accounts
    UNION ALL SELECT 'letter', key, body FROM truetick_outbox
"""
NEWCOMER = {"xp": START_XP, "trades": 0, "results": 0}


class Violation(AssertionError):
    """A promise was broken."""


@dataclass(frozen=True)
class Books:
    """The store at one moment, and what the service had heard. A result is (key, account, number)."""

    accounts: dict
    outbox: set
    heard_before: set  # That moment.
    heard_after: set

    def total(self, field):
        return sum(progress[field] for progress in self.accounts.values())


def heard(path):
    whole_lines = path.read_text(encoding="utf-8").rpartition("\n")[0].splitlines()
    return [tuple(result) for result in json.loads(f"[{','.join(whole_lines)}]")]


def read_books(saves, heard_path):
    heard_before = set(heard(heard_path))
    accounts = {}
    outbox = set()
    for table, key, text in query(saves, BOTH_TABLES):
        if table == "account":
            accounts[key] = json.loads(text).get("Progress", NEWCOMER)
        else:
            letter = read_letter(text)
            outbox.add((key, letter.accounts[letter.values["winner"]].id, letter.values["number"]))
    return Books(accounts, outbox, heard_before, set(heard(heard_path)))


def check(books, earlier=None):
    surplus = books.total("xp") - START_XP * len(books.accounts)
    if surplus:
        raise Violation(f"the total is out by {surplus}: {books.accounts}")
    for account, before in earlier.accounts.items() if earlier else ():
        now = books.accounts.get(account, NEWCOMER)
        if now["trades"] < before["trades"] or now["results"] < before["results"]:
            raise Violation(f"an account has gone back from {before} to {now}")

    taken = {
        (account, number)
        for account, progress in books.accounts.items()
        for number in range(1, progress["results"] + 1)
    }
    if extra := {result[1:] for result in books.heard_before | books.outbox} - taken:
        raise Violation(f"results that the store never took: {sorted(extra)[:5]}")
    keys = Counter(result[1:] for result in books.heard_after | books.outbox)
    if missing := taken - keys.keys():
        raise Violation(f"results that are neither heard nor waiting: {sorted(missing)[:5]}")
    if doubled := [result for result, count in keys.items() if count > 1]:
        raise Violation(f"results under two keys: {sorted(doubled)[:5]}")
    if len({result[0] for result in books.heard_after | books.outbox}) != len(keys):
        raise Violation("two results share a key")


def verify_file(path, rules_by_source):
    """Return how many ticks it has."""
    try:
        with Reader.open(path) as reader:
            verdict = verify(reader, rules_by_source[reader.header.game.source])
    except RecordingError as error:
        if path.stat().st_size == 0:  # The kill came between making the file and writing to it.
            return 0
        raise Violation(f"a recording cannot be read: {error}") from error
    summary = verdict.summary
    raises_as_it_did = verdict.crash and summary.aborted_tick == verdict.first_bad_tick
    if not (verdict.ok or raises_as_it_did):
        raise Violation(f"{path.name} differs on tick {verdict.first_bad_tick}, in {verdict.fields}")
    if summary.damage or summary.gaps:
        raise Violation(f"{path.name} is damaged: {summary.damage} {summary.gaps}")
    if verdict.ticks < summary.ticks - (summary.aborted_tick is not None):
        raise Violation(f"only {verdict.ticks} of the {summary.ticks} ticks of {path.name} were run")
    return verdict.ticks


def check_the_checks(books, recording, rules_by_source, wrong_by_source, scratch):
    """Plant one fault at a time in the real data, and return how many there were. Each must be noticed."""
    key, account, number = result = min(books.heard_before)
    progress = books.accounts[account]

    def with_progress(**values):
        return replace(books, accounts=books.accounts | {account: progress | values})

    def with_heard(results):
        return replace(books, heard_before=results, heard_after=results)

    unearned = ("another key", account, progress["results"] + 1)
    same_key = with_heard(books.heard_before | {(key, *unearned[1:])})
    one_more = with_progress(results=progress["results"] + 1)
    data = bytearray(recording.read_bytes())
    data[len(data) // 2] ^= 0xFF
    damaged = scratch / "damaged.ttr"
    damaged.write_bytes(data)
    faults = [
        ("total is out", lambda: check(with_progress(xp=progress["xp"] + 1))),
        ("gone back", lambda: check(books, with_progress(trades=progress["trades"] + 1))),
        ("never took", lambda: check(with_heard(books.heard_before | {unearned}))),
        ("neither heard", lambda: check(with_heard(books.heard_before - {result}))),
        ("two keys", lambda: check(with_heard(books.heard_before | {("another key", account, number)}))),
        ("share a key", lambda: check(replace(same_key, accounts=one_more.accounts))),
        ("differs", lambda: verify_file(recording, wrong_by_source)),
        ("damaged", lambda: verify_file(damaged, rules_by_source)),
    ]
    for words, plant in faults:
        with pytest.raises(Violation, match=words):
            plant()
    return len(faults)
