"""`status`."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.output import iso_time, json_option, local_time, write_json, write_line
from nbmilter.operations.status import ERROR_WINDOW_DAYS, read_status
from nbmilter.text import counted


@click.command()
@json_option
@click.pass_obj
def status(context: Context, as_json: bool) -> None:
    """Show what the model knows, what it lacks, and how often it has been wrong."""
    settings, now = context.settings, read_status(context.database, context.trainer)
    if as_json:
        write_json(
            {
                **asdict(now),
                "last_lesson": now.last_lesson and iso_time(now.last_lesson),
                "model": settings.classifier.model,
                "state_dir": str(settings.state_dir),
            }
        )
        return
    readiness = f"untrained, flags nothing; it needs {now.missing}" if now.missing else "ready"
    newest = f"; the newest at {local_time(now.last_lesson)}" if now.last_lesson else ""
    errors = now.labelled
    lines = {
        "Model": f"{settings.classifier.model}, {readiness}",
        "Lessons": f"{now.spam:,} spam, {now.ham:,} ham{newest}",
        "Ham flagged": _rate(errors.ham_flagged, errors.ham),
        "Spam missed": _rate(errors.spam_missed, errors.spam),
        "Quarantine": f"{counted(now.held, 'message')}, {now.held_bytes / 1e6:.1f} MB",
        "State": f"{settings.state_dir}{', with PostgreSQL' if settings.database else ''}",
    }
    for name, text in lines.items():
        write_line(f"{name + ':':13}{text}")


def _rate(wrong: int, labelled: int) -> str:
    if not labelled:
        return f"unknown; no judged mail was labelled so in {ERROR_WINDOW_DAYS} days"
    return f"{wrong / labelled:.2%}: {wrong:,} of {labelled:,} labelled in {ERROR_WINDOW_DAYS} days"
