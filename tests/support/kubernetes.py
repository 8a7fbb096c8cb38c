"""A real kube-apiserver with its etcd, on loopback. It has no controllers and no nodes, so no pod ever starts."""

import json
import secrets
import subprocess
from pathlib import Path

import trustme
import yaml

from support.cache import cached, run
from support.conda import conda_environment
from support.processes import Server, clean_environment, free_address, http

PROMETHEUS_OPERATOR = "github.com/prometheus-operator/prometheus-operator@v0.85.0"


def _program(name):
    if name == "helm":
        return conda_environment("helm", "kubernetes-helm=4.2.0") / name
    return conda_environment("kubernetes", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16") / name


def operator_definitions():
    """The Prometheus Operator's own definitions of ServiceMonitor and PrometheusRule."""

    def build(folder):
        module = Path(json.loads(run("go", "mod", "download", "-json", PROMETHEUS_OPERATOR, cwd=folder))["Dir"])
        for kind in ("servicemonitors", "prometheusrules"):
            source = module / "example" / "prometheus-operator-crd" / f"monitoring.coreos.com_{kind}.yaml"
            (folder / source.name).write_bytes(source.read_bytes())

    return cached("prometheus-operator", PROMETHEUS_OPERATOR, build)


class Etcd(Server):
    def __init__(self, folder):
        self.url, peer = f"http://{free_address()}", f"http://{free_address()}"
        command = [_program("etcd"), f"--data-dir={folder / 'etcd'}", f"--initial-cluster=default={peer}"]
        command += [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        command += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        super().__init__("etcd", folder, command, f"{self.url}/health")


class ApiServer(Server):
    def __init__(self, folder, etcd):
        address, self._token, authority = free_address(), secrets.token_hex(), trustme.CA()
        self._ca_file, key_pair = folder / "ca.pem", folder / "server.pem"
        authority.cert_pem.write_to_path(self._ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key_pair)
        (folder / "tokens.csv").write_text(f"{self._token},admin,1,system:masters\n")
        flags = {
            "etcd-servers": etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": address.partition(":")[2],
            "tls-cert-file": key_pair,
            "tls-private-key-file": key_pair,
            "token-auth-file": folder / "tokens.csv",
            "service-account-issuer": f"https://{address}",
            "service-account-key-file": key_pair,
            "service-account-signing-key-file": key_pair,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        command = [_program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())]
        super().__init__("kube-apiserver", folder, command, f"https://{address}/readyz", start_seconds=180)
        self._write_kubeconfig(f"https://{address}")

    def shell(self, script, cwd=None, stdin=None):
        """Runs commands with `kubectl` and `helm` on the path, and this server as their only cluster."""
        env = clean_environment(HOME=self.folder, KUBECONFIG=self.folder / "kubeconfig")
        env["PATH"] = f"{_program('helm').parent}:{_program('kubectl').parent}:{env['PATH']}"
        return subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, input=stdin, capture_output=True, text=True)

    def must(self, script, cwd=None, stdin=None):
        """Pod security only warns about a StatefulSet, so a warning fails too."""
        done = self.shell(script, cwd, stdin)
        assert done.returncode == 0, done.stderr
        assert "warning" not in done.stderr.lower(), done.stderr
        return done.stdout

    def use_restricted_namespace(self, name):
        levels = " ".join(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        self.must(
            f"kubectl create namespace {name}; kubectl label namespace {name} {levels}\n"
            f"kubectl config set-context --current --namespace {name}; kubectl create serviceaccount default"
        )

    def get(self, kind, name):
        return json.loads(self.must(f"kubectl get {kind} {name} --output json --ignore-not-found") or "null")

    def _answers(self):
        headers = {"Authorization": f"Bearer {self._token}"}
        return http.get(self._ready_url, headers=headers, verify=str(self._ca_file), timeout=5).ok

    def _write_kubeconfig(self, url):
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(self._ca_file)}}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").touch(mode=0o600)
        (self.folder / "kubeconfig").write_text(yaml.safe_dump(config))
