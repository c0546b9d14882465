import json
import os
from contextlib import suppress

import dask
import psutil
import pytest
from distributed import Security

from hive.errors import Refusal
from swarm.gateway.client import CoordinatorClient
from tests.support.clients import configure
from tests.support.dask_cluster import DaskCluster
from tests.support.model_server import Call, Say, Shell, Write
from tests.swarm.bench import states, step


@pytest.fixture
def tls(tmp_path):
    made = Security.temporary()
    (tmp_path / "cert.pem").write_text(made.tls_client_cert)
    pair = {"cert": str(tmp_path / "cert.pem"), "key": made.tls_client_key}  # Dask takes a name or the text
    files = {"ca-file": pair["cert"], "scheduler": pair, "worker": pair, "client": pair}
    return {"distributed": {"comm": {"require-encryption": True, "tls": files}}}


def is_server(process):
    with suppress(psutil.Error):
        return "--socket" in process.cmdline()


def test_opencode_on_a_host_behind_tls_calls_the_coordinator_and_continues_its_conversation(
    bench, model, tls, tmp_path, monkeypatch
):
    (tmp_path / "dask.json").write_text(json.dumps(tls))
    (tmp_path / "a").mkdir()
    cluster = DaskCluster(tmp_path, {"DASK_CONFIG": str(tmp_path / "dask.json")}, "tls")
    try:
        cluster.env |= configure(cluster.home("a"), model.url)
        cluster.add("a")
        monkeypatch.setenv("PATH", os.defpath)  # the coordinator has no agent
        lines, servers = [], []

        def done(_):
            lines.extend(
                CoordinatorClient(**json.loads(path.read_text()))
                for path in cluster.home("a").rglob("client-*.json")
            )
            servers.extend(
                " ".join(each.cmdline()) for each in psutil.Process().children() if is_server(each)
            )
            return Say("Done.")

        reserve = Call("swarmmail_reserve", paths=["extra"])
        model.on("Your subtask: Greet", reserve, Write("extra", "wrong\n"), done)
        model.on("failed on the merged commit", Shell("echo right > extra"), Say("Mended."))
        work = step("Greet", files=["own"], verify="grep right extra")
        request = {"pattern": "ultrawork", "cluster": cluster.address, "agent": "opencode"}
        with pytest.raises(Refusal, match="TLS settings"):
            bench.run(work, **request)
        with dask.config.set(dask.config.merge(dask.config.config, tls)):
            summary = bench.resume()
    finally:
        cluster.close()
    assert states(summary) == [("merged", 2)]
    assert summary["cost_usd"] == pytest.approx(model.cost())
    assert ("assistant", "Done.") in model.asks[-1].history
    assert "BEGIN CERTIFICATE" in lines[0].authority  # so its call went over HTTPS
    assert len(servers) == 1 and "PRIVATE KEY" not in servers[0]
