"""Runs a release's containers as processes. Each pod gets a loopback address, and each volume a folder."""

import base64
import os
import re
import subprocess

import yaml

from running import COMMAND, ROOT, started

PROGRAMS = {"firstfault": COMMAND, "otelcol-firstfault": ROOT / "dist" / "otelcol-firstfault"}
ADDRESSES = {"scorer": "127.0.8.1", "worker": "127.0.8.2", "collector": "127.0.8.3", None: "127.0.8.4"}
_BYTES = {"Mi": 2**20, "Gi": 2**30}


def _address(labels):
    return ADDRESSES[labels.get("app.kubernetes.io/component")]


def _ports(pod, container):
    address = _address(pod["metadata"]["labels"])
    return {each["name"]: f"{address}:{each['containerPort']}" for each in container["ports"]}


def probes(pod, container):
    """The URL of each probe, by the probe's name."""
    asked = {name: probe["httpGet"] for name, probe in container.items() if name.endswith("Probe")}
    ports = _ports(pod, container)
    return {name: f"{each['scheme'].lower()}://{ports[each['port']]}{each['path']}" for name, each in asked.items()}


class Release:
    def __init__(self, cluster, namespace, folder):
        things = cluster.get("deployments,services,configmaps,secrets", "--namespace", namespace)
        self._things = {(each["kind"], each["metadata"]["name"]): each for each in things}
        self.pods = [each["spec"]["template"] for each in things if each["kind"] == "Deployment"]
        self.hosts = {
            f"{each['metadata']['name']}.{namespace}.svc": _address(each["spec"]["selector"])
            for each in things
            if each["kind"] == "Service"
        }
        self._cluster, self._namespace, self._folder = cluster, namespace, folder

    def secret(self, name):
        return {key: base64.b64decode(data).decode() for key, data in self._things["Secret", name]["data"].items()}

    def _variables(self, container):
        found = {}
        for source in container.get("envFrom") or []:
            found |= self.secret(source["secretRef"]["name"])
        for each in container.get("env") or []:
            if reference := each.get("valueFrom", {}).get("secretKeyRef"):
                found[each["name"]] = self.secret(reference["name"])[reference["key"]]
            elif "valueFrom" in each:
                assert each["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory"
                limit = container["resources"]["limits"]["memory"]
                found[each["name"]] = str(int(limit[:-2]) * _BYTES[limit[-2:]])
            else:
                found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], each["value"])
        return found

    def _prepared(self, pod, container):
        """Its command and its variables, in which paths, addresses and the names of Services are ours."""
        address = _address(pod["metadata"]["labels"])
        mounts = {each["mountPath"]: self._folder / address / each["name"] for each in container["volumeMounts"]}
        swaps = self.hosts | {"0.0.0.0": address, "127.0.0.1": address} | mounts

        def local(text):
            pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
            return re.sub(pattern, lambda found: str(swaps[found[0]]), text)

        for volume in pod["spec"]["volumes"]:
            files = self.secret(volume["secret"]["secretName"]) if "secret" in volume else {}
            if "configMap" in volume:
                files = {k: local(v) for k, v in self._things["ConfigMap", volume["configMap"]["name"]]["data"].items()}
            (folder := self._folder / address / volume["name"]).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / name).write_text(text)
        command = [PROGRAMS[container["image"].partition(":")[0]], *map(local, container["args"])]
        variables = {name: local(value) for name, value in self._variables(container).items()}
        if pod["spec"]["automountServiceAccountToken"] and container["name"] == "collector":
            # It has the rights of its service account and no others, and does not start until they have been enough.
            account = pod["spec"]["serviceAccountName"]
            token = self._cluster.run("kubectl", "create", "token", account, "--namespace", self._namespace)
            variables["KUBECONFIG"] = str(self._cluster.kubeconfig(token, self._namespace))
            config = yaml.safe_load((mounts["/etc/firstfault"] / "collector.yaml").read_text())
            command += [
                f"--set=processors.{name}.{option}"
                for name in config["processors"]
                if name.startswith("k8s_attributes")
                for option in ("auth_type=kubeConfig", "wait_for_metadata=true")
            ]
        return command, variables, address

    def launch(self, stack, pod, container):
        """The container's process, once it listens."""
        command, variables, _ = self._prepared(pod, container)
        return stack.enter_context(started(command, *_ports(pod, container).values(), **variables))

    def start(self, stack):
        """Returns the URL of every probe."""
        urls = []
        for pod, container in [(each, one) for each in self.pods for one in each["spec"]["containers"]]:
            self.launch(stack, pod, container)
            urls += probes(pod, container).values()
        return urls

    def run(self, pod):
        command, variables, _ = self._prepared(pod, *pod["spec"]["containers"])
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
