"""Runs the real Terraform, OpenTofu and Google provider, with every address on loopback."""

import json
import os
import subprocess

from tests.support.repos import PROJECT

TOOLS = PROJECT / ".tools"
PROGRAMS = ["terraform", "tofu"]
NOBODY = "http://127.0.0.1:1"

_APIS = {
    "ARTIFACT_REGISTRY": "artifactregistry/v1/",
    "BIG_QUERY": "bigquery/v2/",
    "CLOUD_BILLING": "cloudbilling/v1/",
    "CLOUD_RUN_V2": "run/v2/",
    "CLOUD_SCHEDULER": "cloudscheduler/v1/",
    "IAM": "iam/v1/",
    "IAM_BETA": "iam/v1/",
    "MONITORING": "monitoring/",
    "PRIVILEGED_ACCESS_MANAGER": "privilegedaccessmanager/v1/",
    "PUBSUB": "pubsub/v1/",
    "RESOURCE_MANAGER": "cloudresourcemanager/v1/",
    "SECRET_MANAGER": "secretmanager/v1/",
    "SERVICE_USAGE": "serviceusage/v1/",
    "SQL": "sql/v1beta4/",
    "STORAGE": "storage/v1/",
}


def offline_variables(folder, google=NOBODY):
    settings = folder / "terraformrc"
    settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{TOOLS}/plugins" }}\n}}\n')
    return {
        "PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "TF_CLI_CONFIG_FILE": str(settings),
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_ARGS_apply": "-parallelism=100",  # an apply mostly sleeps, to let IAM settle
        "GOGC": "200",  # fewer collections of garbage, for a little more memory
        # The provider would write a trace of each call, which Terraform parses and throws away.
        **{f"TF_LOG_SDK{part}": "off" for part in ("", "_PROTO", "_FRAMEWORK", "_HELPER_SCHEMA", "_MUX")},
        "GOOGLE_OAUTH_ACCESS_TOKEN": "fake",
        # The provider also asks who it is, at an address that no setting moves.
        "HTTPS_PROXY": NOBODY,
        "https_proxy": NOBODY,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "STORAGE_EMULATOR_HOST": google,  # after an apply, the tool looks for files that wait
        "GCE_METADATA_HOST": google.removeprefix("http://"),
        "INNDATA_GOOGLE_ENDPOINT": f"{google}/{{api}}",
        **{f"GOOGLE_{api}_CUSTOM_ENDPOINT": f"{google}/{path}" for api, path in _APIS.items()},
    }


def run(program, root, *arguments, stdin=None, google=NOBODY):
    done = subprocess.run(
        [TOOLS / "bin" / program, *arguments],
        cwd=root,
        env=os.environ | offline_variables(root.parent, google),
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Planned:
    """What a rendered root would create in an empty project."""

    def __init__(self, program, root, *options):
        (root / "backend.tf").unlink(missing_ok=True)
        run(program, root, "init", "-input=false", "-no-color")
        self.text = run(program, root, "plan", "-input=false", "-no-color", "-out=plan", *options)
        self.json = json.loads(run(program, root, "show", "-json", "plan"))

    def all(self, kind, source=None):
        module = f'module.source["{source}"]' if source else ""
        return [
            entry["change"]["after"]
            for entry in self.json["resource_changes"]
            if entry["type"] == f"google_{kind}" and entry["address"].startswith(module)
        ]

    def one(self, kind, source=None):
        (only,) = self.all(kind, source)
        return only

    def grants(self, member):
        """Each role that a member gets, with the place where it holds."""
        found = set()
        for entry in self.json["resource_changes"]:
            after = entry["change"]["after"]
            if entry["type"].endswith("_iam_member") and member in (None, after["member"]):
                keys = (
                    "bucket",
                    "managed_folder",
                    "topic",
                    "subscription",
                    "secret_id",
                    "dataset_id",
                    "name",
                )
                place = "/".join(after[key] for key in keys if after.get(key)) or after["project"]
                found.add((after["role"].removeprefix("roles/"), place))
        return found
