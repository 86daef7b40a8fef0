"""A real Kubernetes API server on loopback. It has no nodes, so no pod starts."""

import json
import subprocess
from contextlib import contextmanager

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from certificates import Authority
from running import ROOT, eventually, free_addresses, program, started

CHART = ROOT / "charts" / "firstfault"
_TOKEN = "administrator"


def _definition(kind):
    """Stands in for the Prometheus Operator's own, and checks nothing inside the object."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    group, names = "monitoring.coreos.com", {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


class Cluster:
    def __init__(self, folder, address, authority):
        self._folder, self._server = folder, {"server": f"https://{address}", "certificate-authority": authority}
        self._config = self.kubeconfig(_TOKEN, "administrator")

    def kubeconfig(self, token, name):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": self._server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (path := self._folder / f"{name}.json").write_text(json.dumps(config))
        return path

    def attempt(self, tool, *arguments, given=None):
        command = [program(tool), "--kubeconfig", self._config, *arguments]
        text = None if given is None else json.dumps(given)
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)

    def run(self, tool, *arguments, given=None):
        done = self.attempt(tool, *arguments, given=given)
        assert done.returncode == 0, done.stderr
        assert "PodSecurity" not in done.stderr
        return done.stdout

    def create(self, thing, *options):
        return self.run("kubectl", "create", "--filename=-", *options, given=thing)

    def install(self, where, values):
        """Installs or upgrades the chart, and returns the notes."""
        return self.run("helm", "upgrade", "--install", "firstfault", CHART, *where, "--values=-", given=values)

    def controller(self, name):
        """Runs one of Kubernetes' own controllers."""
        flags = [f"--kubeconfig={self._config}", f"--controllers={name}", "--leader-elect=false", "--secure-port=0"]
        return started([program("kube-controller-manager"), *flags])

    def get(self, kinds, *options):
        return json.loads(self.run("kubectl", "get", kinds, "--output=json", *options))["items"]


@contextmanager
def running_cluster(folder):
    client, peer, address = free_addresses(3)
    tls, key = Authority(folder / "tls"), rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (accounts := folder / "accounts.key").write_bytes(pem)
    (tokens := folder / "tokens.csv").write_text(f"{_TOKEN},administrator,1,system:masters\n")
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", "--unsafe-no-fsync", f"--listen-peer-urls=http://{peer}"]
    etcd += [f"--listen-client-urls=http://{client}", f"--advertise-client-urls=http://{client}"]
    flags = {
        "etcd-servers": f"http://{client}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": address.rpartition(":")[2],
        "tls-cert-file": tls.cert,
        "tls-private-key-file": tls.key,
        "token-auth-file": tokens,
        "authorization-mode": "RBAC",
        "service-account-issuer": f"https://{address}",
        "service-account-key-file": accounts,
        "service-account-signing-key-file": accounts,
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    server = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())]
    with (folder / "log").open("w") as log, started(etcd, client, log=log), started(server, address, log=log):
        cluster = Cluster(folder, address, tls.ca)
        eventually(lambda: cluster.attempt("kubectl", "get", "--raw=/readyz").returncode == 0)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.create(_definition(kind))
        yield cluster
