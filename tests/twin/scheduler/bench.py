"""A scheduler alone with its store: tests play the controllers and the kubelets."""

from msgspec.structs import replace

from tests.twin.scheduler.objects import snapshot_of
from twin.drivers.inputs.snapshot.decoding import decode
from twin.engine.config import Config
from twin.engine.spans import HOUR_MS
from twin.model.meta import Condition
from twin.model.node import NO_SCHEDULE, UNREACHABLE, Taint
from twin.scheduler.scheduler import Scheduler
from twin.start.base import Base
from twin.world import World


class Bench:
    def __init__(self, *objects, config=None, seed=1, base=None, **snapshot):
        self.base = base or Base(snapshot_of(objects, **snapshot))
        self.world = World(self.base, Config(), seed)
        self.api, self.clock, self.store = self.world.api, self.world.clock, self.world.store
        self.scheduler = Scheduler(self.world, config)

    def __getitem__(self, name):
        return self.store.pods[f"default/{name}"]

    def submit(self, *pods):
        for raw in pods:
            self.api.create_pod(self.api.admit(decode(raw)))

    def create(self, *pods):
        self.submit(*pods)
        return self.settle()

    def put(self, *objects):
        for item in map(decode, objects):
            self.store.tables[item.kind()].put(item)
        return self.settle()

    def change_node(self, name, **spec):
        node = self.store.nodes[name]
        self.api.update_node(replace(node, spec=replace(node.spec, **spec)))
        return self.settle()

    def lose_node(self, name):
        node = self.store.nodes[name]
        status = replace(node.status, conditions=(Condition("Ready", "Unknown"),))
        self.api.update_node(replace(node, status=status))
        return self.change_node(name, taints=(Taint(UNREACHABLE, NO_SCHEDULE),))

    def remove(self, name):
        self.api.remove_pod(self[name])
        return self.settle()

    def settle(self):
        self.clock.run(self.clock.now_ms + HOUR_MS, settle=True, max_fired=self.clock.fired + 10**5)
        assert not self.clock.pending
        return self

    def wait(self, duration_ms):
        self.clock.run(self.clock.now_ms + duration_ms)
        return self

    def events(self, event):
        return [row for row in self.world.history.timeline if row.event == event]

    def cause(self, name):
        return [row.cause for row in self.events("unschedulable") if row.name == name][-1]

    @property
    def doubts(self):
        return {doubt.code: doubt for doubt in self.world.history.doubts.values()}
