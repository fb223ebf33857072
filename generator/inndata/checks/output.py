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
    """`folder` leads from the top of the git repo, where GitHub's paths start, to the team's repo."""

    def data(*lines: str) -> str:
        return "%0A".join(printable(line).replace("%", "%25") for line in lines if line)

    def field(text: str) -> str:
        return data(text).replace(":", "%3A").replace(",", "%2C")

    return "\n".join(
        f"::{f.rule.severity} file={field(folder + f.path)},line={f.line or 1},title={f.rule.id}::"
        + data(f.message, f.excerpt and f"{f.line} | {f.excerpt}", f.remedy)
        # GitHub shows only ten annotations of each kind, so errors go first.
        for f in sorted(findings, key=lambda finding: not finding.is_error)
    )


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
