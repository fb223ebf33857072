"""Findings as text for people, as JSON, as GitHub annotations and as SARIF."""

import json
from collections.abc import Sequence
from typing import Any

from click import style

from inndata.checks.findings import Finding
from inndata.contract.escape import counted, printable


def tally(findings: Sequence[Finding]) -> str:
    errors = sum(finding.is_error for finding in findings)
    return f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"


def finding_text(finding: Finding) -> str:
    label = style(
        f"{finding.rule.severity}[{finding.rule.id}]", "red" if finding.is_error else "yellow", bold=True
    )
    number = str(finding.line or "")
    margin = " " * max(len(number), 2)
    lines = [
        f"{label}: {printable(finding.message)}",
        f"{margin}--> {printable(finding.path)}{':' if number else ''}{number}",
    ]
    if finding.excerpt:
        lines.append(f"{number:>2} | {printable(finding.excerpt.expandtabs(4))}")
    lines.append(f"{margin} = {style('remedy', bold=True)}: {printable(finding.remedy)}")
    return "\n".join(lines)


def as_text(findings: Sequence[Finding], sources: int) -> str:
    summary = f"Checked {counted(sources, 'source')}: {tally(findings) if findings else 'all is well'}."
    return "\n\n".join([*map(finding_text, findings), summary])


def as_objects(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "rule": finding.rule.id,
            "severity": finding.rule.severity,
            "path": finding.path,
            "line": finding.line or 1,
            "message": finding.message,
            "remedy": finding.remedy,
            "excerpt": finding.excerpt,
        }
        for finding in findings
    ]


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"findings": as_objects(findings)}, indent=2)


def as_github(findings: Sequence[Finding], folder: str) -> str:
    """Format findings as annotations. `folder` is the path of the team's repo within the git repo."""
    # GitHub shows only ten annotations of each kind, so errors go first.
    errors_first = sorted(findings, key=lambda finding: not finding.is_error)
    return "\n".join(_annotation(finding, folder) for finding in errors_first)


def _annotation(finding: Finding, folder: str) -> str:
    excerpt = f"{finding.line} | {finding.excerpt}" if finding.excerpt else ""
    text = "%0A".join(_escape_annotation(line) for line in (finding.message, excerpt, finding.remedy) if line)
    file = _escape_annotation(folder + finding.path).replace(":", "%3A").replace(",", "%2C")
    return f"::{finding.rule.severity} file={file},line={finding.line or 1},title={finding.rule.id}::{text}"


def _escape_annotation(text: str) -> str:
    return printable(text).replace("%", "%25")


def as_sarif(findings: Sequence[Finding], folder: str) -> str:
    from urllib.parse import quote

    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.reason},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in sorted({finding.rule for finding in findings})
    ]
    results = [
        {
            "ruleId": finding.rule.id,
            "level": finding.rule.severity,
            "message": {"text": f"{finding.message} {finding.remedy}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(folder + finding.path, errors="surrogateescape")},
                        "region": {"startLine": finding.line or 1, "snippet": {"text": finding.excerpt}},
                    }
                }
            ],
        }
        for finding in findings
    ]
    run = {"tool": {"driver": {"name": "Inndata", "rules": rules}}, "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)
