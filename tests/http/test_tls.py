"""Certificates and keys as people save them."""

import ssl
import subprocess

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from distributed.security import Security

from tests.http.conftest import serving
from tests.support.clock import PATIENT_SWARM
from tests.support.project import PATIENCE


@pytest.fixture(scope="module")
def pems():
    ours, other = Security.temporary(), Security.temporary()
    locked = serialization.load_pem_private_key(ours.tls_client_key.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"a pass phrase"),
    )
    texts = {"cert": ours.tls_client_cert, "key": ours.tls_client_key, "other key": other.tls_client_key}
    return texts | {"locked key": locked.decode(), "cut cert": ours.tls_client_cert[:300]}


def test_one_file_from_windows_with_the_key_and_the_certificate_serves_https(project, tmp_path, pems):
    (tmp_path / "both.pem").write_text(f"{pems['key']}\n{pems['cert']}", "utf-8-sig", newline="\r\n")
    trust = ssl.create_default_context(cadata=pems["cert"])
    trust.check_hostname = False
    with serving(project, tmp_path, "--cert", str(tmp_path / "both.pem")) as served:
        served.http = httpx2.Client(timeout=PATIENCE, trust_env=False, verify=trust)
        assert (
            served.url.startswith("https://") and served.result(served.token("Reader"), "tools/list")["tools"]
        )


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("cert", "other key", "belongs to another certificate"),
        ("cert", "locked key", "has a pass phrase"),
        ("cut cert", "key", "not in PEM form"),
    ],
)
def test_a_certificate_that_cannot_be_used_is_refused_with_the_cause(
    project, tmp_path, pems, cert, key, cause
):
    for name in (cert, key):
        (tmp_path / name).write_text(pems[name])
    done = subprocess.run(
        [*PATIENT_SWARM, "mcp", "--http", "--port", "0", "--cert", tmp_path / cert, "--key", tmp_path / key],
        cwd=project.root,
        input="",
        capture_output=True,
        text=True,
        start_new_session=True,  # without a terminal, as under a service manager
        timeout=PATIENCE,
    )
    assert done.returncode == 1 and cause in done.stderr
