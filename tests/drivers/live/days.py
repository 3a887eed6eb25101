"""Plays game days on a real control plane, with the roles that we ship."""

from tests.drivers.live import shop
from tests.drivers.live.processes import start_twin, wait_for_row
from tests.files import write
from twin.drivers.cli.main import main
from twin.reports.folder import read_run

CORDON = {"cordon": {"node": "n1"}}
HOLD = {"wait": "10m"}


class Day:
    def __init__(self, plane, kubelets, folder):
        self.plane, self.kubelets, self.folder, self.out = plane, kubelets, folder, folder / "run"
        self.cluster = ["--kubeconfig", str(plane.kubeconfig_for("player")), "--context", "test"]
        self.good_command = ["--fault-command", f"{kubelets.switch} {{action}} {{node}}"]
        self.before = shop.state(plane)
        self._processes = []
        kubelets.log.unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()

    def argv(self, steps, *flags, confirm=("--yes",), **scenario):
        path = write(self.folder / "s.json", {"steps": steps, **scenario})
        given = [*self.cluster, *self.good_command, "--out", self.out, *confirm, *flags]
        return ["gameday", str(path), *map(str, given)]

    def play(self, steps, *flags, **scenario):
        return main(self.argv(steps, "--seed", "1", *flags, **scenario))

    def spawn(self, steps, *flags, **scenario):
        self._processes.append(start_twin(*self.argv(steps, "--seed", "1", *flags, **scenario)))
        return self._processes[-1]

    def start(self, steps, *flags):
        """Return the process once it has played the steps, and holds."""
        process = self.spawn([*steps, HOLD], *flags)
        wait_for_row(process, self.out, f"Step,,{len(steps)},,,finished")
        return process

    def script(self, name, text):
        """Write a shell script, in which `$switch` is the fault command that works."""
        path = self.folder / name
        path.write_text(f"#!/bin/sh\ncd {self.folder}; switch={self.kubelets.switch}\n{text}\n")
        path.chmod(0o755)
        return path

    @property
    def as_before(self):
        return shop.state(self.plane) == self.before and not self.kubelets.down

    @property
    def stored(self):
        return read_run(self.out)

    @property
    def outcomes(self):
        return [step.outcome for step in self.stored.judgement.steps]
