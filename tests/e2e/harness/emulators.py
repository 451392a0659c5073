"""SQS servers written by others: moto, which checks signatures, and fauxqs, which is fast."""

import json
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3
from botocore.config import Config

from harness.program import ROOT, sealed_environment, wait_until

ALLOW_ALL = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}],
}


@dataclass
class Endpoint:
    url: str
    key_id: str = "test"
    secret: str = "test"

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }

    def client(self, service="sqs"):
        return boto3.session.Session(self.key_id, self.secret, region_name="us-east-1").client(
            service, endpoint_url=self.url, config=Config(proxies={})
        )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def moto(folder):
    """Accepts only requests signed by the user that it yields, who may do everything."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    env = {**sealed_environment(folder), "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
    with (folder / "moto.log").open("wb") as log, running(command, env=env, stdout=log, stderr=log):
        wait_until(lambda: is_listening(port), 60, "moto")
        url = f"http://127.0.0.1:{port}"
        iam = Endpoint(url).client("iam")
        iam.create_user(UserName="all")
        iam.put_user_policy(UserName="all", PolicyName="all", PolicyDocument=json.dumps(ALLOW_ALL))
        key = iam.create_access_key(UserName="all")["AccessKey"]
        enforce = urllib.request.Request(
            f"{url}/moto-api/reset-auth", b"0", {"Content-Type": "text/plain"}
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(enforce).close()
        yield Endpoint(url, key["AccessKeyId"], key["SecretAccessKey"])


@contextmanager
def fauxqs(folder):
    # Node looks for packages beside the script, and they are installed under build/.
    script = shutil.copy(Path(__file__).with_name("fauxqs.mjs"), folder)
    (folder / "node_modules").symlink_to(ROOT / "build" / "node" / "node_modules")
    with running(["node", script], stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        assert url, "fauxqs did not start; ./dev test installs it"
        yield Endpoint(url)
