"""What a Python file can do with the data, as far as its syntax tree shows."""

import ast
import re
from collections.abc import Collection, Iterator

from inndata.checks.scripts.constants import Constants
from inndata.checks.scripts.parsing import Script, parse_script
from inndata.contract import limits, names
from inndata.plan.points import Point, listed
from inndata.repo.tree import EntryType, Tree, type_at

PROVES_NOTHING = "This is read from the syntax. It aids the review and proves nothing: read the code."

# For each kind of use, the modules and functions that show it. A name also stands for all that lies below it.
_NAMES = {
    "network": "socket ssl http urllib.request urllib3 requests httpx aiohttp httplib2 pycurl ftplib smtplib "
    "imaplib poplib xmlrpc socketserver webbrowser paramiko websocket websockets grpc boto3 s3fs psycopg "
    "psycopg2 sqlalchemy googleapiclient google.auth.transport google.cloud.pubsub google.cloud.pubsub_v1 "
    "google.cloud.bigquery asyncio.open_connection logging.handlers multiprocessing.connection inndata.cloud",
    "subprocesses": "subprocess pty multiprocessing os.system os.popen os.fork os.forkpty os.exec* os.spawn* "
    "os.posix_spawn* asyncio.create_subprocess_* concurrent.futures.ProcessPoolExecutor psutil.Popen",
    "eval": "eval exec compile __import__ globals builtins __builtins__* importlib.import_module "
    "importlib.util runpy ctypes marshal pickle.load* pandas.read_pickle sys.modules",
    "depseudonymise": "inndata.data.keys inndata.cloud.secrets google.cloud.secretmanager tink",
}
_LISTINGS = frozenset({"ls", "glob", "rglob", "walk", "listdir", "iterdir", "list_blobs", "get_file_info"})
_TAKE_A_BUCKET = frozenset({"bucket", "get_bucket", "lookup_bucket", "list_blobs", "Bucket"})
_MAKES_FILE_SYSTEM = r"(?i)(gcsfilesystem|\bfsspec\.filesystem|gcs_file_system)$"
# Which arguments of a file system's method are in a bucket. For other methods it is the first.
_IN_A_BUCKET = dict.fromkeys(("put", "put_file", "upload"), slice(1, 2)) | dict.fromkeys(
    ("copy", "cp", "cp_file", "copy_file", "mv", "move", "rename"), slice(2)
)
_BUCKET = r"[a-z0-9][a-z0-9._-]{2,}"
_URL = r"\b([a-zA-Z][a-zA-Z0-9+]{1,15})://(?:[^\s/@'\"]{0,200}@)?+([\w.-]+|\[[0-9a-fA-F:]+\])"
_HOST = r"(?:[a-zA-Z0-9-]+\.)+[a-zA-Z0-9-]+(?::[0-9]+)?"
_CONNECTS = (
    r"connect|create_connection|open_connection|HTTPS?Connection|(?:SMTP|FTP|IMAP4|POP3)(?:_SSL|_TLS)?"
)

# The sentence for each kind, and whether a new use is a warning.
_SENTENCES = {
    "network": ("It uses the network, through {}.", True),
    "hosts": ("It names the hosts {}.", True),
    "subprocesses": ("It starts other programs, through {}.", True),
    "eval": ("It can run code that is not written here, through {}.", True),
    "depseudonymise": ("It can reverse pseudonyms, through {}.", True),
    "buckets": ("It names other buckets: {}.", True),
    "listings": ("It lists files, and so may read more than the one it is given, through {}.", False),
}


def read_script(tree: Tree, path: str | None) -> Script | None:
    """Parse a file with all its code, also that which a processor is not meant to reach."""
    if not path or type_at(tree, path) is not EntryType.FILE or tree.size(path) > limits.SCRIPT_BYTES:
        return None
    script = parse_script(path, tree.read(path), with_unreachable=True)
    return script if isinstance(script, Script) else None


def script_points(old: Script | None, new: Script, known_buckets: Collection[str]) -> Iterator[Point]:
    """Say all that the new version does, and which of it the old one did not."""
    before, after = set(_uses(old)) if old else set(), set(_uses(new))
    after -= {("buckets", bucket) for bucket in known_buckets}
    for kind, (template, warns) in _SENTENCES.items():
        if found := sorted(name for each, name in after if each == kind):
            added = [name for name in found if (kind, name) not in before]
            remark = (
                "" if added == found else f" New: {listed(added)}." if added else " So did the old version."
            )
            yield Point(kind, template.format(listed(found)) + remark, tuple(found), warns and bool(added))
    if imports := sorted(name for kind, name in after - before if kind == "imports"):
        yield Point("imports", f"New imports: {listed(imports)}.", tuple(imports))
    elif all(kind == "imports" for kind, _ in after):
        yield Point(
            "nothing_seen", "No network use, subprocess, `eval`, other bucket or new import was seen."
        )


def _uses(script: Script) -> Iterator[tuple[str, str]]:
    """Yield the kind and the name of each thing that the approver should know of."""
    full_names = {
        script.full_name(node) for node, _ in (*script.nodes(ast.Name), *script.nodes(ast.Attribute))
    }
    full_names |= {f"{module}.{name}" for module in script.star_imports for name in full_names}
    for statement, _ in script.nodes(ast.Import):
        full_names.update(alias.name for alias in statement.names)
        yield from (("imports", alias.name) for alias in statement.names)
    for from_import, _ in script.nodes(ast.ImportFrom):
        full_names.update(f"{from_import.module}.{alias.name}" for alias in from_import.names)
        yield "imports", from_import.module or "."
    for kind, known in _NAMES.items():
        pattern = re.compile(f"(?:{'|'.join(map(re.escape, known.split()))})(?![^.])".replace(r"\*", r"\w*"))
        yield from ((kind, found[0]) for name in full_names if (found := pattern.match(name)))
    if any(name.endswith("depseudonymise") for name in full_names):
        yield "depseudonymise", "depseudonymise"
    constants = Constants(script)
    yield from _uses_in_calls(script, constants)
    yield from _uses_of_file_systems(script, constants)
    yield from _uses_in_texts(script, constants)


def _uses_in_calls(script: Script, constants: Constants) -> Iterator[tuple[str, str]]:
    for call, _ in script.nodes(ast.Call):
        called = script.full_name(call.func).rpartition(".")[2]
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if called in _LISTINGS:
            yield "listings", called
        if called == "getattr" and len(call.args) > 1 and not isinstance(call.args[1], ast.Constant):
            yield "eval", "getattr"
        if called in _TAKE_A_BUCKET:
            texts = filter(None, map(constants.text_of, arguments[: 2 if called == "Bucket" else 1]))
            yield from (("buckets", text) for text in texts)
        if re.fullmatch(_CONNECTS, called) and arguments:
            address = (
                arguments[0].elts[0]
                if isinstance(arguments[0], ast.Tuple) and arguments[0].elts
                else arguments[0]
            )
            host = constants.text_of(address) or ""
            if re.fullmatch(_HOST, host) and not host.endswith((".db", ".duckdb", ".sqlite")):
                yield "hosts", host


def _uses_of_file_systems(script: Script, constants: Constants) -> Iterator[tuple[str, str]]:
    """Look at calls such as `fs.cat("bucket/name")`, since gcsfs and pyarrow need no `gs://`."""

    def makes_one(node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and bool(re.search(_MAKES_FILE_SYSTEM, script.full_name(node.func)))

    assignments = (node for node, _ in script.nodes(ast.Assign) if makes_one(node.value))
    variables = {target.id for node in assignments for target in node.targets if isinstance(target, ast.Name)}
    for call, _ in script.nodes(ast.Call):
        if not isinstance(method := call.func, ast.Attribute):
            continue
        if makes_one(method.value) or (isinstance(method.value, ast.Name) and method.value.id in variables):
            if method.attr == "find":
                yield "listings", method.attr
            for path in call.args[_IN_A_BUCKET.get(method.attr, slice(1))]:
                bucket, slash, _ = constants.start_of(path).partition("/")
                if re.fullmatch(_BUCKET, bucket) and (slash or constants.text_of(path)):
                    yield "buckets", bucket


def _uses_in_texts(script: Script, constants: Constants) -> Iterator[tuple[str, str]]:
    """Look in each literal, and in the texts that are put together from literals."""
    nodes: list[ast.expr] = [node for node, _ in (*script.nodes(ast.Constant), *script.nodes(ast.JoinedStr))]
    nodes += [argument for call, _ in script.nodes(ast.Call) for argument in call.args]
    nodes += [assignment.value for assignment, _ in script.nodes(ast.Assign)]
    for text in set(map(constants.start_of, nodes)):
        if names.KEY_VARIABLE in text:
            yield "depseudonymise", names.KEY_VARIABLE
        if text == "depseudonymise":
            yield "depseudonymise", text
        for scheme, host in re.findall(_URL, text) if "://" in text else ():
            if scheme.lower() != "file":
                yield "buckets" if scheme.lower() in ("gs", "gcs") else "hosts", host
