"""A stand-in for Google's control planes that is just real enough for `terraform apply`.

Google's APIs share one grammar: resources under paths, IAM policies beside them, and operations. So this
stores what it is given under the path that it is given, and adds the few fields that the provider needs.
"""

import json
import re
import ssl
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

import trustme

_WITH_OPERATIONS = ("run", "artifactregistry", "pam", "serviceusage")
_POOLS = "/workloadIdentityPools"
_POLICY = re.compile(r"(.*)(?:/iam|:(get|set)IamPolicy)")


class FakeGoogle:
    def __init__(self):
        self.resources = {}  # by path, such as pubsub/v1/projects/p/topics/t
        self.policies = {}
        self.objects = {}  # Terraform's state and lock
        self.deleted = []
        self.job_runs = []
        self.keys = []  # the versions of the one secret
        self.logins = []  # the accounts that workflows have used
        self.images = {}  # digests by tag
        self.log_entries = []
        self.log_queries = []
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        self._servers = []
        self._serve(self._server)
        return self

    def _serve(self, server):
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def over_tls(self, authority_file):
        """A second address, since Google's log-in library insists on HTTPS."""
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(authority_file)
        server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        self._serve(server)
        return f"https://127.0.0.1:{server.server_port}"

    def named(self, collection):
        """The resources of one kind, by their last name."""
        found = (path.rpartition("/") for path in self.resources)
        return {
            name: self.resources[f"{parent}/{name}"]
            for parent, _, name in found
            if parent.endswith(f"/{collection}") and not parent.startswith("serviceusage")
        }

    def answer(self, method, path, query, headers, body):
        with self._lock:
            if re.match(r"(upload/)?storage/v1/b/[^/]+/o\b|[^/]+-state-", path):
                return self._object(method, path, query, headers, body)
            path = path.replace("storage/storage/", "storage/")  # as Inndata's own endpoint pattern has it
            if path.startswith(("sts/", "iamcredentials/")):
                return self._log_in(path, headers, body)
            if path.startswith("docker/"):
                digest = self.images.get(path.rpartition("/")[2])
                return (200, {"digest": digest}) if digest else (404, {})
            body = json.loads(body or "{}")
            if path.startswith("push/"):
                self.images[path.rpartition(":")[2]] = body["digest"]
                return 200, {}
            if path.endswith(("/serviceAccount", ":listAttestationRules")):
                return 200, {}
            if path.endswith(":addVersion"):
                self.keys.append(body)
                return 200, {}
            if path.endswith(("/versions/1", "/versions/1:access")):
                return (200, self.keys[0]) if self.keys else (404, {})
            if path.endswith(":run"):
                self.job_runs.append((path, body))
                return 200, {}
            if path.endswith("entries:list"):
                return 200, self._log_page(body)
            if policy := _POLICY.fullmatch(path):
                if method == "PUT" or policy[2] == "set":
                    self.policies[policy[1]] = body.get("policy", body)
                return 200, {"etag": "AA==", "version": 1} | self.policies.get(policy[1], {})
            status, result = self._resource(method, path, query, body)
            if status == 200 and method != "GET" and (path.startswith(_WITH_OPERATIONS) or _POOLS in path):
                return 200, {"name": "operations/done", "done": True, "response": result}
            return status, result

    def _log_in(self, path, headers, body):
        """The stand-in for GitHub hands out its claims as the token, and they pass through unchanged."""
        if path.startswith("sts/"):
            return 200, {"access_token": dict(parse_qsl(body.decode()))["subject_token"], "expires_in": 3600}
        workflow = headers["Authorization"].removeprefix("Bearer ")
        account = re.search(r"serviceAccounts/(.+):", path)[1]
        policy = next((policy for own, policy in self.policies.items() if own.endswith(account)), {})
        members = [member for binding in policy.get("bindings", ()) for member in binding["members"]]
        if not any(member.endswith(f"/attribute.workflow/{workflow}") for member in members):
            return 403, {}
        self.logins.append(account.partition("@")[0])
        return 200, {"accessToken": "fake", "expireTime": "2999-01-01T00:00:00Z"}

    def _log_page(self, query):
        """One entry at a time, after an empty page such as Google sends while it searches."""
        self.log_queries.append(query)
        at = int(query.get("pageToken", -1))
        more = {"nextPageToken": str(at + 1)} if at + 1 < len(self.log_entries) else {}
        return {"entries": self.log_entries[max(at, 0) : at + 1], **more}

    def _resource(self, method, path, query, body):
        if path.startswith("serviceusage"):
            return 200, self._enabled_apis(path, body)
        if path.startswith("resourcemanager"):
            return 200, {
                "projectId": path.rpartition("/")[2],
                "projectNumber": "1",
                "lifecycleState": "ACTIVE",
            }
        if path.endswith(":resume"):  # the provider resumes each Cloud Scheduler job that it has created
            return 200, self.resources[path.removesuffix(":resume")]
        if method == "GET" and path.endswith("/services"):
            found = [key for key in self.resources if key.rpartition("/")[0] == path]
            return 200, {
                "services": [{"name": key.removeprefix("run/v2/")} for key in found]
            } if found else {}
        if method == "POST" or (method == "PUT" and path not in self.resources):
            path, body = self._new(method, path, query, body)
            if path in self.resources:
                return 409, {}
            self.resources[path] = body
        elif path not in self.resources:
            return 404, {}
        elif method == "DELETE":
            self.deleted.append(path)
            self.policies.pop(path, None)
            return 200, self.resources.pop(path)
        elif method != "GET":
            self.resources[path] |= body.get("subscription") or body.get("topic") or body
        return 200, self.resources[path]

    def _enabled_apis(self, path, body):
        project = re.match(r".*?/projects/[^/]+", path)[0]
        enabled = self.resources.setdefault(project, {"services": []})
        for api in body.get("serviceIds") or re.findall(r"([^/]+):enable", path):
            enabled["services"].append({"name": f"projects/1/services/{api}", "state": "ENABLED"})
        return enabled

    def _new(self, method, path, query, body):
        number = str(next(self._numbers))
        if path.startswith("storage"):
            name, bucket = body.get("name", number), path.partition("/b/")[2].partition("/")[0]
            facts = {
                "id": name,
                "bucket": bucket,
                "projectNumber": "111111111111",
                "selfLink": f"{self.url}/{path}/{name}",
            }
            return f"{path}/{name}", facts | body
        if path.startswith("bigquery"):
            reference = body.get("tableReference") or body["datasetReference"]
            return f"{path}/{reference.get('tableId') or reference['datasetId']}", {
                "access": [],
                "type": "TABLE",
                "selfLink": self.url,
            } | body
        if path.endswith("/roles"):
            path, body = f"{path}/{body['roleId']}", body["role"]
        elif path.endswith("/serviceAccounts"):
            project = path.split("/")[3]
            email = f"{body['accountId']}@{project}.iam.gserviceaccount.com"
            path, body = f"{path}/{email}", body["serviceAccount"] | {"email": email, "projectId": project}
        elif path.startswith("scheduler"):
            path, body = f"{path}/{body['name'].rpartition('/')[2]}", body | {"state": "ENABLED"}
        elif method == "POST":
            path += "/" + next((v for key, v in query.items() if key.lower().endswith("id")), number)
        if _POOLS in path:
            body["state"] = "ACTIVE"
        if "/services/" in path:
            body["uri"] = f"https://{path.rpartition('/')[2]}.run.example"
        return path, body | {"name": path[path.index("projects/") :]}

    def _object(self, method, path, query, headers, body):
        found = re.fullmatch(r"(?:upload/)?storage/v1/b/([^/]+)/o/?(.*)", path)
        bucket, name = found.groups() if found else path.split("/", 1)
        if method == "POST":
            parts = message_from_bytes(f"Content-Type: {headers['Content-Type']}\n\n".encode() + body)
            facts, content = (part.get_payload(decode=True) for part in parts.get_payload())
            name = json.loads(facts)["name"]
            if query.get("ifGenerationMatch") == "0" and (bucket, name) in self.objects:
                return 412, {}
            self.objects[bucket, name] = content
        elif not name:
            return 200, {"items": [{"name": key} for own, key in self.objects if own == bucket]}
        elif (bucket, name) not in self.objects:
            return 404, {}
        elif method == "DELETE":
            del self.objects[bucket, name]
        elif not found or query.get("alt") == "media":
            return 200, self.objects[bucket, name]
        return 200, {"bucket": bucket, "name": name, "generation": "1"}


def _handler(google):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            url = urlsplit(self.path)
            path, query = unquote(url.path)[1:], dict(parse_qsl(url.query))
            status, result = google.answer(self.command, path, query, self.headers, self.body())
            if status != 200:
                result = {"error": {"code": status, "message": f"{self.command} {path}"}}
            content = result if isinstance(result, bytes) else json.dumps(result).encode()
            self.send_response(status)
            if path.startswith("docker/") and status == 200:
                self.send_header("Docker-Content-Digest", result["digest"])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def body(self):
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            content = b""
            while size := int(self.rfile.readline(), 16):
                content += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            return content

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    return Handler
