"""What `skerry apply` has applied."""

from chalicelib.api.call import Call
from chalicelib.api.routing import Routes
from chalicelib.platform.table import until_settled
from chalicelib.resources.base import Id
from chalicelib.resources.paging import Page, Paging
from chalicelib.resources.projects import PROJECTS, Project, ProjectFields

routes = Routes(__name__)


class NamedProject(ProjectFields):
    id: Id


@routes.get("/v1/projects", needs="config:read", envelope="projects")
async def list_projects(call: Call, query: Paging) -> Page[Project]:
    """List the projects that have been applied, each with the records that its files describe."""
    page = await PROJECTS.page(call.scope, query)
    if not call.scope.principal.can("config:write"):
        for record in (record for project in page.items for record in project.records):
            record.fingerprint = None
    return page


@routes.post("/v1/projects", needs="config:write", envelope="project")
async def save_project(call: Call, body: NamedProject) -> Project:
    """Replace what is remembered of a project. This changes none of the records that it lists."""

    async def attempt() -> Project:
        project = await PROJECTS.find(call.scope, body.id) or Project(id=body.id, records=[])
        saved = PROJECTS.stage(batch := call.scope.batch(), call.scope, project.model_copy(update=dict(body)))
        await batch.commit()
        return saved

    return await until_settled(attempt)
