"""Every rule, with why it exists. docs/rules.md is checked against this list."""

from inndata.checks.findings import Rule

FOLDER_STRUCTURE = Rule("folder-structure", "error", "A file or folder in the wrong place would never run.")
FILE_MISSING = Rule("file-missing", "error", "A source needs config.yaml, and `tables` or a script.")
FILE_SPECIAL = Rule("file-special", "error", "A link could lead out of the repo, so none is followed.")
FILE_TOO_LARGE = Rule("file-too-large", "error", "Files past the stated limits are not read.")
FILE_IGNORED = Rule("file-ignored", "error", "A file that git ignores is never deployed.")
REQUIREMENTS_UNUSED = Rule("requirements-unused", "warning", "Nothing is installed from such a file.")
IDENTITY_NUMBER = Rule("identity-number", "error", "All who can read the repo would see it, for ever.")
FILE_NOT_SEARCHED = Rule("file-not-searched", "warning", "It could hold real identity numbers unnoticed.")
TABLE_NOT_SEARCHED = Rule("table-not-searched", "warning", "Searching Parquet needs the extra `all`.")
PASSWORD_IN_REPO = Rule("password-in-repo", "error", "All who can read the repo could use it.")
ENVIRONMENT_NAME = Rule("environment-name", "error", "An environment's folder names its team and stage.")
SOURCE_NAME = Rule("source-name", "error", "A source's name becomes part of several cloud names.")
NAME_COLLISION = Rule("name-collision", "error", "Two things would get one cloud name.")

YAML_SYNTAX = Rule("yaml-syntax", "error", "The file cannot be read as YAML.")
KEY_REPEATED = Rule("key-repeated", "error", "One of the two values would be dropped silently.")
KEY_UNKNOWN = Rule("key-unknown", "error", "A misspelt setting would have no effect.")
KEY_MISSING = Rule("key-missing", "error", "The setting has no safe default.")
VALUE_INVALID = Rule("value-invalid", "error", "The value is of the wrong kind or out of range.")
PREFIX_INVALID = Rule("prefix-invalid", "error", "The prefix would match no file, or Google would refuse it.")
PREFIX_OVERLAP = Rule("prefix-overlap", "warning", "Both sources will read and process the same files.")
PATTERN_PARTS = Rule("pattern-parts", "error", "A file would wait for ever, or for the wrong companion.")
COLUMN_NAME = Rule("column-name", "warning", "BigQuery or the office's standard does not allow the name.")
DESCRIPTION_MISSING = Rule("description-missing", "warning", "Datadoc would only repeat the name.")
SAMPLES_UNUSED = Rule("samples-unused", "warning", "A renamed source would no longer be tried on them.")
SAMPLES_MISSING = Rule("samples-missing", "error", "`require_samples` makes the plan ask for them.")

ENVIRONMENT_KEY = Rule("environment-key", "error", "Settings must belong to exactly one environment.")
BUCKET_NAME = Rule("bucket-name", "error", "Google refuses the name, and only when it is applied.")
REGION_UNKNOWN = Rule("region-unknown", "warning", "A misspelt region fails only when it is applied.")
PROJECT_LIMIT = Rule("project-limit", "error", "Google sets a hard limit for one project.")
PROJECT_QUOTA = Rule("project-quota", "warning", "The environment nears what Google allows a project.")
PLATFORM_FEATURE = Rule("platform-feature", "error", "The platform must turn the feature kildomaten on.")
PARQUEDIT_GROUPS = Rule("parquedit-groups", "error", "Only the team's groups can log in to the catalogue.")
PACKAGE_CONFLICT = Rule("package-conflict", "error", "The image can hold one version of a package.")
PACKAGE_UNPINNED = Rule("package-unpinned", "error", "The image must be the one that was approved.")
CODE_OWNERS = Rule("code-owners", "warning", "Whoever owns these files can get at the data.")
WORKFLOW_ACTION = Rule("workflow-action", "warning", "The workflows must all run one commit of Inndata.")

SCRIPT_SYNTAX = Rule("script-syntax", "error", "The image's Python cannot load the file.")
PYFLAKES_ERROR = Rule("pyflakes-error", "error", "Pyflakes found code that fails when it runs.")
PYFLAKES_WARNING = Rule("pyflakes-warning", "warning", "Pyflakes found code that is unused or suspect.")
IMPORT_MISSING = Rule("import-missing", "error", "The runtime image lacks the module.")
MODULE_SHADOWED = Rule("module-shadowed", "error", "A helper module has the name of an installed one.")
MAIN_SHAPE = Rule("main-shape", "error", "The processor calls main with one positional argument.")
MAIN_CALLED = Rule("main-called", "error", "A call at top level would run again before every file.")
SOURCE_FILE_USE = Rule("source-file-use", "error", "The script gets a `gs://` URL, and no local file.")
SCRIPT_EXITS = Rule("script-exits", "error", "An exit hides whether the file was processed.")
SCRIPT_DEBUGGER = Rule("script-debugger", "error", "Nobody is there to answer a debugger in the cloud.")
LIBRARY_OPTION = Rule("library-option", "error", "The call to Inndata would fail for every file.")
PATH_UNREADABLE = Rule("path-unreadable", "error", "A source can read only its own prefixes.")
HOST_UNLISTED = Rule("host-unlisted", "error", "A script can connect only to its `hosts`.")
RESULT_UNCHECKED = Rule("result-unchecked", "warning", "A failed program or task would go unnoticed.")
PATH_REPLACE = Rule("path-replace", "warning", "Replacing a word changes folder and file names too.")
OUTPUT_CONSTANT = Rule("output-constant", "warning", "Every file would have the same output.")
PATH_MOUNTED = Rule("path-mounted", "warning", "A processor has no buckets under `/buckets`.")
BUCKET_OTHER_STAGE = Rule("bucket-other-stage", "warning", "A source has no access to another environment.")

TOO_MANY_FINDINGS = Rule("too-many-findings", "warning", "Only a file's first findings are shown.")

RULES = (
    FOLDER_STRUCTURE,
    FILE_MISSING,
    FILE_SPECIAL,
    FILE_TOO_LARGE,
    FILE_IGNORED,
    REQUIREMENTS_UNUSED,
    IDENTITY_NUMBER,
    FILE_NOT_SEARCHED,
    TABLE_NOT_SEARCHED,
    PASSWORD_IN_REPO,
    ENVIRONMENT_NAME,
    SOURCE_NAME,
    NAME_COLLISION,
    YAML_SYNTAX,
    KEY_REPEATED,
    KEY_UNKNOWN,
    KEY_MISSING,
    VALUE_INVALID,
    PREFIX_INVALID,
    PREFIX_OVERLAP,
    PATTERN_PARTS,
    COLUMN_NAME,
    DESCRIPTION_MISSING,
    SAMPLES_UNUSED,
    SAMPLES_MISSING,
    ENVIRONMENT_KEY,
    BUCKET_NAME,
    REGION_UNKNOWN,
    PROJECT_LIMIT,
    PROJECT_QUOTA,
    PLATFORM_FEATURE,
    PARQUEDIT_GROUPS,
    PACKAGE_CONFLICT,
    PACKAGE_UNPINNED,
    CODE_OWNERS,
    WORKFLOW_ACTION,
    SCRIPT_SYNTAX,
    PYFLAKES_ERROR,
    PYFLAKES_WARNING,
    IMPORT_MISSING,
    MODULE_SHADOWED,
    MAIN_SHAPE,
    MAIN_CALLED,
    SOURCE_FILE_USE,
    SCRIPT_EXITS,
    SCRIPT_DEBUGGER,
    LIBRARY_OPTION,
    PATH_UNREADABLE,
    HOST_UNLISTED,
    RESULT_UNCHECKED,
    PATH_REPLACE,
    OUTPUT_CONSTANT,
    PATH_MOUNTED,
    BUCKET_OTHER_STAGE,
    TOO_MANY_FINDINGS,
)
