"""`serve`."""

import click

from nbmilter.cli.context import Context
from nbmilter.daemon.metric_files import share_metrics


@click.command()
@click.pass_obj
def serve(context: Context) -> None:
    """Run the daemon. SIGHUP reloads the settings; SIGTERM lets transactions finish."""
    with share_metrics():
        from nbmilter.daemon.supervisor import Supervisor

        Supervisor(context.load_settings).run()
