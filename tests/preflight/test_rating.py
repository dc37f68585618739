import pytest

from benchmarks.preflight.histories import history
from benchmarks.preflight.patterns import DEVELOPMENT
from runlore.preflight.changes import read_report
from runlore.preflight.replay import Score, compare, replay
from tests.support.changes import SERVICES, change, rated, risks, routine


def bump(day, service="web", version="3.2", **more):
    return change(day, 10 + day % 4, service, bumps=[f"psycopg@{version}"], **more)


def each(make):
    return [make(n) | {"failed": True} for n in range(3)]


# By how a warning names it. Each has three failures, and then what went well of their parts.
PATTERNS = {
    "bumping psycopg": (each(lambda n: bump(8 + 8 * n, SERVICES[n], f"3.{n}")), []),
    "bumping psycopg@4": (
        each(lambda n: bump(15 + 8 * n, SERVICES[n], "4.0")),
        [bump(day) for day in (1, 2, 3, 4, 7, 17, 25)],
    ),
    "touching db/": (
        each(lambda n: change(8 + 8 * n, 11, SERVICES[n], files=[f"db/{n}.x{n}"])),
        [],
    ),
    "touching **/migrations/": (
        each(lambda n: change(8 + 8 * n, 7 + 5 * n, SERVICES[n], files=[f"{n}/migrations/{n}"])),
        [],
    ),
    "to ledger": (each(lambda n: change(8 + 8 * n, 9 + 2 * n, "ledger", id=f"f{n}")), []),
    "on a Saturday": (each(lambda n: change(5 + 7 * n, 1 + 10 * n, SERVICES[n])), []),
    "between 12:00 and 13:00": (each(lambda n: change(8 + 8 * n, 12, SERVICES[n])), []),
    "between 22:00 and 02:00": (
        each(lambda n: change(7 + 8 * n, (22, 23, 25)[n], SERVICES[n])),
        [],
    ),
    "on a Thursday between 16:00 and 18:00": (
        each(lambda n: change(10 + 7 * n, 16 + n % 2, SERVICES[n])),
        [change(day, hour) for day in (0, 1, 2, 8, 14) for hour in (16, 17)],
    ),
    "bumping psycopg to orders": (
        each(lambda n: change(8 + 8 * n, 7 + 5 * n, "orders", bumps=["psycopg@3.2"])),
        [bump(day) for day in (1, 2, 3, 10, 11, 18, 21)],
    ),
    "to ledger on a Friday": (
        each(lambda n: change(11 + 7 * n, (9, 14, 9)[n], "ledger", id=f"f{n}")),
        [change(day, 9, "ledger", id=f"w{day}") for day in (0, 1, 2, 8, 14, 15, 21)],
    ),
}


@pytest.mark.parametrize("kind", PATTERNS)
def test_a_pattern_is_caught_from_its_third_occurrence(kind):
    failures, others = PATTERNS[kind]
    first, _, third, *_ = rated(*failures, *others)
    assert first.risk != "high"
    assert third.risk == "high"
    assert f"{kind} failed" in third.reason
    assert set(third.because) == {failures[0]["id"], failures[1]["id"]}


def test_waiting_is_advised_only_if_nothing_but_the_time_fits():
    def reason(folder):
        files = [[f"{n}/{folder or n}/{n}"] for n in range(3)]
        return rated(*each(lambda n: change(8 + 8 * n, 11, SERVICES[n], files=files[n])))[2].reason

    assert reason("").endswith("Deploy it at another time.")
    assert "touching **/migrations/ failed" in reason("migrations")
    assert "another time" not in reason("migrations")


def test_the_hour_is_the_teams_own_whatever_the_offset():
    times = ("2025-03-04T23:10:00-08:00", "2025-03-12T23:20:00-07:00", "2025-03-20T23:40:00+09:00")
    lines = [change(n, service=SERVICES[n], at=at, failed=True) for n, at in enumerate(times)]
    assert "between 23:00 and 00:00" in rated(*lines)[2].reason


def test_a_service_that_is_only_in_the_company_of_a_bad_dependency_is_cleared():
    failures = [bump(day, "ledger", failed=True) for day in (7, 8, 9, 10, 14)]
    alone = [change(day, 12, "ledger") for day in (1, 15)]
    assert risks(*failures, *alone)[-1] == "low"


def test_a_dependency_that_fails_with_one_service_is_safe_with_another():
    failures, others = PATTERNS["bumping psycopg to orders"]
    assert risks(*failures, *others, bump(30, "web"), bump(31, "orders"))[-2:] == ["low", "high"]


def test_a_file_that_bad_bumps_share_is_cleared_once_other_bumps_pass():
    def bumped(day, name, failed):
        more = {"bumps": [f"{name}@{day}"], "files": ["go.mod"], "failed": failed}
        return change(day, (9, 14)[day % 2], SERVICES[day % 3], id=f"{name}{day}", **more)

    bad = [bumped(day, ("pgx", "nats", "otel")[day // 2 % 3], True) for day in range(1, 25)]
    good = [bumped(day, "zap", False) for day in (4, 9, 13, 16, 19, 22)]
    *_, safe, risky = rated(*bad, *good, bumped(28, "cobra", False), bumped(29, "pgx", True))
    assert (safe.risk, risky.risk) == ("unknown", "high")
    assert "bumping pgx" in risky.reason


def test_what_used_to_go_well_is_caught_after_four_failures_in_a_row():
    before = [change(day, 11, SERVICES[day % 3], files=["db/a"]) for day in range(1, 11)]
    since = [change(15 + n, 5 * n, SERVICES[n % 3], files=["db/a"], failed=True) for n in range(5)]
    assert "4 of 5 recent changes touching db/a failed" in rated(*before, *since)[-1].reason


def test_a_reader_can_work_out_the_ratio_from_the_reason():
    lines = [bump(day, SERVICES[day % 3], failed=day != 2) for day in (1, 2, 3, 7, 8, 9)]
    reason = rated(*lines, among=routine(2))[-1].reason
    assert "4 of 5 earlier changes bumping psycopg failed" in reason
    assert "4 failed and 5 went well" in reason
    assert "(4/4) / ((1+1)/(5+5)) = 5.0." in reason


def test_a_short_history_in_which_half_failed_is_learned_from():
    def line(day):
        more = [{"bumps": ["psycopg@3"]}, {}, {"files": [f"db/{day}.sql"]}, {}][day % 4]
        return change(day, 8 + day * 5 % 11, SERVICES[day % 3], failed=bool(more), **more)

    warned = [risk == "high" for risk in risks(*map(line, range(24)), among=[])]
    assert all(warned[12::2])
    assert sum(warned[1::2]) <= 2  # by chance, four changes in a row failed in one afternoon window


def test_a_fixed_pattern_stops_warning_and_its_mistakes_are_cited():
    lines = [bump(day, failed=day < 10) for day in (1, 2, 3, 7, 14, 15, 16)]
    ratings = rated(*lines)
    assert [rating.risk for rating in ratings[3:]] == ["high", "high", "high", "low"]
    assert f"Preflight missed {lines[1]['id']}" in ratings[2].reason
    assert f"Its warning about {lines[4]['id']} was a false alarm" in ratings[5].reason
    assert lines[4]["id"] in ratings[5].because


def test_low_takes_like_changes_that_went_well():
    new = (change(30, service="ledger"), change(31, bumps=["left-pad@1"]), change(32))
    unknown_service, unknown_bump, usual = rated(*new)
    assert (unknown_service.risk, unknown_service.because) == ("unknown", ())
    assert (unknown_bump.risk, usual.risk) == ("unknown", "low")


def test_no_rating_sees_its_own_outcome_or_a_later_one():
    lines = history(1, DEVELOPMENT, 150)
    flipped = lines[:90] + [line | {"failed": not line["failed"]} for line in lines[90:]]
    ours, theirs = (replay([*map(read_report, each)]) for each in (lines, flipped))
    assert ours[:91] == theirs[:91]
    assert ours[91:] != theirs[91:]
    for number, rating in enumerate(ours):
        assert set(rating.because) <= {line["id"] for line in lines[:number]}


def test_most_failures_of_generated_histories_are_foreseen_with_few_false_alarms():
    total = Score()
    for seed in range(500, 506):
        records = [*map(read_report, history(seed, DEVELOPMENT, 300))]
        total += compare(records, replay(records))["preflight"]
    assert total.recall >= 0.7
    assert total.false_alarm_rate <= 0.05
