"""The `leaflens` command. Each subcommand imports what it needs, so that none waits for another."""

import io
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from leaflens.errors import DataError, LeafLensError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
data = typer.Typer(help="The reference photos.", no_args_is_help=True)
app.add_typer(data, name="data")

Host = Annotated[str, typer.Option(help="A loopback address to listen on.")]
Port = Annotated[
    int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 8501.")
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    host: Host = "127.0.0.1",
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Diagnose leaves and see where the models looked. With no command, open the dashboard."""
    if context.invoked_subcommand is None:
        serve(host, port, no_browser)
    context.default_map = {"serve": context.params}


@app.command()
def serve(host: Host = "127.0.0.1", port: Port = None, no_browser: NoBrowser = False) -> None:
    """Open the dashboard."""
    from leaflens_app import server

    server.run(host, port, open_browser=not no_browser)


@app.command()
def diagnose(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Photos, or folders.")],
    model: Annotated[str, typer.Option(help="A name from `leaflens models`.")] = "default",
    as_json: Json = False,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Also write a table.")] = None,
    maps: Annotated[
        Path | None, typer.Option(file_okay=False, help="Write both maps to this folder.")
    ] = None,
) -> None:
    """Name the disease in each photo. Exits with 1 if any file could not be read."""
    from leaflens import batch
    from leaflens.progress import tracked
    from leaflens_app import terminal

    found = batch.find(paths)
    if csv:
        batch.check_table_name(csv)
    if found.skipped:
        terminal.err.print(
            f"Skipped {len(found.skipped)} file(s) not named as photos, such as {found.skipped[0]}."
        )
    from leaflens import load_model

    chosen, failed = load_model(model), False
    with ExitStack() as stack:
        if maps:
            maps.mkdir(parents=True, exist_ok=True)
        add_row = stack.enter_context(batch.csv_table(csv)) if csv else None
        # On a terminal the results are the progress, and a bar would run into them.
        bars = terminal.progress_bars(wanted=not sys.stdout.isatty())
        photos = tracked(found.photos, "Diagnosing", stack.enter_context(bars))
        for result in batch.diagnose_each(photos, chosen, beside=bool(maps)):
            failed |= result.status == "error"
            files = batch.save_maps(result, maps) if maps else {}
            if add_row:
                add_row(result)
            if as_json:
                print(json.dumps(result.to_dict() | ({"maps": files} if maps else {})), flush=True)
            else:
                terminal.out.print(terminal.describe(result, files))
    raise typer.Exit(int(failed))


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(help="default, cnn, paper, or a TOML file.")],
    collection: Annotated[str, typer.Option("--data", help="The collection: reference.")],
    name: Annotated[str, typer.Option(help="A name that no model has yet.")],
    domain: Annotated[
        list[str] | None, typer.Option(help="Use only this domain. May be repeated.")
    ] = None,
    hold_out_crop: Annotated[str | None, typer.Option(help="Use nothing of this crop.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
) -> None:
    """Train and calibrate a model. After a kill, the same command resumes."""
    from leaflens.data import reference
    from leaflens.training import recipe as recipes
    from leaflens_app import terminal

    if collection != reference.NAME:
        raise DataError(f"There is no collection named {collection}. Use {reference.NAME}.")
    settings = recipes.load(recipe)
    photos = reference.load().restricted(domain or (), hold_out_crop)
    from leaflens.training.train import train

    terminal.show_library_notes()
    with terminal.progress_bars() as progress:
        model = train(settings, photos, name, seed, progress)
    scores = ", ".join(map(str, model.card.validation))
    terminal.out.print(f"Saved {name}, a {model.card.title}. Top-1 on val: {scores}.")


@app.command()
def models(as_json: Json = False) -> None:
    """List the shipped models and the workspace's."""
    from leaflens.models import store
    from leaflens_app import terminal

    cards, faults = store.cards()
    for name, card in cards.items():
        if as_json:
            print(json.dumps({"name": name, "folder": str(store.find(name))} | card.model_dump()))
        else:
            scores = ", ".join(map(str, card.validation))
            terminal.out.print(f"{name}: {card.title}, {len(card.labels)} labels; val {scores}")
    for fault in faults:
        terminal.err.print(str(fault))


@data.command()
def fetch() -> None:
    """Download the reference photos that are not here yet (170 MB in all)."""
    from leaflens.data import reference
    from leaflens_app import terminal

    items = reference.load().items
    with terminal.progress_bars() as progress:
        failures = reference.fetch(items, progress)
    for failure in failures:
        terminal.err.print(str(failure))
    here = sum(item.file.exists() for item in items)
    terminal.out.print(f"{here:,} of {len(items):,} reference photos are on this computer.")
    raise typer.Exit(int(here < len(items)))


def main() -> None:
    """Run a command. This is the one place where an error becomes a message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file name may not fit the console's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="leaflens")
    except (LeafLensError, OSError) as error:
        print(f"leaflens: {error}", file=sys.stderr)
        sys.exit(2)
