"""What every mechanism of one run shares."""

from collections.abc import Callable

from twin.api import Api
from twin.base import Base
from twin.budgets import Budgets
from twin.clock import Clock
from twin.config import Config
from twin.draws import Draws
from twin.history import History
from twin.versions import effective_settings


class World:
    """A fresh clock over a fork of the base. Mechanisms read `store`, and write through `api`."""

    def __init__(self, base: Base, config: Config, seed: int) -> None:
        self.base = base
        self.config = config
        self.seed = seed
        self.clock = Clock()
        self.store = base.store.fork()
        self.settings = effective_settings(base.version, base.snapshot.flags, config.settings)
        self.history = History(self.clock)
        self.budgets = Budgets(self.store, base)
        self.api = Api(self)
        # False while the control plane is down: nothing may be scheduled or reconciled.
        self.control_plane_up = True
        # While a leader is elected, the API server is up and the controllers are not.
        self.api_up = True
        # Called when the controllers start again, with nothing in their memory.
        self.on_resume: list[Callable[[], None]] = []

    def draws(self, purpose: str) -> Draws:
        return Draws(self.seed, purpose)
