"""The command table. To add a command, write a function in `app.cli.commands` and list it here.

Only the module of the invoked command is imported. `--help` lists the commands from this table, so
command modules can import slow libraries at the top.
"""

import gc
import importlib
from typing import Any, NamedTuple, override

import typer
from typer.core import TyperCommand, TyperGroup


class CommandSpec(NamedTuple):
    name: str
    """The words that invoke the command, including its group: "token create"."""
    target: str
    """`module:function`, relative to `app.cli.commands`."""
    help: str
    ignore_unknown_options: bool = False


COMMANDS = (
    CommandSpec("serve", "serve:start_server", "Run the HTTP server and process ingests."),
    CommandSpec("demo", "demo:start_demo", "Generate, ingest and serve a sample volume."),
    CommandSpec(
        "ingest",
        "ingest:ingest_sources",
        "Classify, transcribe and tag volumes. Prints the URLs of their new manifests.",
    ),
    CommandSpec("sync", "sync:sync_sources", "Check ingested sources, and process what changed."),
    CommandSpec("status", "status:show_status", "Show volumes, quality and recent ingests."),
    CommandSpec("steer", "steer:control_ingest", "Pause, resume, cancel or retry an ingest."),
    CommandSpec(
        "search",
        "search:search_volumes",
        "Search all volumes, including private ones.",
        ignore_unknown_options=True,  # A query term may start with a minus sign.
    ),
    CommandSpec(
        "export",
        "export:export_volumes",
        "Export the corrected text of volumes. Prints the output paths.",
    ),
    CommandSpec("classify", "classify:classify_images", "Print the page class of each image."),
    CommandSpec(
        "ocr", "ocr:recognize_images", "Write the recognized text of each image to a file."
    ),
    CommandSpec(
        "regions",
        "regions:print_regions",
        "Print the text blocks, illustrations and initials of each manuscript page.",
    ),
    CommandSpec(
        "entities",
        "entities:tag_entities",
        "Print the people, places and organisations in a text. The output is JSON lines.",
    ),
    CommandSpec(
        "sections",
        "sections:identify_sections",
        "Print the section, hour, psalm and text of each line of a book. The output is TSV.",
    ),
    CommandSpec(
        "evidence",
        "evidence:evaluate_evidence",
        "Decide a document type from the scores of its characteristics.",
    ),
    CommandSpec(
        "link",
        "link:link_entities",
        "Link entities to an authority. Only unambiguous matches are linked.",
    ),
    CommandSpec(
        "backup",
        "backup:create_backup",
        "Back up the database, local images and trained models. The server may keep running.",
    ),
    CommandSpec(
        "restore",
        "backup:restore_from_backup",
        "Restore a backup into an empty installation. The database may be SQLite or PostgreSQL.",
    ),
    CommandSpec("doctor", "doctor:check_installation", "Check the installation and suggest fixes."),
    CommandSpec("train classifier", "classifier:train_classifier", "Train a page classifier."),
    CommandSpec(
        "train reader",
        "reader:train_reader",
        "Train an HTR model. Repeat the command to resume interrupted training.",
    ),
    CommandSpec("train tagger", "tagger:train_tagger", "Train a named entity tagger."),
    CommandSpec(
        "evaluate classifier",
        "classifier:evaluate_classifier",
        "Print precision, recall and F1 by class, and a confusion matrix.",
    ),
    CommandSpec(
        "evaluate reader",
        "reader:evaluate_reader",
        "Print character and word error rates on whole pages, from image to text.",
    ),
    CommandSpec(
        "evaluate tagger",
        "tagger:evaluate_tagger",
        "Print strict and overlap precision, recall and F1 by entity type.",
    ),
    CommandSpec(
        "references add",
        "references:add_references",
        "Add reference texts, and find them in every volume.",
    ),
    CommandSpec("references list", "references:show_references", "List your reference sets."),
    CommandSpec(
        "references remove",
        "references:remove_references",
        "Remove a reference set, and its texts from every volume's contents.",
    ),
    CommandSpec(
        "token create",
        "token:create_named_token",
        "Create and print a token. It cannot be shown again.",
    ),
    CommandSpec("token list", "token:show_tokens", "List the names and roles of all tokens."),
    CommandSpec("token revoke", "token:revoke_named_token", "Revoke a token and end its sign-ins."),
)

_GROUP_HELP = {
    "train": "Train a model and save it in the data directory.",
    "evaluate": "Evaluate a model on labelled data.",
    "references": "Manage the texts that the sections step looks for.",
    "token": "Create, list and revoke tokens.",
}


def load_command(spec: CommandSpec) -> Any:
    """Import the module of `spec`, and build the Typer command from its function's signature."""
    module_name, _, function_name = spec.target.partition(":")
    gc.disable()  # Imports create almost no garbage, and collection takes a fifth of their time.
    try:
        module = importlib.import_module(f"app.cli.commands.{module_name}")
    finally:
        gc.enable()
    application = typer.Typer(add_completion=False, rich_markup_mode=None)
    application.command(
        spec.name.rpartition(" ")[2],
        help=spec.help,
        context_settings={"ignore_unknown_options": True} if spec.ignore_unknown_options else None,
    )(getattr(module, function_name))
    return typer.main.get_command(application)


class _CommandStub(TyperCommand):
    """Represents a command in help listings, and loads the real command when it is invoked."""

    def __init__(self, spec: CommandSpec) -> None:
        super().__init__(spec.name.rpartition(" ")[2], help=spec.help, rich_markup_mode=None)
        self._spec = spec

    @override
    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        return load_command(self._spec).make_context(*args, **kwargs)


class _RootGroup(TyperGroup):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        groups = {
            name: TyperGroup(name=name, help=help_text, no_args_is_help=True, rich_markup_mode=None)
            for name, help_text in _GROUP_HELP.items()
        }
        for spec in COMMANDS:
            group_name = spec.name.rpartition(" ")[0]
            (groups[group_name] if group_name else self).add_command(_CommandStub(spec))
        for group in groups.values():
            self.add_command(group)


cli = typer.Typer(
    cls=_RootGroup,
    callback=lambda: None,  # Typer only builds a group without registered commands if it has one.
    help="Page classes, text, names and search for IIIF manifests.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
