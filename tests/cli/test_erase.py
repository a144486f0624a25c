"""`erase`: its preview, its question and its report."""

import os
import subprocess

from tests.samples import gtube, ham
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import wait_for

ZELDA = "zelda@private.example"


def test_a_dry_run_counts_what_erase_then_removes(start_proxy):
    site = start_proxy(policy={"quarantine_at": 5})
    site.send(gtube(), [ZELDA])
    site.run("learn", "--ham", "-", "--user", ZELDA, input=ham(0))
    site.run("senders", "block", ZELDA)
    wait_for(lambda: site.json("history"))
    expected = {"lessons": 1, "held": 1, "history": 1, "sender_rules": 1, "correspondence": 0}

    assert site.json("erase", "--address", ZELDA, "--dry-run", input=b"") == [expected]
    assert site.json("erase", "--address", ZELDA, input=b"") == [expected]
    assert site.run("erase", "--address", ZELDA, input=b"").stdout.startswith(b"Nobody matched")


def test_on_a_terminal_it_asks_first(make_site):
    site = make_site()
    site.run("senders", "block", ZELDA)

    def on_a_terminal(typed, *options):
        keyboard, terminal = os.openpty()
        os.write(keyboard, typed)
        command = [*site.command, "erase", "--address", ZELDA, *options]
        done = subprocess.run(command, stdin=terminal, capture_output=True, cwd=CHECKOUT)
        os.close(keyboard)
        os.close(terminal)
        return done

    declined = on_a_terminal(b"\n")
    assert (declined.returncode, b"1 list rule" in declined.stderr) == (1, True)
    assert b"1 list rule" in on_a_terminal(b"y\n").stdout
    assert on_a_terminal(b"n\n", "--yes").returncode == 0
