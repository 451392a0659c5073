import json
import subprocess
import sys
import threading

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from harness.credential_sources import CredentialSources, form_of, key_id_of, keys
from harness.emulators import ALLOW_ALL
from harness.http_stub import HttpStub, Reply
from harness.program import NOBODY, wait_until

ARN = "arn:aws:iam::123456789012:role"
ASK_BOTOCORE = (
    "import botocore.session as s;"
    "print(s.Session().get_credentials().get_frozen_credentials().access_key)"
)


def static(key_id):
    return f"aws_access_key_id = {key_id}\naws_secret_access_key = hush-secret-{key_id}\n"


def role(name, source):
    return f"role_arn = {ARN}/{name}\n{source}\n"


VARIABLES = {"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "hush-secret-ENV"}
WEB = {"AWS_WEB_IDENTITY_TOKEN_FILE": "web-token", "AWS_ROLE_ARN": f"{ARN}/pod"}
CONTAINER = {
    "AWS_CONTAINER_CREDENTIALS_FULL_URI": "{sources}/container",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN": "hush-agent",
}
INSTANCE = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": "{sources}", "AWS_EC2_METADATA_DISABLED": "false"}
PROCESS = "credential_process = cat 'process output'\n"
DEFAULT = "[default]\n"
FILE = DEFAULT + static("FILE")
BASE = "[base]\n" + static("BASE")
FROM_BASE = role("a", "source_profile = base")

# The key id that should be used, and the set-up.
SET_UPS = {
    "variables first": ("ENV", {"env": VARIABLES | WEB | CONTAINER, "credentials": FILE}),
    "variables before AWS_PROFILE": (
        "ENV",
        {"env": VARIABLES | {"AWS_PROFILE": "base"}, "credentials": BASE},
    ),
    "credentials file before config": (
        "FILE",
        {"env": CONTAINER, "credentials": FILE, "config": DEFAULT + PROCESS + static("CONFIG")},
    ),
    "named profile in config": (
        "CONFIG",
        {"env": {"AWS_PROFILE": "my team"}, "config": '[profile "my team"]\n' + static("CONFIG")},
    ),
    "comments, nesting and CRLF": (
        "CONFIG",
        {
            "config": "# a\r\n[default] ; b\r\ns3 =\r\n  aws_access_key_id = NO\r\n"
            + static("CONFIG")
        },
    ),
    "process before config keys": ("PROCESS", {"config": DEFAULT + PROCESS + static("CONFIG")}),
    "role before own keys": ("BASE.a", {"config": DEFAULT + FROM_BASE, "credentials": FILE + BASE}),
    "role from its own keys": (
        "FILE.a",
        {"config": DEFAULT + role("a", "source_profile = default"), "credentials": FILE},
    ),
    "role chain": (
        "BASE.a.b",
        {
            "config": DEFAULT + role("b", "source_profile = a") + "[profile a]\n" + FROM_BASE,
            "credentials": BASE,
        },
    ),
    "role from a process": (
        "PROCESS.a",
        {"config": DEFAULT + FROM_BASE + "[profile base]\n" + PROCESS},
    ),
    "role from a container": (
        "CONTAINER.a",
        {"env": CONTAINER, "config": DEFAULT + role("a", "credential_source = EcsContainer")},
    ),
    "role from an instance": (
        "INSTANCE.a",
        {"env": INSTANCE, "config": DEFAULT + role("a", "credential_source = Ec2InstanceMetadata")},
    ),
    "web identity before files": ("WEB.pod", {"env": WEB, "credentials": FILE}),
    "web identity in a profile": (
        "WEB.a",
        {"config": DEFAULT + role("a", "web_identity_token_file = web-token")},
    ),
    "container before instance": ("CONTAINER", {"env": CONTAINER | INSTANCE}),
    "container token file": (
        "CONTAINER",
        {
            "env": CONTAINER
            | {
                "AWS_CONTAINER_AUTHORIZATION_TOKEN": "outranked",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "agent-token",
            }
        },
    ),
    "instance": ("INSTANCE", {"env": INSTANCE}),
}


@pytest.fixture
def sources():
    with CredentialSources() as server:
        yield server


@pytest.fixture
def set_up(weir, stub, sources, tmp_path):
    """Takes away weir's dummy keys, and gives a function that provides others."""
    stub.create("q")
    weir.env.update(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    weir.env["AWS_ENDPOINT_URL_STS"] = sources.url
    (tmp_path / ".aws").mkdir()
    (tmp_path / "web-token").write_text("hush+web/token=\n")
    (tmp_path / "agent-token").write_text("hush-agent")
    (tmp_path / "process output").write_text(json.dumps({"Version": 1, **keys("PROCESS")}))

    def provide(env=None, config="", credentials=""):
        weir.env.update({k: v.format(sources=sources.url) for k, v in (env or {}).items()})
        (tmp_path / ".aws/config").write_text(config)
        (tmp_path / ".aws/credentials").write_text(credentials)

    return provide


def send(weir, *flags, **options):
    """Gives the log, which must hold no secret."""
    log = weir.run("send", "sqs:q", "--log-level=debug", *flags, input="é😀", **options).stderr
    assert "hush" not in log
    return log


def assert_signed_as_botocore_would(request, service, region="us-east-1"):
    key_id, given = key_id_of(request), request.headers["Authorization"]
    names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    assert {"host", "x-amz-date"} <= set(names)
    url = f"http://{request.headers['Host']}{request.path}"
    copy = AWSRequest("POST", url, {name: request.headers[name] for name in names}, request.body)
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(key_id, f"hush-secret-{key_id}"), service, region)
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    assert given.endswith(f"Signature={signer.signature(text, copy)}")


def fake_aws_cli(weir, script):
    program = weir.folder / "bin/aws"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    weir.env["PATH"] = f"{program.parent}:{weir.env['PATH']}"


class TestChain:
    @pytest.mark.parametrize("case", SET_UPS)
    def test_keys_and_signatures_are_those_of_botocore(self, weir, stub, sources, set_up, case):
        key_id, settings = SET_UPS[case]
        set_up(**settings)
        send(weir)
        temporary = key_id not in ("ENV", "FILE", "CONFIG")
        for request in stub.requests:
            assert key_id_of(request) == key_id
            token = request.headers["X-Amz-Security-Token"]
            assert token == (f"hush-token-{key_id}" if temporary else None)
            assert_signed_as_botocore_would(request, "sqs")
        for request in filter(key_id_of, sources.requests):
            assert_signed_as_botocore_would(request, "sts")
        env = {"AWS_DEFAULT_REGION": "us-east-1"}
        theirs = weir.run("-c", ASK_BOTOCORE, program=sys.executable, env=env).stdout
        assert theirs.decode().strip() == key_id

    def test_a_session_token_in_a_variable_is_sent(self, weir, stub, set_up):
        set_up(VARIABLES | {"AWS_SESSION_TOKEN": "hush/+="})
        send(weir)
        assert stub.requests[-1].headers["X-Amz-Security-Token"] == "hush/+="

    def test_the_profile_flag_outranks_variables(self, weir, stub, set_up):
        set_up(VARIABLES, credentials=BASE)
        send(weir, "--profile=base")
        assert key_id_of(stub.requests[-1]) == "BASE"

    def test_a_role_is_assumed_once_with_its_options(self, weir, sources, set_up):
        options = "external_id = a&b=c\nrole_session_name = me@work\nduration_seconds = 1800\n"
        set_up(config=DEFAULT + FROM_BASE + options, credentials=BASE)
        send(weir)
        (form,) = map(form_of, sources.requests)
        given = [form[key] for key in ("ExternalId", "RoleSessionName", "DurationSeconds")]
        assert given == ["a&b=c", "me@work", "1800"]

    @pytest.mark.parametrize("status", [403, 404, 405])
    def test_instance_metadata_falls_back_to_version_1(self, weir, stub, sources, set_up, status):
        set_up(INSTANCE)
        sources.token_status = status
        send(weir)
        assert key_id_of(stub.requests[-1]) == "INSTANCE"

    @pytest.mark.parametrize(("status", "forbid"), [(403, "true"), (400, "false")])
    def test_version_1_is_not_tried_when_ruled_out(self, weir, sources, set_up, status, forbid):
        set_up(INSTANCE | {"AWS_EC2_METADATA_V1_DISABLED": forbid})
        sources.token_status = status
        send(weir, "--give-up-after=200ms", status=1)
        assert {request.method for request in sources.requests} == {"PUT"}

    def test_disabled_instance_metadata_is_never_asked(self, weir, sources, set_up):
        set_up(INSTANCE | {"AWS_EC2_METADATA_DISABLED": "true"})
        assert "no AWS credentials" in send(weir, status=2)
        assert not sources.requests

    def test_sso_goes_through_the_aws_cli(self, weir, stub, set_up, tmp_path):
        set_up(config="[profile dev]\nsso_session = company\n")
        fake_aws_cli(weir, "echo \"$@\" > arguments; cat 'process output'")
        send(weir, "--profile=dev")
        asked = (tmp_path / "arguments").read_text()
        assert asked.startswith("configure export-credentials --profile dev")
        assert key_id_of(stub.requests[-1]) == "PROCESS"

    def test_an_expired_sso_login_says_how_to_sign_in(self, weir, set_up):
        set_up(config="[profile dev]\nsso_session = company\n")
        fake_aws_cli(weir, "exit 255")
        assert "aws sso login --profile dev" in send(weir, "--profile=dev", status=1)

    @pytest.mark.parametrize(
        ("settings", "status", "cause"),
        [
            ({"env": {"AWS_PROFILE": "typo"}}, 2, "typo"),
            ({"env": {"AWS_ACCESS_KEY_ID": "ENV"}}, 2, "no secret"),
            ({"credentials": DEFAULT + "hush-pasted\n"}, 2, "line 2"),
            ({"config": DEFAULT + role("a", "source_profile = default")}, 2, "loop"),
            ({"config": DEFAULT + "credential_process = false"}, 1, "credential_process"),
            ({"config": DEFAULT + "credential_process = echo hush"}, 1, "not JSON"),
            ({"env": WEB | {"AWS_ROLE_ARN": f"{ARN}/forbidden"}}, 1, "role/forbidden"),
            ({"env": CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "hush"}}, 1, "401"),
            ({"env": CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "hush\r\nA: b"}}, 2, "line"),
        ],
    )
    def test_a_broken_source_is_explained(self, weir, stub, set_up, settings, status, cause):
        set_up(**settings)
        assert cause in send(weir, "--give-up-after=200ms", status=status)
        assert not stub.requests


class TestMoto:
    def test_a_wrong_secret_is_refused(self, weir, moto, name):
        url = moto.create_queue(QueueName=name)["QueueUrl"]
        env = {"AWS_SECRET_ACCESS_KEY": "hush"}
        result = weir.run("send", url, "--give-up-after=200ms", input="x", env=env, status=1)
        assert "SignatureDoesNotMatch" in result.stderr
        assert weir.depth(url) == (0, 0, 0)

    def test_an_assumed_role_is_accepted(self, weir, moto, moto_server, name, tmp_path):
        url, iam = moto.create_queue(QueueName=name)["QueueUrl"], moto_server.client("iam")
        trust = {"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole"}
        policy = json.dumps({**ALLOW_ALL, "Statement": [trust]})
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=policy)
        iam.put_role_policy(RoleName=name, PolicyName="all", PolicyDocument=json.dumps(ALLOW_ALL))
        config = tmp_path / "config"
        config.write_text("[profile p]\n" + role(name, "credential_source = Environment"))
        flags = ["--profile=p", "--log-level=debug", "--give-up-after=5s"]
        env = {"AWS_CONFIG_FILE": config}
        assert f"role/{name}" in weir.run("send", url, *flags, input="x", env=env).stderr
        assert weir.depth(url) == (1, 0, 0)


class TestRefresh:
    @pytest.mark.parametrize("trouble", ["slow", "failing"])
    def test_sends_go_on_during_a_refresh_before_expiry(self, weir, stub, set_up, trouble):
        queue, recovered = stub.queues["q"], threading.Event()

        def answer(request):
            if len(agent.requests) == 1:
                return Reply(keys("OLD", lifetime=16))
            if trouble == "slow":
                recovered.wait(30)
            return Reply(keys("NEW")) if recovered.is_set() else Reply(status=500)

        def key_of_next_send():
            count = len(queue.messages)
            process.stdin.write(b"x\n")
            wait_until(lambda: len(queue.messages) > count)
            return key_id_of(stub.requests[-1])

        with HttpStub(answer) as agent:
            set_up({"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.url})
            process = weir.start("send", "sqs:q", stdin=subprocess.PIPE, bufsize=0)
            wait_until(lambda: len(agent.requests) > 1, 30, "a refresh")
            assert [key_of_next_send() for _ in range(3)] == ["OLD"] * 3
            recovered.set()
            wait_until(lambda: key_of_next_send() == "NEW")
        process.stdin.close()
        assert process.wait(20) == 0


class TestEndpoints:
    PLACES = ("flag", "AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL", "services", "profile", "queue")

    @pytest.mark.parametrize("winner", PLACES)
    def test_each_override_outranks_those_after_it(self, weir, stub, tmp_path, winner):
        queue = stub.create("q")
        urls = dict.fromkeys(self.PLACES[self.PLACES.index(winner) :], NOBODY) | {winner: stub.url}
        config = DEFAULT
        if "profile" in urls:
            config += f"endpoint_url = {urls['profile']}\n"
        if "services" in urls:
            config += f"services = s\n[services s]\nsqs =\n  endpoint_url = {urls['services']}\n"
        (tmp_path / "config").write_text(config)
        env = {"AWS_CONFIG_FILE": "config"} | {key: urls.get(key) for key in self.PLACES[1:3]}
        flags = ["--endpoint-url", urls["flag"]] if "flag" in urls else []
        weir.run("send", f"{urls['queue']}/0/q", "--give-up-after=5s", *flags, input="x", env=env)
        assert queue.bodies == ["x"]

    @pytest.mark.parametrize(
        ("flags", "env", "region"),
        [
            (["--region=eu-west-1"], {"AWS_REGION": "eu-west-2"}, "eu-west-1"),
            ([], {"AWS_REGION": "eu-west-2", "AWS_DEFAULT_REGION": "eu-west-3"}, "eu-west-2"),
            ([], {"AWS_REGION": None, "AWS_DEFAULT_REGION": "eu-west-3"}, "eu-west-3"),
            ([], {"AWS_REGION": None}, "sa-east-1"),
        ],
    )
    def test_requests_are_signed_for_the_region(self, weir, stub, set_up, flags, env, region):
        set_up(VARIABLES, config=DEFAULT + "region = sa-east-1\n")
        send(weir, *flags, env=env)
        assert_signed_as_botocore_would(stub.requests[-1], "sqs", region)
