"""`status`."""

import click
from msgspec.structs import asdict

from nbmilter.cli.context import Context
from nbmilter.cli.output import iso_time, json_option, local_time, write_json, write_line
from nbmilter.operations.status import ERROR_WINDOW_DAYS, LineBasis, read_status
from nbmilter.store.ledger.state import RECENT_HAM
from nbmilter.text import counted, printable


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
    if now.damped and now.ready:
        readiness += ", but learning is damped"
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
    notes = [("Spam line", _basis(now.line))] if now.line else []
    notes += [("Damped", it.explanation) for it in now.damped]
    if any(now.refused.values()):
        counts = " and ".join(f"{count:,} {label}" for label, count in now.refused.items())
        notes.append(("Refused", f"{counts} lessons are kept out of the shared model"))
    notes += [
        ("Refused", f"{printable(it.user)}: {it.refused:,} of {it.checked:,} checked lessons")
        for it in now.often_refused
    ]
    for name, text in (*lines.items(), *notes):
        write_line(f"{name + ':':13}{text}")


def _basis(line: LineBasis) -> str:
    return (
        f"at evidence {line.evidence:.2f} (usually {line.usual_evidence:.2f}), from {line.ham:,} "
        f"ham lessons with a mean surprise of {line.mean_ham_weight:.4f}, "
        f"and {line.recent_ham_weight:.4f} in the latest {RECENT_HAM}"
    )


def _rate(wrong: int, labelled: int) -> str:
    if not labelled:
        return f"unknown; no judged mail was labelled so in {ERROR_WINDOW_DAYS} days"
    return f"{wrong / labelled:.2%}: {wrong:,} of {labelled:,} labelled in {ERROR_WINDOW_DAYS} days"
