"""A plan for a pull request, with the flow of files drawn in Mermaid."""

from collections.abc import Iterator

from click import unstyle

from inndata.checks.output import finding_text, tally
from inndata.contract import names
from inndata.contract.escape import code_block, code_span, counted, markdown_sentence, mermaid_label
from inndata.plan.changes import Change, Detail
from inndata.plan.model import Plan, conclusion, heading, headline, shown
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan, counts, notable

_MOST_DRAWN = 20
_COLOURS = {"add": "#1a7f37", "change": "#bf8700", "remove": "#cf222e", "script": "#0969da"}


def as_markdown(plan: Plan, ending: str = "") -> str:
    blocks = ["## Inndata plan", markdown_sentence(heading(plan))]
    if plan.findings:
        text = "\n\n".join(unstyle(finding_text(finding)) for finding in plan.findings)
        blocks += [f"### Checks: {tally(plan.findings)}", code_block(text)]
    if plan.has_errors:
        return "\n\n".join(blocks)
    sections = list(plan.by_environment()) or [(environment, []) for environment in plan.environments]
    for environment, changes in sections:
        blocks += [f"### {code_span(environment.name)}", _flow(environment, changes)]
        if kept := [change for change in changes if change.action != "remove"]:
            blocks.append("\n".join(line for change in kept for line in _change(change)))
        if removed := [change for change in changes if change.action == "remove"]:
            blocks += ["#### Removals", "\n".join(line for change in removed for line in _change(change))]
    blocks += (block for real in plan.terraform for block in _terraform(real))
    blocks += (f"> {markdown_sentence(note)}" for note in plan.notes)
    return "\n\n".join([*blocks, markdown_sentence(ending or conclusion(plan))])


def _value(detail: Detail, value: object) -> str:
    return f"*{shown(detail, value)}*" if value in (None, "") else code_span(shown(detail, value))


def _change(change: Change) -> Iterator[str]:
    yield f"- {markdown_sentence(headline(change))}"
    for detail in change.details:
        old, new = _value(detail, detail.old), _value(detail, detail.new)
        value = {"add": new, "remove": old}.get(change.action, f"{old} → {new}")
        yield f"  - {markdown_sentence(detail.setting)}: {value}"
    if change.files:
        yield f"  - changed files: {', '.join(map(code_span, change.files))}"
    for warning in change.warnings:
        yield f"  - **Warning:** {markdown_sentence(warning)}"


def _flow(environment: Environment, changes: list[Change]) -> str:
    actions = {change.source: change.action for change in changes if change.kind != "environment"}
    prefixes = {source.name: source.config.folder_prefix for source in environment.sources}
    for change in changes:
        if change.kind != "environment" and change.action == "remove":
            prefixes[change.source] = next(
                (d.old for d in change.details if d.setting == "folder_prefix"), "?"
            )
    lines = [
        "flowchart LR",
        f"  source[({mermaid_label(environment.buckets['source'])})]",
        f"  product[({mermaid_label(environment.buckets['product'])})]",
    ]
    drawn = sorted(prefixes, key=lambda name: (name not in actions, name))[:_MOST_DRAWN]
    for index, name in enumerate(drawn):
        action = actions.get(name)
        own = names.folder_name(name)
        node = (
            f"s{index}[{mermaid_label(own, action)}]:::{action}"
            if action
            else f"s{index}[{mermaid_label(own)}]"
        )
        arrow = "-.->" if action == "remove" else "-->"
        if names.is_import(name):
            bucket, dataset = environment.buckets_of(name)[0], names.import_names(name).overview_dataset
            ends = f"b{index}[({mermaid_label(bucket)})]", f"d{index}[({mermaid_label(dataset)})]"
            lines.append(f"  {ends[0]} {arrow} {node} {arrow} {ends[1]}")
            continue
        lines.append(
            f"  source {arrow}|{mermaid_label(prefixes[name] or 'the whole bucket')}| {node} {arrow} product"
        )
    if rest := len(prefixes) - len(drawn):
        lines.append(f"  source --> more[{mermaid_label(counted(rest, 'more source'))}] --> product")
    lines += (f"  classDef {a} stroke:{_COLOURS[a]},stroke-width:3px" for a in sorted(set(actions.values())))
    return code_block("\n".join(lines), "mermaid")


def _terraform(plan: TerraformPlan) -> Iterator[str]:
    yield f"### Terraform's plan for {code_span(plan.environment)}"
    lines = []
    for group, resources in plan.by_source():
        lines.append(f"- {markdown_sentence(group)}: {counts(resources)}")
        lines += (f"  - {markdown_sentence(sentence)}" for sentence in notable(resources))
    yield "\n".join(lines) or "No changes."
    yield f"<details><summary>Terraform's output</summary>\n\n{code_block(plan.output.strip())}\n\n</details>"
