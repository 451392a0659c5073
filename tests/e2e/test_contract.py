"""The C++ contract suite's SQS half, which needs the servers that are started here."""

import os

import pytest
from harness.program import BUILD


@pytest.mark.parametrize("server", ["moto", "fauxqs"])
def test_sqs_keeps_the_queue_contract(weir, request, server):
    request.getfixturevalue(server)
    program = os.environ.get("WEIR_TEST_CONTRACT", BUILD / "tests" / "weir-tests")
    result = weir.run(
        "--gtest_filter=*QueueContract*",
        program=program,
        env={"WEIR_TEST_SQS": 1},
        status=None,
        timeout=120,
    )
    output = result.stdout.decode()
    assert result.returncode == 0, output + result.stderr
    assert "/sqs" in output
