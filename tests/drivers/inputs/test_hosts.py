"""Which words of a variable, an argument or a file are the names of Services."""

import pytest

from twin.drivers.inputs.snapshot.hosts import hosts_in

KEYS = ("shop/api", "shop/db", "shop/redis", "shop/postgres", "shop/worker", "pay/ledger")
SERVICES = dict.fromkeys(KEYS, (80, 9090))
NGINX = "# server db:80;\nupstream x {\n  server api:80;\n}\nlocation /db { root /worker; }\n"
YAML = "name: worker\nkind: db\ncache:\n  host: redis\nurl: 'http://ledger.pay/v1'\n"


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("BACKEND", "api", "api"),
        ("API_ADDR", "api:80", "api"),
        ("X", "http://api.shop.svc", "api"),
        ("X", "https://api.shop.svc.cluster.local./v1", "api"),
        ("X", "ledger.pay", "ledger"),
        ("X", "ledger.pay.svc.example.internal:443", "ledger"),
        ("X", "dns:///api:50051", "api"),
        ("X", "api.$(NAMESPACE).svc:80", "api"),
        ("X", "api:$(PORT)", "api"),
        ("X", "db-0.db:5432", "db"),
        ("X", "ledger-1.ledger.pay.svc.cluster.local", "ledger"),
        ("SERVERS", "api,db, redis", "api db redis"),
        ("SERVERS", "api:80,db:80", "api db"),
        ("SERVERS", '["api", "db"]', "api db"),
        ("X", "http://api:80,postgres://u:p@db/x", "api db"),
        ("X", "mongodb://u:p@api:1,db:2/worker?replicaSet=x", "api db"),
        ("X", "postgres://postgres:redis@db/worker", "db"),
        ("X", "postgres://u:a/b@api@db:5432/x", "db"),
        ("X", "redis://:secret@redis", "redis"),
        ("X", "jdbc:postgresql://db/api?user=worker", "db"),
        ("X", "host=db user=postgres password=redis dbname=api", "db"),
        ("X", "Server=db;Database=api;User Id=worker;Password=redis", "db"),
        ("X", "worker:secret@tcp(db:3306)/api", "db"),
        ("X", '{"url":"http://api:80","mail":"a@example.com"}', "api"),
        ("X", "${DB_HOST:db}", "db"),
        ("X", "Server=tcp:db,1433;Database=api", "db"),
        ("X", "mongodb://db/x?authSource=api", "db"),
        ("X", "http://api?mail=a@example.com", "api"),
        ("CARD_ISSUER_URL", "http://api", "api"),
        ("a.xml", "<a>\n<host>db</host>\n<name>api</name></a>", "db"),
        ("a.yaml", "hosts:\n- db\n- redis # was api:80\nnames:\n- worker\n", "db redis"),
        ("X", "s3://api/path", ""),
        ("", "celery -A api", ""),
        ("OTEL_SERVICE_NAME", "api", ""),
        ("DB_HOSTNAME", "db", "db"),
        ("", "serve --backend=api --cache redis --name worker", "api redis"),
        ("", "sh -c wget -q http://api/health", "api"),
        ("", "app worker", ""),
        ("", "/usr/bin/api -v", ""),
        ("nginx.conf", NGINX, "api"),
        ("app.yaml", YAML, "redis ledger"),
        ("X", "http://example.com/api", ""),
        ("X", "api.example.com", ""),
        ("X", "my-api", ""),
        ("X", "api_v2", ""),
        ("X", "ledger", ""),
        ("X", "api.pay", ""),
        ("X", "the api is down", ""),
        ("POSTGRES_USER", "postgres", ""),
        ("POSTGRES_DB", "api", ""),
        ("DB_PASSWORD", "db", ""),
        ("CACHE_DRIVER", "redis", ""),
        ("JOB_IMAGE", "redis:7", ""),
        ("NO_PROXY", "api,db.shop.svc", ""),
        ("ALLOWED_HOSTS", "api", ""),
    ],
)
def test_a_service_is_found_only_where_it_is_a_host(name, text, wanted):
    found = hosts_in(text, name, "shop", SERVICES)
    assert [host.service.partition("/")[2] for host in found] == wanted.split()


@pytest.mark.parametrize(
    ("text", "port", "ordinal"),
    [
        ("api:9090", 9090, None),
        ("http://api", 80, None),
        ("api:1234", None, None),
        ("api-2.api", None, 2),
    ],
)
def test_only_a_port_that_the_service_has_and_a_pods_ordinal_are_kept(text, port, ordinal):
    (host,) = hosts_in(text, "", "shop", SERVICES)
    assert (host.port, host.ordinal) == (port, ordinal)
