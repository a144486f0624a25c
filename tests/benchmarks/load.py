"""Sending mail to a filter, and measuring what that costs it."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from selectors import EVENT_READ, DefaultSelector

from tests.servers.client import SmtpClient
from tests.servers.milter_client import MilterClient, packet

# The history is written twice a second, and its cost belongs to the messages.
_SETTLE_SECONDS = 0.7
_CONTINUE = packet(b"c")


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def cpu_of(server, work):
    """Return the CPU seconds that all of a server's processes spend while `work` runs."""
    processes = server.processes()
    before = cpu_seconds(processes)
    work()
    time.sleep(_SETTLE_SECONDS)
    return cpu_seconds(processes) - before


def wall_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_parallel(work, items, clients):
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(work, [items[start::clients] for start in range(clients)]))


def prepare_for_milter(port, messages):
    with MilterClient(port) as client:
        return [client.prepare(message) for message in messages]


def through_milter(port, prepared):
    """Postfix opens a connection for each SMTP session, and most sessions carry one message."""
    for writes in prepared:
        with MilterClient(port) as client:
            verdict = client.play(writes)[-1][0]
            assert verdict in b"ac", verdict


def flood(port, prepared, connections=32):
    """Keep the milter busy from one thread, which leaves it more of the cores than many would."""
    # One queue for all, because the workers seldom get equal shares of the connections.
    waiting = iter(prepared)

    def talk(client):
        unsent = b""
        for *questions, last in waiting:
            for question in questions:
                client.socket.sendall(unsent + question)
                unsent = answer = b""
                while not answer.endswith(_CONTINUE):
                    yield
                    more = client.socket.recv(4096)
                    assert more, "the milter closed the connection"
                    answer += more
            unsent = last
        selector.unregister(client.socket)
        yield

    with ExitStack() as stack, DefaultSelector() as selector:
        for _ in range(connections):
            client = stack.enter_context(MilterClient(port))
            talking = talk(client)
            selector.register(client.socket, EVENT_READ, talking)
            next(talking)
        while selector.get_map():
            ready = selector.select(timeout=60)
            assert ready, "the milter does not let the mail continue"
            for key, _ in ready:
                next(key.data)


def through_proxy(port, messages):
    """As smtpd_proxy_filter does it: a connection for each message, and no pipelining."""
    for message in messages:
        with SmtpClient(port) as client:
            client.command("XFORWARD NAME=mx.example.net ADDR=192.0.2.1 HELO=mx.example.net")
            reply = client.send(message)
            assert reply.code == 250, reply
            client.command("QUIT")


def latencies(port, prepared, a_second, clients=8):
    """Send at random times at a mean rate. Each delay counts from when the message was due."""
    arrivals, due, schedule = random.Random(1), time.perf_counter() + 0.2, []
    for writes in prepared:
        due += arrivals.expovariate(a_second)
        schedule.append((due, writes))

    def send(some):
        delays = []
        with MilterClient(port) as client:
            for due, writes in some:
                time.sleep(max(due - time.perf_counter(), 0))
                client.play(writes)
                delays.append(time.perf_counter() - due)
        return delays

    return sorted(delay for some in in_parallel(send, schedule, clients) for delay in some)
