"""Follow-up questions, the runbook and links, on an incident's page."""

from tests.support.console.client import visiting
from tests.support.world import SLOTS, World


async def test_a_follow_up_from_the_incidents_page_quotes_its_log_as_text(lore):
    await lore.meet(World.crashing(f"{SLOTS} <script>"))
    async with visiting(lore) as client:
        incident = (await client.get("/incidents/INC-1")).value("incident")
        page = await client.post("/ask", {"question": "logs", "incident": incident})
    assert (f"{SLOTS} &lt;script&gt;" in page.html, page.value("incident")) == (True, "INC-1")


async def test_a_question_that_is_refused_stays_about_its_incident(lore):
    await lore.meet(World.crashing())
    async with visiting(lore) as client:
        page = await client.post("/ask", {"question": "why " * 1000, "incident": "INC-1"})
    assert (page.status, page.value("incident")) == (413, "INC-1")


async def test_the_alerts_dashboard_is_a_link(lore):
    world = World.crashing()
    firing = world.alert() | {"annotations": {"dashboard_url": "https://grafana.example/d/a"}}
    await lore.meet(world, firing)
    async with visiting(lore) as client:
        assert 'href="https://grafana.example/d/a"' in (await client.get("/incidents/INC-1")).html
