"""Real Postfix takes a release, and its last reply never comes back."""

import socket
import threading
from contextlib import contextmanager, suppress

from tests import samples
from tests.servers.postfix import Postfix
from tests.web.conftest import start_page  # noqa: F401
from tests.web.support import ALICE, hold
from tests.web.test_recipient import link_for


@contextmanager
def losing_the_last_reply(port):
    """Relay one conversation, and hang up where Postfix says that it has queued the message."""

    def forward(source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and b"queued as" not in data:
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def relay():
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", port)) as server,
        ):
            threading.Thread(target=forward, args=(client, server), daemon=True).start()
            forward(server, client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_the_page_says_that_it_may_have_arrived_and_a_retry_asks_first(start_page):  # noqa: F811
    postfix = Postfix().start()
    try:
        with losing_the_last_reply(postfix.ports[10026]) as route:
            page = start_page(quarantine={"release_via": route})
            id, alice = hold(page.database, samples.message(subject="Ticket")), page.visitor()
            answer = alice.submit(alice.get(link_for(page, ALICE)), "td form", action="release")
            retry = alice.submit(answer, "td form", action="release")
        arrived = postfix.take_mail()
    finally:
        postfix.stop()

    assert "it may have arrived" in answer.texts(".notice")[0]
    assert retry.texts("main button") == ["Release again"]
    assert [samples.header(it, "X-Spam-Id") for it in arrived] == [id]
    assert page.audited() == [(ALICE, "release-unconfirmed", id)]
