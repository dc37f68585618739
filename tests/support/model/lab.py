"""What a model is sent for one of the lab's recordings."""

from pathlib import Path

import yaml

from runlore.llm.tokens import count_request
from runlore.llm.types import ToolSpec
from tests.support.daemon import run
from tests.support.model.scripted import by_stage, findings, review

LAB = Path(__file__).parents[3] / "benchmarks/scenarios/lab"


def first_request_on(scenario, endpoint, folder):
    endpoint.otherwise = by_stage(findings=findings("Scripted", "E1"), review=review(True))
    (folder / "c.yaml").write_text(yaml.safe_dump({"model": endpoint.settings()}))
    run("eval", LAB / scenario, "--config", folder / "c.yaml", status=None)
    return endpoint.requests[0]


def estimated_size(request):
    tools = [ToolSpec(**tool["function"]) for tool in request.body["tools"]]
    return count_request(request.messages, tools)
