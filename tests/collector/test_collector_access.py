"""The processor shows its token and certificate through the Collector's usual client settings."""

import re

import grpc
import requests
from collector_traffic import Application, running_backend
from collectors import needs_collector, running_collector

from certificates import Authority, environment
from running import ROOT, eventually, serving

pytestmark = needs_collector


def test_the_documented_config_sends_and_follows_over_mutual_tls_with_a_token(tmp_path, capfd):
    ours, token = Authority(tmp_path), "all-of-it-4711"
    (tmp_path / "token").write_text(token + "\n")
    (example,) = re.findall(r"```yaml\n(extensions:.*?)```", (ROOT / "docs" / "security.md").read_text(), re.DOTALL)
    with (
        serving(tmp_path, **environment(token=token, **ours.settings(mutual=True))) as sidecar,
        running_backend() as backend,
    ):
        example = example.replace("/etc/firstfault", str(tmp_path)).replace("firstfault.example:4317", sidecar.grpc)
        with (
            running_collector("firstfault.yaml", backend.address, "", "--config", f"yaml:{example}") as collector,
            grpc.insecure_channel(collector.address) as channel,
        ):
            (application := Application(channel, backend)).send(mib=1)
            client = {"verify": ours.ca, "cert": (ours.cert, ours.key), "auth": ("", token), "timeout": 20}
            url = f"https://{sidecar.web}/api/v1/doctor"
            eventually(lambda: requests.get(url, **client).json()["spans"] == application.sent)
            eventually(lambda: "Following the firstfault sidecar's incidents" in capfd.readouterr().err)
