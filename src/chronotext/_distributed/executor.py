"""Where large independent jobs run: in this process, or on the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from chronotext._utils.errors import require_extra
from chronotext._utils.parallel import parallel_map
from chronotext._utils.progress import task

if TYPE_CHECKING:
    from chronotext._distributed.cluster import Cluster

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# A value on a cluster's workers. Among a call's arguments, at any depth, it stands for that value.
Remote = Any
Submit = Callable[..., Remote]

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def using_cluster(where: Any) -> Iterator[None]:
    """Work on a Dask `Client`, a scheduler's address or "local" inside the block, if not None."""
    if where is None:
        yield
        return
    require_extra("cluster", "--cluster", "distributed")
    from chronotext._distributed.connection import connected

    with connected(where) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def current_cluster() -> "Cluster":
    cluster = _cluster.get()
    assert cluster is not None, "needs `using_cluster`"
    return cluster


def distribute(
    job: Callable[[Item], Outcome], items: Sequence[Item], description: str, threaded: bool = False
) -> list[Outcome]:
    """`job` of each item, in order. In one process, only `threaded` jobs run side by side.

    On a cluster, jobs and outcomes are copies: nothing may rest on their identity.
    """
    if (cluster := _cluster.get()) is not None:
        return cluster.map(job, items, description, alone=not threaded)
    if threaded:
        return parallel_map(job, items, description)
    outcomes = []
    with task(description, len(items)) as advance:
        for item in items:
            outcomes.append(job(item))
            advance(1)
    return outcomes
