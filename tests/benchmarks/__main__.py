import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.benchmarks import measure

BENCHMARKS = [
    "check",
    "runtime",
    "status",
    "faults",
    "bootstrap",
    "deploy",
    "github",
    "fixed_width",
    "guard",
    "file_import",
    "declared",
    "rules",
    "deliveries",
    "reading",
    "suppliers",
    "latency",
    "purge",
    "rewriting",
    "clock",
    "documents",
    "formats",
    "commands",
    "calls",
    "in_buckets",
    "parquedit",
]
ONLY_BY_NAME = ["declared_faults", "histories"]

known = BENCHMARKS + ONLY_BY_NAME
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose among: {', '.join(known)}")
print(measure.machine())
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        import_module(f"tests.benchmarks.{name}").run(Path(folder))
sys.exit(f"Missed: {'; '.join(measure.missed)}" if measure.missed else 0)
