from pathlib import Path

import click

from inndata.checks import output as report
from inndata.checks.engine import check_repo
from inndata.checks.github_files import check_github_files
from inndata.cli.options import format_option, path_argument, strict_option
from inndata.repo.github_files import GitHubFiles
from inndata.repo.loading import load_repo
from inndata.repo.location import locate
from inndata.repo.tree import is_within


@click.command()
@path_argument
@format_option("text", "json", "github", "sarif")
@strict_option
@click.pass_context
def check(ctx: click.Context, path: Path, form: str, strict: bool) -> None:
    """Find every mistake in a repo, without running any script.

    PATH is the repo, an environment's folder or a source's folder.

    \b
    Example:
      generate check automation/source-data/dapla-example-prod/altinn
    """
    location = locate(path)
    checked = check_repo(load_repo(location.tree, location.root.name), [location.scope], on_disk=location)
    top = location.root if (location.root / ".github").is_dir() else location.git_root
    if top and not location.scope and (location.git_root or checked.repo.github.repository):
        about_github = check_github_files(checked.repo, GitHubFiles.on_disk(top, location.root))
        checked = checked._replace(findings=(*checked.findings, *about_github))
    if form == "json":
        click.echo(report.as_json(checked.findings))
    elif form == "text":
        sources = [
            source for environment in checked.repo.environments for source in environment.source_folders
        ]
        count = sum(is_within(source.path, location.scope) for source in sources)
        click.echo(report.as_text(checked.findings, count))
    else:
        parts = location.root.relative_to(location.git_root or location.root).parts
        folder_in_git = "".join(f"{part}/" for part in parts)
        formatter = report.as_github if form == "github" else report.as_sarif
        if text := formatter(checked.findings, folder_in_git):
            click.echo(text)
    ctx.exit(1 if checked.has_errors or (strict and checked.findings) else 0)
