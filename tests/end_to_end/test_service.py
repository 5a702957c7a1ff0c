"""The example service, under load."""

import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.commands import joined
from support.jvms import javac
from support.plans import with_settings_only
from support.serving import wait_until
from testbed.cache import ROOT
from testbed.models import exported
from tfxla.jvm.classpath import classpath, resolve
from tfxla.jvm.jdk import require_java

PROJECT = ROOT / "examples/service"
CLIENTS = 12


@pytest.fixture
def port(jvms, models, tmp_path):
    for name in ("1", "2"):
        model = models("ranker")
        with_settings_only(model, "CPU", mode="COMPILE", batch_buckets=[2, 16])
        model.folder.rename(tmp_path / name)
    shutil.copytree(tmp_path / "2", tmp_path / "broken", ignore=shutil.ignore_patterns("variables"))
    pom = (PROJECT / "pom.xml").read_text()
    needed = re.search(r"<artifactId>(micrometer.*)</artifactId>\s*<version>(.*)<", pom).groups()
    jars = [tmp_path, *classpath(), *resolve("Micrometer", ("io.micrometer", *needed, ""))]
    strictly = ["-Xlint:all,-classfile,-path", "-Werror", "-cp", joined(jars), "-d", tmp_path]
    jvms.cpu().call(javac, *strictly, *PROJECT.glob("src/**/*.java"))
    command = [require_java(), "-cp", joined(jars), "example.Service", tmp_path, "1", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            yield int(service.stdout.readline().removeprefix("Listening on port "))
        finally:
            service.kill()


def test_no_request_fails_while_the_model_warms_up_and_is_swapped(port):
    export, done = exported("ranker"), threading.Event()
    rows, scores = export.inputs()["x"], export.outputs()["score"][:, 0]

    def ask(path, body=None):
        with closing(HTTPConnection("localhost", port, timeout=300)) as connection:
            connection.request("GET" if body is None else "POST", path, body)
            response = connection.getresponse()
            return response.status, response.read().decode().strip()

    def keep_asking(client):
        while not done.is_set():
            status, score = ask("/score", " ".join(map(str, rows[client])))
            assert status == 200, score
            assert float(score) == pytest.approx(scores[client], abs=1e-5)

    def metrics():
        lines = re.findall(r'^tfxla_(\w+){version="(.*)"} (.*)', ask("/metrics")[1], re.M)
        return {(name, version): float(value) for name, version, value in lines}

    def has_merged(version):
        assert not any(client.done() and client.result() for client in clients)
        now = metrics()
        return now["batch_rows_total", version] > now["batches_total", version] + 10

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_asking, client) for client in range(CLIENTS)]
        try:
            wait_until(lambda: ask("/ready") == (200, "1") and has_merged("1"))
            assert [ask("/version", name)[0] for name in ("broken", "../1", "2")] == [500, 400, 200]
            wait_until(lambda: has_merged("2"))
        finally:
            done.set()
        assert [client.result() for client in clients] == [None] * CLIENTS
    assert ask("/ready") == (200, "2")
    last = metrics()
    assert {version for _, version in last} == {"2"}
    assert last["compilations_background_total", "2"] == 2
    assert last["queue_seconds_count", "2"] == last["calls_total", "2"] > 0
    assert last["calls_refused_total", "2"] == 0
    status, message = ask("/score", "1 2 3")
    assert (status, "expects DT_FLOAT [-1, 64]" in message) == (400, True)
