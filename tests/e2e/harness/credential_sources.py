"""One loopback server that plays STS, the container agent and the instance metadata service."""

import re
import time
from urllib.parse import parse_qsl

from harness.http_stub import HttpStub, Reply

ROLES = "/latest/meta-data/iam/security-credentials/"


def keys(key_id, lifetime=3600, token_field="SessionToken"):
    """Every secret in these tests starts with "hush", so that a leak is easy to find."""
    return {
        "AccessKeyId": key_id,
        "SecretAccessKey": f"hush-secret-{key_id}",
        token_field: f"hush-token-{key_id}",
        "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + lifetime)),
    }


def key_id_of(request):
    found = re.search("Credential=([^/]+)/", request.headers.get("Authorization", ""))
    return found and found[1]


def form_of(request):
    return dict(parse_qsl(request.body.decode()))


class CredentialSources(HttpStub):
    """A role's key id tells how it was got: `CALLER.role`, or `WEB.role` for a web identity.

    `token_status` other than 200 makes the instance metadata service one of version 1.
    """

    def __init__(self):
        super().__init__(self._answer)
        self.token_status = 200

    def _answer(self, request):
        if request.method == "POST":
            return self._assume_role(request)
        if request.path == "/container":
            if request.headers["Authorization"] != "hush-agent":
                return Reply(status=401)
            return Reply(keys("CONTAINER", token_field="Token"))
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Reply("hush-imds", self.token_status)
        if self.token_status == 200 and request.headers["x-aws-ec2-metadata-token"] != "hush-imds":
            return Reply(status=401)
        pages = {ROLES: "web", f"{ROLES}web": keys("INSTANCE", token_field="Token")}
        return Reply(pages[request.path]) if request.path in pages else Reply(status=404)

    @staticmethod
    def _assume_role(request):
        form = form_of(request)
        action, role = form["Action"], form["RoleArn"].rpartition("/")[2]
        web = form.get("WebIdentityToken", "").strip() == "hush+web/token="
        caller = key_id_of(request) if action == "AssumeRole" else web and "WEB"
        if not caller or role == "forbidden":
            return Reply(
                "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", 403
            )
        fields = "".join(f"<{k}>{v}</{k}>" for k, v in keys(f"{caller}.{role}").items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return Reply(f"<{action}Response>{result}</{action}Response>")
