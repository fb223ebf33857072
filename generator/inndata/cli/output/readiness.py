"""What `bootstrap --check` has found, as text."""

from click import style

from inndata.deploy.readiness import Topic

_COLOURS = {"ok": "green", "stop": "red", "unsure": "yellow", "note": "blue"}
_INDENT = " " * 8


def _label(kind: str) -> str:
    return style(kind.ljust(len(_INDENT)), _COLOURS[kind], bold=True)


def topic_text(topic: Topic) -> str:
    lines = []
    for remark in topic.remarks:
        lines.append(f"{_label(remark.kind)}{topic.name}: {remark.text}")
        if remark.remedy:
            lines.append(f"{_INDENT}{style('remedy', bold=True)}: {remark.remedy}")
    return "\n".join(lines) or _label("ok") + topic.name
