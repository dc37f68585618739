"""The page for questions about one incident or all. Asking may spend tokens, so it takes a POST."""

from aiohttp import web

from runlore.ask.response import HEADINGS
from runlore.util.errors import RunLoreError
from runlore.web.console.visit import Visit


async def form(visit: Visit) -> web.Response:
    """Show the form. A link may fill in the question, but a person has to submit it."""
    return await visit.page("ask", question=visit.query("q"), incident="", response=None)


async def ask(visit: Visit) -> web.Response:
    """Answer the question, and show the form again above the answer."""
    question, incident = visit.form.get("question", ""), visit.form.get("incident", "")
    try:
        response = await visit.services.answerer.answer(question, incident)
    except RunLoreError as error:
        asked = {"question": question, "incident": incident}
        return await visit.failure("ask", error, **asked, response=None)
    asked = {"question": response.question, "incident": response.incident or incident}
    return await visit.page("ask", **asked, response=response, headings=HEADINGS)
