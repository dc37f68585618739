"""A log against its own past: what is new, in any language and any format."""

import random
from datetime import timedelta

import pytest

from runlore.evidence.logs.comparison import compare_with_past
from runlore.evidence.logs.records import parse_records
from runlore.evidence.logs.requests import request_in
from tests.support.world import T0, stamp

SERVED = '10.0.0.1 - - [x] "GET /cart HTTP/1.1" 200 51 "-" "curl" 0.020'
FAILED = SERVED.replace(" 200 ", " 503 ")


def compare(*lines, silent_for=0):
    """One line a second, up to now."""
    end = T0 - timedelta(seconds=silent_for)
    dated = (f"{stamp(end - timedelta(seconds=len(lines) - n))} {x}" for n, x in enumerate(lines))
    return compare_with_past(parse_records("\n".join(dated)), T0)


@pytest.mark.parametrize(
    "line",
    ["ошибка: диск переполнен", "数据库连接失败", "WARN slow query took 4211 ms", "disk full"],
)
def test_a_line_that_has_become_frequent_is_new_whatever_it_says(line):
    [new] = compare(*[SERVED] * 100, *[line, SERVED] * 10).new_lines
    assert (new.count, new.since) == (10, T0 - timedelta(seconds=20))


@pytest.mark.parametrize("seed", range(20))
def test_errors_at_a_steady_rate_are_not_new(seed):
    chance = random.Random(seed)
    noise = ["ERROR cannot refresh flags", "WARN card declined", FAILED, SERVED]
    change = compare(*chance.choices(noise, [8, 5, 1, 86], k=600))
    assert (change.new_lines, change.failures, change.serves_well) == ((), None, True)


def test_trouble_that_is_over_is_not_reported():
    change = compare(*[SERVED] * 100, *[FAILED, "ERROR db is down"] * 20, *[SERVED] * 60)
    assert (change.new_lines, change.failures) == ((), None)


def test_trouble_that_has_come_back_is_not_made_usual_by_its_first_bout():
    bout = [FAILED, "ERROR db is down", SERVED, SERVED]
    change = compare(*bout * 40, *[SERVED] * 200, *bout * 10)
    assert change.failures.since == T0 - timedelta(seconds=40)
    assert [(new.record.message, new.count) for new in change.new_lines] == [("db is down", 10)]


def test_failures_begin_at_the_outage_and_not_at_an_earlier_blip():
    change = compare(FAILED, FAILED, *[SERVED] * 150, *[FAILED, SERVED, SERVED] * 10)
    assert change.failures.since == T0 - timedelta(seconds=30)
    assert (change.failures.status, round(change.failures.share, 2)) == (503, 0.33)


def test_a_scanners_404s_are_no_failure():
    change = compare(*[SERVED] * 100, *['"GET /.env HTTP/1.1" 404 0 0.001'] * 100)
    assert (change.serves_well, change.new_lines) == (True, ())


def test_one_slow_route_among_fast_ones_is_found_with_both_times():
    slow = compare(*[SERVED] * 100, *[SERVED.replace("0.020", "4.200"), SERVED] * 10).slowness
    assert (slow.before, slow.after, slow.share) == (0.02, 4.2, 0.5)


def test_silence_counts_only_after_steady_lines():
    assert compare(*["INFO sent"] * 60, silent_for=40).silent_since
    assert not compare(*["INFO sent"] * 60, silent_for=2).silent_since
    assert not compare(*["INFO started"] * 5, silent_for=4000).silent_since


@pytest.mark.parametrize(
    ("line", "status", "seconds"),
    [
        (SERVED, 200, 0.02),
        ('1.2.3.4 - - [x] "POST /a HTTP/1.1" 502 157', 502, None),
        ('{"method":"GET","status":500,"duration_ms":1500}', 500, 1.5),
        ('{"method":"GET","statusCode":"200","latency":"250ms"}', 200, 0.25),
        ("level=info method=PUT status=504 took=2.5s", 504, 2.5),
        ('10.0.0.1:5 [x] in api/a 0/0/0/53/54 503 200 - - ---- "POST /a HTTP/1.1"', 503, 0.054),
        (
            "{in 404 bytes} GET /a => generated 200 bytes in 8 msecs (HTTP/1.1 500)",
            500,
            0.008,
        ),
        ('[GIN] 2026/01/02 - 15:04:05 | 502 |   1.5s |  10.0.0.1 | GET      "/a"', 502, 1.5),
        ("GET /orders/404 200 250.0 ms - 500", 200, 0.25),
        ("GET /orders 503 service unavailable", 503, None),
    ],
)
def test_a_request_is_read_from_any_access_log(line, status, seconds):
    request = request_in(*parse_records(line))
    assert (request.status, request.seconds) == (status, seconds)


@pytest.mark.parametrize(
    "line",
    ["job finished status=500", "GET /a took 500 ms", "ERROR GET /a gave 500 because of the disk"],
)
def test_a_number_that_is_no_servers_status_makes_no_request(line):
    assert request_in(*parse_records(line)) is None


FAILURE = ["Jan 01 Shipments handle", "SEVERE: POST failed", "SEVERE: permission denied"]


def test_failures_that_have_filled_a_log_are_found_between_their_headers():
    assert {new.count for new in compare(*FAILURE * 20).new_lines} == {20}


@pytest.mark.parametrize(("work", "is_new"), [([], True), (["INFO took an order"] * 9, False)])
def test_errors_after_a_quiet_minute_are_new_unless_work_began_with_them(work, is_new):
    lines = [*work, "SEVERE: permission denied", "WARNING: no opening hours"] * 20
    step = timedelta(minutes=1) / len(lines)
    dated = (f"{stamp(T0 - step * (len(lines) - n))} {line}" for n, line in enumerate(lines))
    change = compare_with_past(parse_records("\n".join(dated)), T0, T0 - timedelta(minutes=2))
    assert any("opening hours" in new.record.message for new in change.new_lines) == is_new


def test_an_error_that_has_given_way_to_another_still_dates_the_trouble():
    change = compare(*[SERVED] * 100, *["ERROR space exceeded"] * 25, *["ERROR no tariffs"] * 9)
    assert [new.count for new in change.new_lines] == [25, 9]


def test_an_error_that_ended_a_while_before_another_began_is_over():
    ages = {"ERROR read-only": range(300, 100, -1), "ERROR no such column": range(20, 0, -1)}
    dated = (f"{stamp(T0 - timedelta(seconds=age))} {x}" for x in ages for age in ages[x])
    change = compare_with_past(parse_records("\n".join(dated)), T0, T0 - timedelta(hours=9))
    assert [new.record.message for new in change.new_lines] == ["no such column"]
