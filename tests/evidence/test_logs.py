"""From real log formats to the one line that names the fault."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runlore.evidence.logs.classify import Run, read_log, usual_in
from runlore.evidence.logs.records import MAX_LOG_CHARS, parse_records
from runlore.evidence.model import Weight
from tests.support.world import SLOTS, T0, stamp

JAVA = """\
2026-03-03 02:09:00.123 ERROR 1 --- [           main] o.s.boot.SpringApplication   : Application run failed

org.springframework.beans.factory.BeanCreationException: Error creating bean with name 'flyway'
\tat org.springframework.beans.Factory.create(Factory.java:12)
Caused by: org.postgresql.util.PSQLException: Connection to pg:5432 refused
\t... 12 common frames omitted
Caused by: java.net.ConnectException: Connection timed out
\tat java.base/sun.nio.ch.Net.poll(Native Method)
"""
PYTHON = """\
Traceback (most recent call last):
  File "/app/config.py", line 9, in load
    return os.environ[name]
           ~~~~~~~~~~^^^^^^
KeyError: 'DB_URL'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/main.py", line 3, in <module>
    load()
app.errors.BadSetup: cannot start
"""
GO = """\
panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x4a3b2c]

goroutine 1 [running]:
main.(*Cart).Total(0x0, {0xc000, 0x1})
\t/app/cart.go:42 +0x1c
main.main()
\t/app/main.go:10 +0x20
"""
NODE = """\
Error: connect ECONNREFUSED 10.2.3.4:6379
    at TCPConnectWrap.afterConnect [as oncomplete] (node:net:1555:16) {
  errno: -111,
}

Node.js v20.11.0
"""
NOISE = "ERROR cannot refresh feature flags: connection refused\n"
WORK = "INFO handled a request\n" * 4


def fatal(log, run=Run.EXITED, healthy=()):
    found = read_log(parse_records(log), run, T0 - timedelta(minutes=20), healthy)
    return [complaint.text for complaint in found if complaint.weight is Weight.FATAL]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (
            "2026-03-03T02:09:00Z ERROR [main] c.e.Pool - disk is full on /data request_id=a1 try=3",
            "disk is full on /data",
        ),
        (
            '{"level":50,"msg":"query failed","err":{"message":"deadlock detected"},"user":"ann"}',
            "query failed: deadlock detected",
        ),
        (
            'ts=2026-03-03T02:09:00Z level=error msg="no such host" host=pg trace_id=ab',
            "no such host host=pg",
        ),
        (
            'F0303 02:09:00.123456   1 main.go:13] "Lost lease" err="lease is forbidden" pod="a/b"',
            "Lost lease: lease is forbidden",
        ),
        (
            '2026-03-03T02:09:00Z\terror\tpkg/x.go:12\tproduce timed out\t{"topic":"orders","offset":9}',
            "produce timed out topic=orders",
        ),
        (
            "2026-03-03 02:09:00,123 - app.db - CRITICAL - schema version is unsupported",
            "schema version is unsupported",
        ),
        ("\x1b[31mERROR\x1b[0m license key has expired", "license key has expired"),
        ("exec /app/server: exec format error", "exec /app/server: exec format error"),
        ("Please provide the warehouse region name", "Please provide the warehouse region name"),
        (
            JAVA,
            "org.postgresql.util.PSQLException: Connection to pg:5432 refused; java.net.ConnectException: Connection timed out",
        ),
        (PYTHON, "KeyError: 'DB_URL'; app.errors.BadSetup: cannot start"),
        (
            GO,
            "panic: runtime error: invalid memory address or nil pointer dereference in main.(*Cart).Total",
        ),
        (NODE, "Error: connect ECONNREFUSED <ip>:6379"),
    ],
    ids=range(13),
)
@pytest.mark.parametrize("kubelet_stamp", ["", f"{stamp(T0)} "])
def test_the_last_words_are_found_amid_noise(log, words, kubelet_stamp):
    lines = (NOISE + WORK + NOISE + WORK + log).splitlines()
    assert fatal("".join(f"{kubelet_stamp}{line}\n" for line in lines)) == [words]


def test_giving_up_is_not_the_cause_and_neither_is_the_flush_on_the_way_out():
    retries = f"ERROR {SLOTS}\nINFO retrying in 2s\n" * 4
    ending = "FATAL giving up after 4 attempts\nERROR failed to export traces: connection refused\n"
    assert fatal(NOISE + WORK + retries + ending) == [SLOTS]


def test_a_complaint_that_the_program_survived_is_not_why_it_exited():
    assert fatal(NOISE + WORK) == []


def test_an_error_that_says_only_what_failed_is_told_with_the_reason_before_it():
    reason, what = "Unrecognized VM option 'X'", "Error: Could not create the Java Virtual Machine."
    log = f"{reason}\n{what}\nError: A fatal exception has occurred. Program will exit.\n"
    assert fatal(log) == [reason, what]


@pytest.mark.parametrize(("seconds", "weight"), [(1, Weight.NOISE), (300, Weight.CAUSE)])
def test_an_early_line_of_a_quiet_log_is_from_start_up_only_if_its_time_is(seconds, weight):
    later = stamp(T0 + timedelta(seconds=seconds))
    log = f"{stamp(T0)} INFO listening\n{later} the certificate has expired\n{WORK}"
    assert read_log(parse_records(log), Run.READY, T0)[0].weight is weight


def test_a_start_up_line_that_only_sounds_like_an_error_is_not_why_it_exited():
    steps = "loading the store\nconnected to the broker\nlistening on :8080\n"
    assert fatal(f"skipping invalid entries in the cache\n{steps}") == []


def test_a_complaint_that_healthy_pods_also_make_is_not_why_it_exited():
    assert fatal(f"ERROR {SLOTS}\n{NOISE}", healthy=[NOISE[6:-1]]) == [SLOTS]


def test_the_last_line_before_a_kill_is_not_its_cause():
    assert fatal(WORK + NOISE, Run.KILLED) == []


def test_in_a_running_pod_the_fault_is_what_began_midway():
    assert fatal((NOISE + WORK) * 4 + (f"ERROR {SLOTS}\n" + NOISE) * 4, Run.READY) == [SLOTS]


def test_what_began_before_the_onset_is_noise_and_what_ended_before_it_is_history():
    old, now = stamp(T0 - timedelta(hours=3)), stamp(T0)
    log = f"{old} ERROR {SLOTS}\n{old} {NOISE}{now} {NOISE}"
    found = read_log(parse_records(log), Run.UNREADY, T0 - timedelta(minutes=20))
    assert [complaint.weight for complaint in found] == [Weight.NOISE, Weight.HISTORY]


@given(
    st.lists(st.sampled_from((JAVA + PYTHON + GO + NODE).split("\n")) | st.text(max_size=30)),
    st.sampled_from(Run),
)
def test_any_text_can_be_read_as_a_log(lines, run):
    assert len(read_log(parse_records("\n".join(lines)), run, T0)) <= 8


def test_a_fatal_line_that_names_only_the_part_is_told_with_the_error_before_it():
    part = "could not create the database connection pool manager"
    assert fatal(f"{WORK}ERROR {SLOTS}\nFATAL {part}\n") == [SLOTS, part]


FLUSH = "failed to export traces: connection refused"


def test_what_healthy_pods_live_with_is_the_cause_where_the_program_only_ever_failed_at_it():
    log = WORK + f"ERROR {FLUSH}\nINFO next try follows shortly\n" * 3 + "FATAL giving up\n"
    assert fatal(log, healthy=[FLUSH]) == [FLUSH]


@pytest.mark.parametrize("needed", ["otel-collector:4317", "jaeger:14250", "hotel-db:5432"])
def test_whatever_a_program_dies_for_is_its_cause(needed):
    refused = f"dial tcp {needed}: connection refused"
    assert fatal(f"INFO starting\nERROR {refused}\n") == [refused]


@pytest.mark.parametrize(
    "flush", [FLUSH, "не удалось отправить последние метрики"], ids=["en", "ru"]
)
@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (f"{WORK}ERROR {SLOTS}\nINFO остановка сервера\n", SLOTS),
        (f"ERROR {SLOTS}\nFATAL giving up\n", SLOTS),
        (NODE, "Error: connect ECONNREFUSED <ip>:6379"),
    ],
    ids=["a routine ends", "a fatal line", "an uncaught exception"],
)
def test_an_error_of_the_shutdown_is_not_its_cause(ending, reason, flush):
    assert fatal(f"{ending}ERROR {flush}\n") == [reason]


def test_a_stack_trace_that_a_logger_has_caught_does_not_end_the_program():
    assert fatal(f"WARN skipping a plugin\n{PYTHON}ERROR {SLOTS}\n") == [SLOTS]


def test_the_steps_of_a_shutdown_are_not_work_in_any_language():
    steps = ("Verbindungen getrennt", "Puffer geleert", "Sperre freigegeben", "Dienst beendet")
    assert fatal(f"{WORK}ERROR {SLOTS}\n" + "".join(f"INFO {s}\n" for s in steps)) == [SLOTS]


def test_an_unready_container_that_only_tries_again_is_stuck_in_any_language():
    assert fatal(f"ERROR {SLOTS}\nINFO новая попытка\n" * 3, Run.UNREADY) == [SLOTS]
    assert fatal(f"ERROR {SLOTS}\nINFO новая попытка\n" * 99, Run.UNREADY) == [SLOTS]
    assert fatal(f"ERROR {SLOTS}\n{WORK}" * 3, Run.UNREADY) == []


def test_a_last_line_that_healthy_pods_also_print_as_they_start_is_no_reason():
    banner = "сервер принимает запросы на всех адресах"
    assert fatal(banner) == [banner]
    assert fatal(banner, healthy=usual_in(parse_records(f"{banner}\n{WORK}"))) == []


def test_redis_marks_its_errors_with_a_sign():
    log = "1:M 07 Mar 2026 13:41:01.177 * Asynchronous AOF fsync is taking too long\n"
    log += "1:M 07 Mar 2026 13:41:04.026 # Bad file format reading the append only file\n"
    assert fatal(log) == ["Bad file format reading the append only file"]


@pytest.mark.parametrize(
    "header",
    [
        "E, [2026-03-03T02:10:00.000000 #50] ERROR -- : [f32ee449] ",
        "ERROR [2026-03-03 02:10:00,000] ",
        "[2026-03-03T02:10:00,000][ERROR][o.e.b.Bootstrap    ] [es-0] ",
        "[2026-03-03 02:10:00 +0000] [7] [ERROR] ",
        "2026-03-03 02:10:00.000 UTC [81] app@shop ERROR:  ",
        "2026-03-03 02:10:00.000|ERROR|",
        "2026-03-03 02:10:00,000 app.db ERROR ",
        "2026-03-03 02:10:00 ERROR:root:",
        "2026-03-03  2:10:00 0 [ERROR] ",
        "03-Mar-2026 02:10:00.000 SEVERE [main] ",
        "[Tue Mar 03 02:10:00.000000 2026] [error] [pid 9] ",
        "1:M 03 Mar 2026 02:10:00.000 # ",
        "E0303 02:10:00.000000       1 main.go:13] ",
    ],
)
def test_a_loggers_header_gives_the_time_and_is_no_part_of_the_message(header):
    (record,) = parse_records(f"{header}cannot write: disk is full", T0)
    assert (record.at, record.level.name) == (T0, "ERROR")
    assert record.message == "cannot write: disk is full"


def test_a_date_inside_a_sentence_is_not_the_lines_time():
    (record,) = parse_records("ERROR certificate expired 2020-01-01 00:00:00")
    assert record.at is None


def test_a_line_without_a_time_is_no_later_than_the_next_with_one():
    records = parse_records(f"{PYTHON}{stamp(T0)} INFO carrying on\n{GO}")
    assert [record.at for record in records] == [T0, T0, None]


ENDINGS = {
    "missing field `broker_url`": "Error: failed to load\n\nCaused by:\n    0: reading config\n    1: missing field `broker_url`",
    "Cannot find module 'express'": "Error: Cannot find module 'express'\nnpm ERR! Failed at the app@1.0.0 start script.\n"
    "npm ERR! A complete log of this run can be found in:\nnpm ERR!     /root/.npm/_logs/2026-03-03T02_09_00_123Z-debug.log",
    "broker_url: Field required": 'Traceback (most recent call last):\n  File "/a.py", line 3, in <module>\n'
    "pydantic_core.ValidationError: 1 validation error for Settings\nbroker_url\n  Field required [type=missing]\n    More",
    "Connection refused": "sqlalchemy.exc.OperationalError: port 5432 failed: Connection refused\n\n"
    "(Background on this error at: https://sqlalche.me/e/20/e3q8)",
    "driver is too old": "terminate called after throwing an instance of 'std::runtime_error'\n  what():  the CUDA driver is too old",
    "address already in use": "crit: Microsoft.AspNetCore.Server.Kestrel[0]\n      Unable to start Kestrel.\n"
    "      System.IO.IOException: Failed to bind: address already in use.\n         at Kestrel.Bind()",
    "secret keys are expired": "Unhandled exception. Azure.AuthenticationFailedException: it failed: \n"
    " ---> MSAL.NetCore.4.61.MsalServiceException: The secret keys are expired",
    "vm.max_map_count": '{"level":"ERROR","message":"node validation exception\\nvm.max_map_count is too low"}\n'
    "ERROR: Elasticsearch did not exit normally - check the logs at /usr/share/elasticsearch/logs/a.log",
    "lock file": "ERROR Exception in init, terminating: Unable to lock the lock file\n"
    + "".join(f"INFO Stepping down the part {name}\n" for name in "abcdefghijklmnopqrst")
    + "INFO Now exiting",
    "DB_URL: NotPresent": "thread 'main' (215) panicked at a.rs:1:35:\nDB_URL: NotPresent\nstack backtrace:\n"
    "   0: a::main\nnote: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.",
    "AddrInUse": "thread 'main' panicked at 'cannot bind: AddrInUse', src/main.rs:4:9\n"
    "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace",
    "field globl not found": 'level=error msg="Error loading config (--config.file=p.yml)" file=/etc/p.yml '
    'err="parsing YAML file p.yml: yaml: unmarshal errors:\\n  line 1: field globl not found in type config.plain"',
    "Failed to find attribute": "Failed to find attribute 'app' in 'app'.\n[38] [INFO] Worker exiting (pid: 38)\n"
    "[37] [INFO] Shutting down: Master\n[37] [INFO] Reason: App failed to load.",
    "JavaScript heap out of memory": "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\n"
    "----- Native stack trace -----\n 9: 0x15247d6 v8::internal::Runtime [node]\n10: 0x195e476  [node]\nAborted",
    "is not permitted": 'Running as "root" is not permitted.\nChoose another user, so that a fault in the\n'
    "server does no harm to the system. The manual has\nmore on how to do so.",
    "'/etc/app.toml'": '  + Exception Group Traceback (most recent call last):\n  |   File "a.py", line 4, in m\n'
    "  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n  +-+------ 1 ------\n"
    '    | Traceback (most recent call last):\n    |   File "a.py", line 2, in f\n'
    "    | FileNotFoundError: [Errno 2] No such file or directory: '/etc/app.toml'\n    +------",
    "RuntimeError: bad settings: TIMEOUT": 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n'
    "RuntimeError: bad settings:\nTIMEOUT must be a number",
    "./start.sh: not found": "sh: 1: ./start.sh: not found",
}


@pytest.mark.parametrize("reason", ENDINGS)
def test_the_reason_is_found_under_a_heading_and_before_a_launchers_advice(reason):
    (words,) = fatal(WORK + ENDINGS[reason])
    assert reason in words


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            'prod.ERROR: The table \'a\' is full (Connection: mysql, SQL: insert into a) {"exception":"[object]',
            "prod.ERROR: The table 'a' is full (Connection: mysql, SQL: update a set b = 1)",
        ),
        (
            "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
            "FATAL ERROR: Ineffective mark-compacts near heap limit Allocation failed - JavaScript heap out of memory",
        ),
        (
            "ERROR cannot write dump_2026-03-03T02-09-00Z.sql: no space left",
            "ERROR cannot write dump_2026-04-11T17-30-41Z.sql: no space left",
        ),
        (
            '[2026-03-03T02:09:00.123Z] "GET /a HTTP/1.1" 503 UO "-" 0 81 "curl" outbound|80||pricing.shop.svc',
            '{"response_code":503,"response_flags":"UO","upstream_cluster":"outbound|80||pricing.shop.svc"}',
        ),
    ],
)
def test_what_differs_between_two_occurrences_is_no_part_of_the_message(one, other):
    assert fatal(one) == fatal(other) != []


def test_an_access_log_has_errors_only_where_the_server_failed():
    line = (
        '10.0.0.1 - - [03/Mar/2026:02:09:00 +0000] "GET /error/invalid HTTP/1.1" {} 12 "-" "curl"\n'
    )
    records = parse_records("".join(map(line.format, (200, 404, 502))))
    (found,) = read_log(records, Run.READY, T0 - timedelta(minutes=20))
    assert (found.text, found.weight) == ("a request failed with status 502", Weight.SYMPTOM)


def test_a_request_that_is_logged_as_an_error_is_no_cause():
    line = '{{"level":"error","msg":"handled request","method":"GET","uri":"/a","status":{}}}\n'
    records = parse_records(WORK * 9 + (line.format(404) + line.format(500)) * 9)
    weights = {c.text: c.weight for c in read_log(records, Run.READY, T0)}
    assert weights == {
        "handled request status=404": Weight.NOISE,
        "handled request status=500": Weight.SYMPTOM,
    }


RAKE = """\
rake aborted!
Sequel::DatabaseConnectionError: role "app" is not permitted to log in
/gems/sequel-5.1/lib/adapters/postgres.rb:83:in `connect'
/usr/local/bin/bundle:23:in `<main>'
Tasks: TOP => db:migrate
"""
BOXED = "\nIn Migrator.php line 12:\n   \n  Table 'shop.carts' doesn't exist  \n   \n"
WRAPPED = (
    '{"level":"info","msg":"record","record":{"error_severity":"FATAL","message":"WAL segment is missing"}}\n'
    '{"level":"error","msg":"process exited with errors","error":"exit status 1"}\n'
)
FETCH = """\
TypeError: fetch failed
    at node:internal/deps/undici/undici:14976:13
    at process.processTicksAndRejections (node:internal/process/task_queues:95:5) {
  [cause]: Error: connect ECONNREFUSED ::1:15432
      at TCPConnectWrap.afterConnect [as oncomplete] (node:net:1611:16) {
    errno: -111,
  }
}
"""


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (RAKE, 'Sequel::DatabaseConnectionError: role "app" is not permitted to log in'),
        (BOXED, "Table 'shop.carts' doesn't exist"),
        (WRAPPED, "WAL segment is missing"),
        ("ERROR disk full", "disk full"),
        ("wget: server returned error: HTTP/1.1 403", "wget: server returned error: HTTP/1.1 403"),
        ("ERROR база данных недоступна", "база данных недоступна"),
        ("ERROR 无法连接数据库", "无法连接数据库"),
        ("ERROR dial tcp hotel-db:5432: refused", "dial tcp hotel-db:5432: refused"),
        (
            FETCH,
            "TypeError: fetch failed in process.processTicksAndRejections; Error: connect ECONNREFUSED <ip>:15432",
        ),
        (
            'level=fatal msg="missing variable" name=DATABASE_URL',
            "missing variable name=DATABASE_URL",
        ),
    ],
    ids=range(10),
)
def test_the_reason_is_kept_however_it_is_wrapped_and_however_short(log, words):
    assert fatal(WORK + log) == [words]


def test_the_line_before_a_fatal_one_is_told_with_it_if_it_is_about_the_same_file():
    ending = 'FATAL:  configuration file "/etc/pg.conf" contains errors\n'
    reason = 'unrecognized configuration parameter "x" in file "/etc/pg.conf" line 7'
    assert fatal(f"LOG:  {reason}\n{ending}")[0] == reason.replace("7", "<n>")
    assert len(fatal(f'LOG:  loading "/etc/pg.conf"\n{ending}')) == 1


REDIS = "1:M 01 Jan 2026 04:04:37.760 # "


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (">>> 'dir /nope'\nNo such file or directory", "dir: No such file or directory"),
        (f"{REDIS}>>> 'apendonly yes'\n{REDIS}Invalid module setting", "apendonly: Invalid module"),
        ('app.ini, line 4: "pool_sise = 9"\nunknown option given', "pool_sise: unknown option"),
        ("importing 'march.csv'\nNo space left on device", "No space left on device"),
    ],
)
def test_last_words_begin_with_the_name_in_the_input_that_was_echoed_before_them(log, message):
    first, *_ = read_log(parse_records(log), Run.EXITED, T0)
    assert first.last.message.startswith(message)


def test_an_unready_container_that_only_warns_is_stuck_on_its_fullest_warning():
    reason = "cannot get a certificate: handshake failed: unknown authority"
    assert fatal(f"WARN request failed, retrying\nWARN {reason}\n" * 3, Run.UNREADY) == [reason]


def test_a_log_of_very_long_lines_is_read_from_its_end():
    line = f"INFO {'x' * 15_000}\n"
    records = parse_records(f"ERROR too early\n{line * 1000}FATAL {SLOTS}\n")
    assert len(records) == MAX_LOG_CHARS // len(line) + 2
    assert (records[0].text, records[-1].message) == (line.strip(), SLOTS)


ROUTINE = "".join(f"заказ {number} принят и передан на склад\n" for number in range(5))


def test_a_programs_routine_is_known_by_its_past_and_not_by_its_language():
    assert fatal(ROUTINE) == []
    assert fatal(ROUTINE + NOISE + ROUTINE) == []


@pytest.mark.parametrize("words", ["диск заполнен", "Platte voll", "disk full"])
def test_a_few_words_that_break_a_routine_are_the_last_words(words):
    assert fatal(ROUTINE + words) == [words]


@pytest.mark.parametrize(
    ("line", "one", "other"),
    [
        ('10.0.0.1 - - "GET /a HTTP/1.1" {} 12', 200, 503),
        ("level={} msg=stopped", 30, 50),
        ('{{"level":{},"msg":"stopped"}}', 30, 50),
        ("synced with {} errors", 0, 3),
        ("2026-03-03 02:10:00 INFO [worker-{0}] took order {0}", 17, 42),
    ],
)
def test_a_line_is_read_the_same_after_one_that_differs_only_in_its_numbers(line, one, other):
    first, second = (f"{stamp(T0)} {line.format(number)}\n" for number in (one, other))
    together = parse_records(first + second)
    assert together == parse_records(first) + parse_records(second)
    assert together[0].level.name == "INFO"
    assert (together[0].level, together[0].message) != (together[1].level, together[1].message)
