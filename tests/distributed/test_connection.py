import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

import chronotext
from chronotext import _version
from chronotext._distributed.executor import current_cluster, distribute, using_cluster
from chronotext._utils import errors
from chronotext._utils.parallel import using_threads


@pytest.fixture
def impatient(client, monkeypatch):
    monkeypatch.setattr("chronotext._distributed.cluster._CONNECT_TIMEOUT", 0.3)


def refusal(cli, model_file, parts, where):
    ran = cli("predict", model_file, parts, "--cluster", where)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    return ran.stderr


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_scheduler(cli, model_file, parts, impatient, silent):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        if not silent:
            server.close()
        assert f'no Dask scheduler answers at "{address}"' in refusal(
            cli, model_file, parts, address
        )


@pytest.mark.parametrize("where", ["", "nonsense://x"])
def test_no_address(cli, model_file, parts, impatient, where):
    assert "no Dask scheduler answers" in refusal(cli, model_file, parts, where)


def test_a_scheduler_without_workers(cli, model_file, parts, impatient):
    from chronotext._distributed.cluster import local_cluster

    with local_cluster(0) as empty:
        assert "has no worker" in refusal(cli, model_file, parts, empty.scheduler_address)


def test_a_worker_with_another_version(cli, client, address, model_file, parts):
    def claim(version):
        from chronotext import _version

        _version.__version__ = version

    worker = next(iter(client.nthreads()))
    try:
        with using_cluster(client):  # It comes after the first check.
            client.run(claim, "0.0.1")
            with pytest.raises(chronotext.ChronotextError, match=r"has chronotext 0\.0\.1"):
                distribute(abs, [1], "Trying")
        client.run(claim, _version.__version__)
        client.run(claim, "0.0.1", workers=[worker])
        assert f"{worker} has chronotext 0.0.1" in refusal(cli, model_file, parts, address)
    finally:
        client.run(claim, _version.__version__)


def test_a_local_cluster_listens_on_loopback_alone_and_ends_with_the_work(client):
    me = psutil.Process()
    before = set(me.children(recursive=True))
    with using_threads(1), using_cluster("local"):
        (worker,) = set(me.children(recursive=True)) - before
        sockets = [each for process in (me, worker) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert not worker.is_running()


def test_a_local_cluster_admits_nobody_without_its_certificate(client):
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    with using_threads(1), using_cluster("local"):
        local = current_cluster().client
        assert distribute(abs, [-1], "Trying") == [1]
        for address in map(urlsplit, [local.scheduler.address, *local.nthreads()]):
            assert (address.scheme, address.hostname) == ("tls", "127.0.0.1")
            with (
                socket.create_connection((address.hostname, address.port), 60) as plain,
                stranger.wrap_socket(plain) as connection,
                suppress(ssl.SSLError, ConnectionResetError),
            ):
                assert connection.recv(1) == b""  # Dask greets whomever it admits.
        port = local.scheduler_info()["services"]["dashboard"]
        with closing(HTTPConnection("127.0.0.1", port)) as pages:
            pages.request("GET", "/json/identity.json")
            assert pages.getresponse().status == 404


def test_without_the_extra(cli, model_file, parts, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _name: None)
    assert "pip install '.[cluster]'" in refusal(cli, model_file, parts, "local")


def test_dask_is_not_imported_without_a_cluster(parts):
    program = (
        "import chronotext, sys; chronotext.backtest(sys.argv[1], 'plain', folds=1);"
        "chronotext.Classifier, chronotext.monitor; print({'dask', 'distributed'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program, parts], text=True) == "set()\n"


@pytest.fixture(scope="module")
def certificates(client, tmp_path_factory):
    """Two self-signed certificates, each with its key in one file."""
    pytest.importorskip("cryptography", reason="needs cryptography, in the extra test")
    from distributed import Security

    paths = [tmp_path_factory.mktemp("tls") / "certificate.pem" for _ in range(2)]
    for path in paths:
        security = Security.temporary()
        path.write_text(security.tls_client_key + security.tls_client_cert)
    return [str(path) for path in paths]


def tls_settings(authority, certificate):
    import dask

    prefix = "distributed.comm.tls"
    return dask.config.set({f"{prefix}.ca-file": authority, f"{prefix}.client.cert": certificate})


@pytest.fixture(scope="module")
def tls_address(certificates):
    from distributed import LocalCluster, Security

    trusted = certificates[0]
    security = Security(tls_ca_file=trusted, tls_scheduler_cert=trusted, tls_client_cert=trusted)
    with LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tls",
        security=security,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def connection_error(address):
    with pytest.raises(chronotext.ChronotextError) as caught, using_cluster(address):
        pass
    return str(caught.value)


def test_tls_faults_are_named(certificates, tls_address, address):
    trusted, other = certificates
    assert "needs certificates" in connection_error(tls_address)
    assert "expects TLS" in connection_error(tls_address.replace("tls:", "tcp:"))
    with tls_settings(trusted, f"{trusted}.missing"):
        assert "certificates cannot be loaded" in connection_error(tls_address)
    with tls_settings(other, trusted):
        assert "TLS handshake" in connection_error(tls_address)
    with tls_settings(trusted, other):
        assert "distributed.comm.tls" in connection_error(tls_address)
    with tls_settings(trusted, trusted):
        for _ in range(20):  # The error depends on which side speaks first.
            assert "distributed.comm.tls" in connection_error(address.replace("tcp:", "tls:"))
        assert "has no worker" in connection_error(tls_address)
