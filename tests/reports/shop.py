"""A shop whose entry points depend on one database."""

from tests.drivers.studies import clusters as c


def caller(name, *hosts, **options):
    """A workload whose variables name these Services."""
    made = c.workload(name, **options)
    env = [{"name": f"ADDR_{i}", "value": f"{host}:80"} for i, host in enumerate(hosts)]
    made["spec"]["template"]["spec"]["containers"][0]["env"] = env
    return made


def ingress(name, service=None):
    backend = {"service": {"name": service or name, "port": {"number": 80}}}
    return c.item("networking.k8s.io/v1", "Ingress", name, spec={"defaultBackend": backend})


def dependent_shop(folder):
    """`web` calls `api`, which calls `db`. Nobody calls `admin` or `cron`. Each has one pod."""

    def on(node, name, *hosts):
        return caller(name, *hosts, replicas=1, pod=c.preferring(node))

    items = [
        *c.nodes(4),
        *(on("n0", "db"), on("n0", "admin"), on("n1", "cron")),
        *(on("n2", "api", "db"), on("n3", "web", "api"), on("n3", "docs")),
        *map(c.service, ["web", "api", "db", "docs"]),
        *map(ingress, ["web", "api", "docs"]),
    ]
    return c.write(folder / "shop.json", items)
