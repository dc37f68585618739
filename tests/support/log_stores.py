"""STAND-INS for the log stores. Each parses its query, and refuses what does not parse."""

import json
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.support.rig.loopback import Response
from tests.support.world import T0

STRING = r'"(?:[^"\\\n]|\\.)*"'


class Line(NamedTuple):
    at: datetime
    text: str
    fields: dict


class StandIn:
    path: str
    names: tuple[str, str, str]

    def __init__(self):
        self.lines = []
        self.requests = []

    def add(self, minutes_ago, text, pod="orders-7d9f8c6b5-x2x4z", namespace="shop", **more):
        fields = dict(zip(self.names, (namespace, pod, "app"), strict=True)) | more
        for line in text.split("\n"):
            at = T0 - timedelta(minutes=minutes_ago, microseconds=-len(self.lines))
            self.lines.append(Line(at, line, fields))

    def __call__(self, request):
        self.requests.append(request)
        if request.path != self.path:
            return self.unknown
        try:
            return self.answer(request)
        except (ValueError, re.error) as error:
            return Response(400, f"parse error: {error}".encode())

    def newest(self, tests, start, end, limit):
        found = [
            line
            for line in self.lines
            if start <= line.at.timestamp() < end and all(test(line) for test in tests)
        ]
        return sorted(found, key=lambda line: line.at, reverse=True)[:limit]


class Loki(StandIn):
    path = "/loki/api/v1/query_range"
    names = ("namespace", "pod", "container")
    unknown = Response(404, b"404 page not found")
    # The fields that are structured metadata, which a stream selector does not see.
    metadata = ()

    def answer(self, request):
        if not request.headers["X-Scope-OrgID"]:
            return Response(401, b"no org id")
        query, limit = request.query, int(request.query.get("limit", 100))
        matcher = rf"([a-zA-Z_]\w*)(=~|=)({STRING})"
        parsed = re.fullmatch(
            rf"\{{(?P<all>{matcher}(?:, ?{matcher})*)\}}(?: \|~ (?P<words>{STRING}))?"
            rf"(?P<filters>(?: \| {matcher})*)",
            query["query"],
        )
        if not parsed or limit > 5000:
            raise ValueError("not a log query, or over max_entries_limit")
        tests = [self.matcher(*m, self.metadata) for m in re.findall(matcher, parsed["all"])]
        if all(test(Line(T0, "", {})) for test in tests):
            raise ValueError("queries require a matcher that is not empty-compatible")
        tests += [self.matcher(*found) for found in re.findall(matcher, parsed["filters"])]
        if parsed["words"]:
            tests.append(lambda line: re.search(json.loads(parsed["words"]), line.text))
        streams = {}
        for line in self.newest(tests, int(query["start"]) / 1e9, int(query["end"]) / 1e9, limit):
            stream = streams.setdefault(str(line.fields), {"stream": line.fields, "values": []})
            stream["values"].append([f"{round(line.at.timestamp() * 1e6)}000", line.text])
        data = {"resultType": "streams", "result": [*streams.values()]}
        return Response(200, json.dumps({"status": "success", "data": data}).encode())

    def matcher(self, name, operator, string, unseen=()):
        value = json.loads(string)
        pattern = re.compile(value if operator == "=~" else re.escape(value))
        return lambda line: pattern.fullmatch("" if name in unseen else line.fields.get(name, ""))


class LokiWithMetadata(Loki):
    """As Grafana's k8s-monitoring chart fills it."""

    metadata = ("pod", "k8s_pod_name", "app_pod")


class VictoriaLogs(StandIn):
    path = "/select/logsql/query"
    names = ("kubernetes.pod_namespace", "kubernetes.pod_name", "kubernetes.container_name")
    unknown = Response(400, b"unsupported path requested")

    def answer(self, request):
        query = request.query
        one = rf"([\w.]+):([=~])({STRING})"
        term = rf"(?:{one}|\({one}(?: OR {one})*\))"
        if not re.fullmatch(rf"{term}(?: {term})*", query["query"]):
            raise ValueError("cannot parse query")
        terms = (re.findall(one, found[0]) for found in re.finditer(term, query["query"]))
        start, end = (datetime.fromisoformat(query[key]).timestamp() for key in ("start", "end"))
        limit = int(query["limit"]) if "limit" in query else None
        found = self.newest([*map(self.any_of, terms)], start, end, limit)
        rows = (
            {"_msg": line.text, "_time": line.at.isoformat(), "_stream": "{}", **line.fields}
            for line in sorted(found, key=lambda line: line.text)  # in no useful order
        )
        return Response(200, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def any_of(self, filters):
        patterns = [
            (name, re.compile(json.loads(s) if how == "~" else f"^{re.escape(json.loads(s))}$"))
            for name, how, s in filters
        ]
        return lambda line: any(
            pattern.search(line.text if name == "_msg" else line.fields.get(name, ""))
            for name, pattern in patterns
        )


class OpenSearch(StandIn):
    """Every string is text with a `.keyword`, as it is where no mapping is given."""

    path = "/*/_search"
    names = ("kubernetes.namespace_name", "kubernetes.pod_name", "kubernetes.container_name")
    unknown = Response(400, b'{"error": "no handler found for uri"}')

    def __init__(self):
        super().__init__()
        # What to put in place of parts of a whole answer.
        self.faults = {}
        self.message = "log"

    def __call__(self, request):
        if request.path == "/*/_field_caps":
            return Response(200, b'{"fields": {"log": {"text": {"type": "text"}}}}')
        return super().__call__(request)

    def answer(self, request):
        body = json.loads(request.body)
        found = self.newest([self.matcher(body["query"])], 0, float("inf"), body["size"])
        hits = [{"_source": self.source(line), "sort": [self.millis(line), 0]} for line in found]
        shards = {"total": 3, "successful": 3, "failed": 0}
        whole = {"timed_out": False, "_shards": shards, "hits": {"hits": hits}}
        return Response(200, json.dumps(whole | self.faults).encode())

    def source(self, line):
        return {"@timestamp": line.at.isoformat(), self.message: line.text, **line.fields}

    def millis(self, line):
        return round(line.at.timestamp() * 1e6) // 1000

    def terms(self, line, name):
        if name.endswith(".keyword"):
            value = line.fields.get(name.removesuffix(".keyword"))
            return [value] if value else []
        text = line.text if name == "log" else line.fields.get(name, "")
        return re.findall(r"\w+(?:\.\w+)*", text.lower())

    def matcher(self, query):
        ((kind, body),) = query.items()
        if kind == "bool":
            every, some, none = (
                [*map(self.matcher, body.get(key, ()))] for key in ("filter", "should", "must_not")
            )
            return lambda line: (
                all(test(line) for test in every)
                and (not some or any(test(line) for test in some))
                and not any(test(line) for test in none)
            )
        if kind == "exists":
            return lambda line: self.terms(line, body["field"])
        ((name, how),) = body.items()
        if kind == "range":
            return lambda line: (
                name == "@timestamp" and how["gte"] <= self.millis(line) <= how["lte"]
            )
        patterns = [*map(re.compile, self.patterns(kind, how))]
        return lambda line: all(any(map(p.fullmatch, self.terms(line, name))) for p in patterns)

    def patterns(self, kind, how):
        """Each must match one of a field's terms."""
        match kind:
            case "term":
                return [re.escape(how["value"])]
            case "regexp" if "(?" not in how["value"]:
                return [how["value"]]
            case "wildcard":
                return [how["value"].lower().replace("*", ".*")]
            case "match_bool_prefix":
                *words, last = map(re.escape, self.terms(Line(T0, how["query"], {}), "log"))
                return [*words, f"{last}.*"]
        raise ValueError(f"cannot parse the {kind} query")
