"""A run's routes, and the Services that its objects name. Steps and changes may edit both."""

from collections.abc import Callable

from twin.model.routes import Mentions, Route
from twin.start.base import Base


class Wiring:
    def __init__(self, base: Base) -> None:
        # Both are shared with other runs, and so are replaced rather than changed.
        self.routes, self.mentions = base.snapshot.routes, base.derived(_with_inherited)
        # These are called when a route has changed.
        self.on_change: list[Callable[[], None]] = []

    def put_route(self, ref: str, route: Route | None) -> None:
        """None deletes it."""
        if route != self.routes.get(ref):
            others = {key: each for key, each in self.routes.items() if key != ref}
            self.routes = others | ({ref: route} if route else {})
            for listener in self.on_change:
                listener()

    def put_mentions(self, ref: str, given: Mentions, *, whole: bool) -> None:
        """Unless the object is given `whole`, the places that it leaves out stay as they are."""
        old = self.mentions.get(ref, {})
        new = {place: keys for place, keys in (given if whole else old | given).items() if keys}
        if new != old:
            self.mentions = self.mentions | {ref: new}


def _with_inherited(base: Base) -> dict[str, Mentions]:
    """A workload of which the snapshot has only pods or ReplicaSets names what the newest does."""
    mentions = base.snapshot.mentions
    pods = (pod for owner in mentions for pod in base.store.pods.owned_by(owner) if pod.active)
    by_age = sorted(pods, key=lambda pod: pod.created_ms)
    return {pod.workload: mentions[pod.owner] for pod in by_age} | mentions
