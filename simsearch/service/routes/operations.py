"""What a load balancer, Prometheus and a waiting user ask of the server."""

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from simsearch.service.replies import Facts
from simsearch.service.routing import Routes


def add_to(routes: Routes) -> None:
    """None of these waits in a lane."""
    routes.open_paths.add("/health")

    @routes.reads.get("/health")
    def health(request: Request) -> dict[str, int]:
        """Status 200 while the collection can be read. A caller who may read is also told how many items it has."""
        count = len(routes.items)
        return {} if routes.guard.read_refusal(request.scope) else {"items": count}

    @routes.reads.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """This process's figures, in Prometheus's text format."""
        return Response(routes.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @routes.reads.get("/progress")
    async def progress() -> Facts:
        """The long work that runs or waits in this process. What runs has `seconds`, and perhaps a `step`."""
        lanes = routes.lanes
        return {"jobs": [job.facts() for lane in (lanes.scans, lanes.retrains) for job in list(lane.jobs)]}
