"""Finds passwords in command lines, where only the program tells what a flag such as `-p` means.

A command may be written as for a shell, or as a list in any language's quoting.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runlore.util.redaction import values
from runlore.util.redaction.spans import NEXT_ARGUMENT, QUOTE, Span, quoted_value, value_at

# How far after a program's name its flags are looked for.
_COMMAND_CHARS = 600


@dataclass(frozen=True, slots=True)
class _Option:
    """How some programs take a password."""

    # A pattern for their names.
    programs: str
    flags: Sequence[str]
    # The argument is a user and a password with this between them, as in `-u ann:x`.
    after: str = ""
    # The password is written against the flag, and a separate word is something else.
    is_attached: bool = False


_OPTIONS = (
    _Option(r"(?:mysql|mariadb)[a-z_-]{0,12}|7z[ar]?|unrar|xtrabackup", ["-p"], is_attached=True),
    _Option(r"mongo(?:sh|dump|restore|export|import|stat|top)?|cqlsh|cypher-shell", ["-p"]),
    _Option(r"sshpass|login|nodetool|rabbitmqadmin|mydumper|myloader|useradd", ["-p"]),
    _Option(r"(?:redis|valkey|keydb)-(?:cli|benchmark)", ["-a"]),
    _Option(r"ldap[a-z]{3,8}", ["-w"]),
    _Option(r"sqlcmd|bcp|tsql|mosquitto_[ps]ub|ipmitool|zip|unzip", ["-P"]),
    _Option(r"openssl", ["-k"]),
    _Option(r"snmp[a-z]{3,8}", ["-A", "-X", "-c"]),
    _Option(r"https?", ["-a"], after=":"),
    _Option(r"lftp", ["-u"], after=","),
    _Option(r"curl|etcdctl", ["-u", "-U", "--user", "--proxy-user"], after=":"),
    _Option(r"skopeo|podman|buildah", ["--creds", "--src-creds", "--dest-creds"], after=":"),
    _Option(r"smbclient|rpcclient", ["-U", "--user"], after="%"),
)
_PROGRAM = re.compile(
    r"(?<![\w-])(?:"
    + "|".join(f"(?P<option{n}>{option.programs})" for n, option in enumerate(_OPTIONS))
    + rf")(?:\.exe)?(?={NEXT_ARGUMENT})"
)
_FLAGS = [
    re.compile(rf"(?:(?P<quote>{QUOTE})|(?<=[\s,]))(?:{'|'.join(option.flags)})=?")
    for option in _OPTIONS
]
# A dash that is not inside a word, where `%22` and `%27` are quotation marks.
_MAY_HAVE_FLAG = re.compile(r"-(?:(?<!\w-)|(?<=%2[27]-))")
_END_OF_COMMAND = re.compile(r" (?:&&|\|\|?|;) |(?<![\\,\[])\n(?![ \t]{0,40}(?:- |args:))")
_NEXT_ARGUMENT = re.compile(NEXT_ARGUMENT)

_ARGUMENT = rf"[bu]?{QUOTE}?[^\s\"',\\]{{1,200}}{NEXT_ARGUMENT}"
_THEN = rf"{NEXT_ARGUMENT}[bu]?{QUOTE}?"
# Commands that take a password by its position. It starts where the match ends.
_BEFORE_A_PASSWORD = re.compile(
    rf"\b(?:(?:add_user|change_password|authenticate_user){NEXT_ARGUMENT}{_ARGUMENT}"
    rf"|mc{_THEN}alias{_THEN}set{NEXT_ARGUMENT}(?:{_ARGUMENT}){{3}}"
    rf"|htpasswd{_THEN}-(?=[a-zA-Z]{{0,4}}b)(?:[a-zA-Z]{{0,4}}n[a-zA-Z]{{0,4}}{NEXT_ARGUMENT}"
    rf"|[a-zA-Z]{{1,5}}{NEXT_ARGUMENT}{_ARGUMENT}){_ARGUMENT}"
    r"|operator unseal (?!-)"
    r"|echo (?:-n )?(?=\S{1,200} ?\|[^\n|]{1,200}--password-stdin)"
    r"|machine \S{1,200}\s{1,8}login \S{1,64}\s{1,8}password "
    r"|AUTH\" (?:\"[^\"\n]{1,64}\" (?=\"))?"
    r"|user \S{1,64} o(?:n|ff) (?:[~&+%-]\S{1,64} ){0,8}>"
    r"|(?:SETUSER|setuser) [^\n>]{1,200} >)"
)
_MAY_HAVE_POSITIONAL = re.compile('_user|passw|alias|unseal|auth"| >')


def command_secrets(text: str) -> Iterator[Span]:
    """Every password in the arguments of a program that is known to take one."""
    covered = 0
    for program in _PROGRAM.finditer(text) if _MAY_HAVE_FLAG.search(text) else ():
        number = int(str(program.lastgroup).removeprefix("option"))
        span = _password_of(number, text, program.end()) if program.start() >= covered else None
        if span and not values.is_placeholder(span.value):
            covered = span.end
            yield span
    if _MAY_HAVE_POSITIONAL.search(text.lower()):
        for before in _BEFORE_A_PASSWORD.finditer(text):
            span = value_at(text, before.end())
            if not (values.is_placeholder(span.value) or values.is_prose(span.value)):
                yield span


def _password_of(number: int, text: str, start: int) -> Span | None:
    """The password in the command that goes on from `start`, by the option of this number."""
    option, limit = _OPTIONS[number], start + _COMMAND_CHARS
    if not any(text.find(flag, start, limit) >= 0 for flag in option.flags):
        return None
    flag = _FLAGS[number].search(text, start, limit)
    if not flag or _END_OF_COMMAND.search(text, start, flag.end()):
        return None
    span = _argument_of(flag, option)
    if span and option.after:
        user, found, _ = span.value.partition(option.after)
        return span.after(len(user) + 1) if found else None
    return span


def _argument_of(flag: re.Match[str], option: _Option) -> Span | None:
    text = flag.string
    gap = _NEXT_ARGUMENT.match(text, flag.end())
    if gap:
        span = value_at(text, gap.end())
        is_something_else = option.is_attached or span.value.startswith("-")
        return None if is_something_else or values.is_prose(span.value) else span
    if flag["quote"]:
        # The mark may open this argument, or a whole command that is itself an argument.
        span = quoted_value(text, flag.end(), flag["quote"])
        if " -" not in span.value:
            return span
    return value_at(text, flag.end())
