"""Where slow methods keep the work from which an interrupted run resumes."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chronotext._features.dataset import DocumentStore
from chronotext._methods.base import FitContext
from chronotext._utils.cache import DiskCache


@contextmanager
def checkpoint_cache(store: DocumentStore, context: FitContext) -> Iterator[DiskCache]:
    """Yield the command's folder for checkpoints, or else the user's cache.

    A run fits several times on one store, so its files in the user's cache are removed when the
    store is collected, and only if no fit was interrupted.
    """
    if context.checkpoints:
        yield DiskCache(context.checkpoints)
        return

    def open_cache() -> tuple[DiskCache, Callable[[], object]]:
        cache = DiskCache()
        return cache, weakref.finalize(store, cache.remove_used).detach

    cache, cancel_cleanup = store.cached("checkpoints", open_cache)
    try:
        yield cache
    except BaseException:
        cancel_cleanup()
        raise
