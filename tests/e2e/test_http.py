import functools
import json
import os
import resource
import shutil
import socket
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest
from harness.certificates import Authority
from harness.emulators import free_port, is_listening, running
from harness.http_stub import RESET, SILENCE, HttpStub, Reply
from harness.lines import joined, numbered
from harness.program import wait_until
from harness.raw_http import RawSqs
from harness.scripted_sqs import MIB, ScriptedSqs

SEND = "SendMessageBatch"
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@contextmanager
def serving(weir, server):
    """Points weir at the server, which gets a queue named q."""
    with server:
        weir.env["AWS_ENDPOINT_URL"] = server.url
        server.create("q")
        yield server


@pytest.fixture
def secure(weir, authority):
    with serving(weir, ScriptedSqs(authority.server())) as server:
        weir.env["AWS_CA_BUNDLE"] = authority.path
        yield server


@pytest.fixture(params=["plain", "tls"])
def server(request, weir):
    if request.param == "tls":
        yield request.getfixturevalue("secure")
    else:
        with serving(weir, ScriptedSqs()) as plain:
            yield plain


@contextmanager
def tinyproxy(folder, *settings):
    """Gives its HOST:PORT and its log file."""
    port, config, log = free_port(), folder / "proxy.conf", folder / "proxy.log"
    config.write_text(joined([f"Port {port}", "Listen 127.0.0.1", f'LogFile "{log}"', *settings]))
    with running(["tinyproxy", "-d", "-c", config]):
        wait_until(lambda: is_listening(port), what="tinyproxy")
        yield f"127.0.0.1:{port}", log


def send(weir, *flags, **options):
    return weir.run("send", "sqs:q", *flags, input="x", **options)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def with_length(body):
    return OK + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class TestTls:
    def test_large_messages_go_both_ways_under_a_private_ca(self, weir, secure):
        lines = numbered(6, width=700_000)
        weir.run("send", "sqs:q", input=joined(lines))
        assert sorted(weir.run("receive", "sqs:q", "--delete").stdout.decode().split()) == lines

    def test_the_flag_outranks_the_variable(self, weir, secure, authority, tmp_path):
        weir.env["AWS_CA_BUNDLE"] = Authority(tmp_path).path
        send(weir, status=1)
        send(weir, "--ca-file", authority.path)
        assert secure.queues["q"].bodies == ["x"]

    def test_a_host_name_is_sent_and_matched(self, weir, authority):
        context, names = authority.server("localhost"), []
        context.sni_callback = lambda connection, name, context: names.append(name)
        with serving(weir, ScriptedSqs(context)) as server:
            url = f"https://localhost:{server.server_port}"
            send(weir, "--ca-file", authority.path, "--endpoint-url", url)
        assert set(names) == {"localhost"}

    @pytest.mark.parametrize(
        ("certificate", "trusted", "cause"),
        [
            ({}, False, "issuer"),
            ({"host": "other.invalid"}, True, "mismatch"),
            ({"days_left": -1}, True, "expired"),
        ],
    )
    def test_a_bad_certificate_gets_no_request(self, weir, authority, certificate, trusted, cause):
        with serving(weir, ScriptedSqs(authority.server(**certificate))) as server:
            flags = ["--ca-file", authority.path] if trusted else []
            assert cause in send(weir, *flags, status=1).stderr
        assert not server.requests

    @pytest.mark.parametrize("file", ["missing.pem", "junk.pem"])
    def test_an_unreadable_ca_file_is_bad_usage(self, weir, secure, tmp_path, file):
        (tmp_path / "junk.pem").write_text("junk")
        assert file in send(weir, "--ca-file", file, status=2).stderr


class TestProxy:
    @pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
    def test_requests_go_through_a_tunnel(self, weir, secure, tmp_path, variable):
        with tinyproxy(tmp_path) as (address, log):
            send(weir, env={variable: f"http://{address}"})
            assert f"CONNECT 127.0.0.1:{secure.server_port}" in log.read_text()
        assert secure.queues["q"].bodies == ["x"]

    def test_the_certificate_is_checked_inside_the_tunnel(self, weir, secure, tmp_path):
        with tinyproxy(tmp_path) as (address, _):
            result = send(weir, env={"HTTPS_PROXY": address, "AWS_CA_BUNDLE": None}, status=1)
        assert "certificate" in result.stderr

    def test_a_password_reaches_only_the_proxy(self, weir, secure, tmp_path):
        with tinyproxy(tmp_path, "BasicAuth user hush-1") as (address, _):
            flags = ["--log-level=debug", "--give-up-after=200ms"]
            wrong = send(weir, *flags, env={"HTTPS_PROXY": f"user:hush-2@{address}"}, status=1)
            assert not secure.requests
            right = send(weir, *flags, env={"HTTPS_PROXY": f"http://user:hush%2D1@{address}"})
        assert "proxy" in wrong.stderr.lower()
        assert "hush" not in wrong.stderr + right.stderr
        assert not any("Proxy-Authorization" in request.headers for request in secure.requests)

    @pytest.mark.parametrize(
        ("rules", "direct"),
        [
            ("*", True),
            ("example.invalid, 127.0.0.1", True),
            ("127.0.0.0/8", True),
            ("127.0.0.1:{port}", True),
            ("127.0.0.1:1", False),
            ("0.0.1", False),
        ],
    )
    def test_no_proxy_names_hosts_to_reach_directly(self, weir, secure, rules, direct):
        with HttpStub(None) as proxy:  # It refuses CONNECT.
            env = {"HTTPS_PROXY": proxy.url, "NO_PROXY": rules.format(port=secure.server_port)}
            send(weir, "--give-up-after=200ms", env=env, status=0 if direct else 1)
        assert bool(secure.requests) == direct


class TestConnections:
    def test_requests_in_turn_share_a_connection(self, weir, server):
        server.create("q.fifo")
        weir.run("send", "sqs:q.fifo", input=joined(numbered(20)))
        assert len(server.requests) > 20
        assert len({request.client_port for request in server.requests}) == 1

    def test_a_stale_connection_is_replaced_without_complaint(self, weir, server):
        def script(request):
            reply = server.handle(request)
            reply.hang_up = True
            return reply

        server.script = script
        queue = server.create("q.fifo")
        result = weir.run("send", "sqs:q.fifo", input=joined(numbered(20)))
        assert queue.bodies == numbered(20)
        assert "warn" not in result.stderr

    def test_a_connection_closed_without_an_answer_is_retried(self, weir, server):
        server.script = lambda r: r.action == SEND and len(server.calls(SEND)) <= 3 and RESET
        send(weir)
        assert server.queues["q"].bodies == ["x"]

    def test_a_tcp_reset_is_retried(self, weir):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(20)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/0/q"
            process = weir.start("send", url, env={"AWS_ENDPOINT_URL": None}, stdin=subprocess.PIPE)
            for _ in range(3):
                with listener.accept()[0] as connection:
                    connection.recv(1)
                    connection.setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                    )
            assert "trying again" in process.log

    def test_a_send_that_may_have_arrived_is_reported_as_in_doubt(self, weir, stub):
        queue = stub.create("q")
        stub.script = lambda r: r.action == SEND and stub.handle(r) and RESET
        summary = json.loads(send(weir, "--json", "--give-up-after=200ms", status=1).stdout)
        assert queue.messages
        assert (summary["sent"], summary["in_doubt"]) == (0, 1)

    def test_a_silent_server_times_out_and_is_retried(self, weir, stub):
        queue = stub.create("q")
        stub.script = lambda r: r.action == SEND and len(stub.calls(SEND)) == 1 and SILENCE
        send(weir)
        assert queue.bodies == ["x"]


class TestReplies:
    @pytest.mark.parametrize(
        "render",
        [
            lambda body: [CHUNKED, chunk(body[:7]), chunk(body[7:]), b"0\r\nTrailer: 1\r\n\r\n"],
            lambda body: [bytes([byte]) for byte in with_length(body)],
            lambda body: [b"HTTP/1.1 100 Continue\r\n\r\n", with_length(body)],
        ],
        ids=["chunked", "byte by byte", "after 100 Continue"],
    )
    def test_every_framing_is_understood(self, weir, render):
        with serving(weir, RawSqs(render)) as server:
            assert "warn" not in send(weir).stderr
        assert server.queues["q"].bodies == ["x"]
        assert len({request.client_port for request in server.requests}) == 1

    @pytest.mark.parametrize("chunked", [False, True])
    @pytest.mark.parametrize(("padding", "status"), [(63, 0), (64, 1)])
    def test_a_reply_over_64_mib_is_refused(self, weir, chunked, padding, status):
        def render(body):
            pieces = [body, *[b" " * MIB] * padding]
            if chunked:
                yield CHUNKED
                yield from map(chunk, [*pieces, b""])
            else:
                yield OK + b"Content-Length: %d\r\n\r\n" % sum(map(len, pieces))
                yield from pieces

        with serving(weir, RawSqs(render)) as server:
            result = weir.run("send", server.url_of("q"), "--give-up-after=1ms", status=status)
        assert status == 0 or "over the limit" in result.stderr

    @pytest.mark.parametrize(
        "reply",
        [Reply("<html>Bad Gateway</html>", 502), Reply("<html>Welcome</html>"), Reply(b"", 429)],
        ids=["gateway error", "not JSON", "too many requests"],
    )
    def test_a_reply_from_something_in_between_is_retried(self, weir, stub, reply):
        queue = stub.create("q")
        stub.script = lambda r: r.action == SEND and len(stub.calls(SEND)) == 1 and reply
        send(weir)
        assert queue.bodies == ["x"]


def test_a_host_is_followed_to_its_new_address(weir, stub, tmp_path):
    queue = stub.create("q")
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 sqs.localhost\n")
    env = {
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_DISABLE_DEEPBIND": 1,
        "NSS_WRAPPER_HOSTS": hosts,
        "AWS_ENDPOINT_URL": f"http://sqs.localhost:{stub.server_port}",
    }
    sender = weir.start("send", "sqs:q", env=env, stdin=subprocess.PIPE, bufsize=0)
    sender.stdin.write(b"before\n")
    wait_until(lambda: queue.bodies)

    with HttpStub(stub.handle, address=("127.0.0.2", stub.server_port)) as moved:
        # The resolver notices a change by the file's time, in whole seconds.
        hosts.write_text("127.0.0.2 sqs.localhost\n")
        os.utime(hosts, (1, 1))
        stub.script = lambda request: RESET
        sender.communicate(b"after\n", timeout=50)
    assert sender.returncode == 0, sender.log
    assert queue.bodies[-1] == "after"
    assert moved.requests


def test_the_hashed_folder_of_system_roots_is_trusted(weir, secure, authority, tmp_path):
    roots = tmp_path / "roots"
    roots.mkdir()
    env = {"AWS_CA_BUNDLE": None, "SSL_CERT_DIR": roots}
    weir.run("send", "sqs:q", input="a\n", env=env, status=1)
    shutil.copy(authority.path, roots / "root.pem")
    subprocess.run(["openssl", "rehash", roots], check=True)
    weir.run("send", "sqs:q", input="a\n", env=env)
    assert secure.queues["q"].bodies == ["a"]


def test_connections_stay_within_the_descriptor_limit(weir, stub):
    queue = stub.create("q")
    stub.script = lambda request: time.sleep(0.1)
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
    result = weir.run("send", "sqs:q", input="a\n" * 5000, preexec_fn=limit)
    assert len(queue.bodies) == 5000
    assert "trying again" not in result.stderr
    assert len({request.client_port for request in stub.requests}) <= 48
