"""What Inndata writes on a pull request."""

from collections.abc import Iterator, Sequence

from inndata.contract.errors import InndataError
from inndata.contract.escape import code_block, markdown_sentence, printable
from inndata.plan.markdown import as_markdown
from inndata.plan.model import Plan
from inndata.plan.sentences import heading, headline, totals

MARKER = "<!-- inndata:plan -->\n"
FORK = (
    "This comes from a fork, so it gets the checks and no credentials. "
    "Somebody on the team must push it to a branch in this repo."
)
HELP = """\
| Comment | What happens |
|---|---|
| `atlantis plan` | The checks and the plan run again |
| `atlantis apply` | The plan is applied, if a data-admin has approved this commit |
| `atlantis unlock` | Other pull requests may change the environments that this one has applied to |
| `atlantis help` | This table |

`generate` works in place of `atlantis`. To apply one environment, add `-p <team>-<env>` or `-d <folder>`.
Scripts are deployed when the pull request is merged."""

_MOST_LISTED = 100


def answer(text: str) -> str:
    return f"**Inndata:** {markdown_sentence(text)}"


def refusal(verb: str, error: InndataError) -> str:
    return answer(f"The {verb} is refused. {error}")


def failure(verb: str, error: InndataError, link: str) -> str:
    first, *rest = error.problem.strip().splitlines()
    output = "\n".join(map(printable, rest)).strip()[-10_000:]
    blocks = [answer(f"The {verb} did not go through. {first}"), code_block(output) if output else ""]
    return "\n\n".join(filter(None, [*blocks, markdown_sentence(error.remedy), f"[The run]({link})"]))


def locked(environment: str, other_holder: int) -> str:
    return (
        f"Pull request {other_holder} has been applied to `{environment}`, and holds its lock. "
        "When that is merged or closed, comment `atlantis plan`."
    )


def by_hand(environment: str) -> str:
    return (
        f"Terraform is not run for `{environment}` here: the base branch lacks this project and state "
        "bucket, or the `github` settings. After the merge, run `generate bootstrap` for it."
    )


def _ahead(environments: Sequence[str], branch: str) -> str:
    listed = ", ".join(f"`{name}`" for name in environments)
    return f"What it applied to {listed} is in the cloud but not on `{branch}`, so files may wait."


def _way_back(branch: str) -> str:
    return (
        "To keep the change, merge it. To undo it, revert its commits here and have that approved, "
        f"or run `generate apply` on `{branch}` and then `generate trigger --missing`. "
        "The next apply from another pull request also undoes it."
    )


def drift(environments: Sequence[str], branch: str) -> str:
    return answer(
        f"This was closed without a merge. {_ahead(environments, branch)} Reopen it. {_way_back(branch)}"
    )


def unlocked(environments: Sequence[str], branch: str) -> str:
    if not environments:
        return answer("This pull request holds no lock. To free another's, comment there.")
    return answer(
        f"Unlocked. {_ahead(environments, branch)} The next apply from another pull request undoes it."
    )


def plan_comment(plan: Plan, step: str, head: str, link: str, most: int) -> str:
    """The plan in at most `most` characters. Whole blocks are left out, so no code fence stays open."""
    footer = f"\n\n**Next:** {markdown_sentence(step)}\n\n<sub>For {head[:7]}. [The whole run]({link})</sub>"
    return next(text for text in _shorter_and_shorter(plan) if len(text) + len(footer) <= most) + footer


def _shorter_and_shorter(plan: Plan) -> Iterator[str]:
    yield as_markdown(plan, totals(plan))
    cut = "Terraform's output is too long for a comment: see the run."
    yield as_markdown(
        plan._replace(terraform=tuple(real._replace(output=cut) for real in plan.terraform)), totals(plan)
    )
    opening = (
        f"## Inndata plan\n\n{markdown_sentence(heading(plan))} It is too long to show whole: see the run."
    )
    removals_first = sorted(plan.changes, key=lambda change: change.action != "remove")
    lines = [
        f"- {markdown_sentence(f'`{c.environment}`: {headline(c)}')}" for c in removals_first[:_MOST_LISTED]
    ]
    yield "\n\n".join([opening, "\n".join(lines), totals(plan)])
    yield opening
