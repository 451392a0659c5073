import os
import uuid

import pytest
from harness import emulators
from harness.program import Weir
from harness.scripted_fifo import ScriptedFifo
from harness.scripted_sqs import ScriptedSqs
from harness.working import Journal, create

# For boto3 in this process. Programs under test get their own sealed environment.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
os.environ.pop("AWS_PROFILE", None)


@pytest.fixture
def weir(tmp_path):
    program = Weir(tmp_path)
    yield program
    program.close()


@pytest.fixture
def name():
    """A queue name that no other test uses."""
    return f"q{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory):
    with emulators.moto(tmp_path_factory.mktemp("moto")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def fauxqs_server(tmp_path_factory):
    with emulators.fauxqs(tmp_path_factory.mktemp("fauxqs")) as endpoint:
        yield endpoint


@pytest.fixture
def moto(weir, moto_server):
    """Points weir at moto, and gives a boto3 SQS client for it."""
    weir.env.update(moto_server.env)
    return moto_server.client()


@pytest.fixture
def fauxqs(weir, fauxqs_server):
    """Points weir at fauxqs, and gives a boto3 SQS client for it."""
    weir.env.update(fauxqs_server.env)
    return fauxqs_server.client()


@pytest.fixture
def stub(weir):
    """Points weir at a scripted SQS."""
    with ScriptedSqs() as server:
        weir.env["AWS_ENDPOINT_URL"] = server.url
        yield server


@pytest.fixture(params=["local", "sqs"])
def scheme(request):
    """Runs a test on both backends, SQS being moto."""
    if request.param == "sqs":
        request.getfixturevalue("moto")
    return request.param


@pytest.fixture
def journal(weir):
    return Journal(weir)


@pytest.fixture
def queue(weir, scheme, name):
    return create(weir, f"{scheme}:{name}")


@pytest.fixture(params=["local", "sqs"])
def fifo(request, weir):
    with ScriptedFifo() as server:
        weir.env["AWS_ENDPOINT_URL"] = server.url
        server.create("q.fifo")
        yield f"{request.param}:q.fifo"
