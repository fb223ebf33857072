from pathlib import Path

import click

from inndata.cli.options import path_argument
from inndata.contract.errors import UsageError
from inndata.repo.location import locate


@click.command()
@path_argument
@click.option("--rollback", is_flag=True, help="Take the source at PATH back to its previous script.")
@click.option("--without-approval", is_flag=True, help="Do not ask GitHub whether the commits were approved.")
def deploy(path: Path, rollback: bool, without_approval: bool) -> None:
    """Ship the committed scripts, and the runtime image if it has changed.

    A merge does this by itself. By hand, it takes write access to the script bucket. A source that
    PATH names is shipped even if it is unchanged, which ends a rollback.

    \b
    Examples:
      generate deploy
      generate deploy automation/source-data/dapla-example-prod/altinn --rollback
    """
    from inndata.cli.deploy_target import find_deploy_target, require_github
    from inndata.deploy import shipping
    from inndata.github.client import GitHub
    from inndata.github.merge_history import MergeHistory

    location = locate(path)
    version, environments = find_deploy_target(location)
    if rollback:
        source = next((each for each in environments[0].sources if each.path == location.source), None)
        if source is None:
            raise UsageError("A rollback is of one source.", "Give its folder.")
        shipping.roll_back(environments[0], source, click.echo)
        return
    verify: shipping.Verify = lambda last, commit: None  # noqa: E731
    if not without_approval:
        github = GitHub(require_github(version.repo, "--without-approval"))
        verify = MergeHistory(github, version.git, version.repo.github.default_branch).verify
    for environment in environments:
        shipping.deploy(version, environment, verify, click.echo, location.source)
