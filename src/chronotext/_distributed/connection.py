"""Joins a cluster or starts one, and makes sure that it can do the work."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from dask import config
from distributed import Client, LocalCluster, Security
from distributed.comm import connect

from chronotext._distributed.cluster import Cluster
from chronotext._distributed.worker import check_version
from chronotext._utils.errors import ChronotextError
from chronotext._utils.parallel import thread_count
from chronotext._utils.progress import note
from chronotext._version import __version__

_SECONDS_TO_ANSWER = 5
_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(where: Any) -> Iterator[Cluster]:
    """A caller's own `Client` is left open, with nothing of this work on its workers."""
    with ExitStack() as stack:
        # Calls hold whole arrays of labels on purpose.
        stack.enter_context(config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        client = where
        if isinstance(where, str):
            stack.enter_context(_without_logs())
            if where == "local":
                where = stack.enter_context(local_cluster(thread_count())).scheduler_address
            client = stack.enter_context(_join(where))
        if not isinstance(client, Client) or client.status != "running":
            raise ChronotextError(
                f"cluster: {where!r:.60} is no open Client. Pass one, an address, or local."
            )
        _check_workers(client)
        cluster = Cluster(client)
        stack.callback(cluster.close)
        yield cluster


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    with (
        # A busy machine may need more than Dask's 15 seconds to replace a worker that has died.
        config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            scheduler_port=0,
            # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL + 1,
            env={"POLARS_MAX_THREADS": "1"},
        ) as cluster,
    ):
        yield cluster


def _join(address: str) -> Any:
    async def greet() -> None:
        # A `Client` would wait for ever on a port where something else listens in silence.
        connecting = connect(address, **Security().get_connection_args("client"))
        await (await asyncio.wait_for(connecting, _SECONDS_TO_ANSWER)).close()

    try:
        with ThreadPoolExecutor(1) as apart:  # A notebook's thread already runs an event loop.
            apart.submit(asyncio.run, greet()).result()
        return Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except Exception as error:  # Each kind of wrong address and wrong server has its own.
        raise ChronotextError(
            f'--cluster: no Dask scheduler answers at "{address}". '
            "Pass the address that `dask scheduler` prints, such as tcp://host:8786, or local."
        ) from error


def _check_workers(client: Any) -> None:
    def version() -> str | None:  # Sent as code, since the worker may lack this package.
        return find_spec("chronotext") and import_module("chronotext._version").__version__  # type: ignore[return-value]

    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_ANSWER)
    except TimeoutError:
        address = client.scheduler.address
        raise ChronotextError(
            f"--cluster: the scheduler at {address} has no worker. "
            f"Start some with: dask worker {address}"
        ) from None
    versions = client.run(version, on_error="ignore")
    for worker, found in versions.items():
        check_version(worker, found, __version__)
    note(f"Workers in the cluster: {len(versions):,}.")


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask would log a traceback for faults that are mended, or that are told of in one line."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield
