"""The full-size storm. It fails on a lost file, two runs at once, a second success and half a publication."""

from tests.benchmarks.measure import report
from tests.support.faults import storm


def run(folder):
    seen = storm(folder, files=2000, kills=100, seed=2)
    detail = ", ".join(f"{count:,} {what}" for what, count in seen.items())
    report("files done or visibly failed, of 2,000", seen["done"] + seen["failed"], "", detail, at_least=2000)
