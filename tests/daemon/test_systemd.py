import re
import socket
import subprocess

from tests.samples import message
from tests.servers.client import send
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import free_port, is_listening, wait_for
from tests.servers.programs import require

UNITS = CHECKOUT / "systemd"


def run(program, *arguments):
    done = subprocess.run([require(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_units_are_valid_and_sandboxed():
    assert "nbmilter" not in run("systemd-analyze", "verify", *UNITS.glob("*.s[eo]*"))
    report = run("systemd-analyze", "security", "--offline=true", UNITS / "nbmilter.service")

    assert float(re.search(r"exposure level for nbmilter.service: ([\d.]+)", report)[1]) <= 2.0


def test_the_user_and_its_private_directory_are_made(tmp_path):
    require("systemd-sysusers", as_root=True)
    (tmp_path / "etc").mkdir()
    run("systemd-sysusers", f"--root={tmp_path}", "--inline", "u root 0")
    run("systemd-sysusers", f"--root={tmp_path}", UNITS / "nbmilter.sysusers")
    run("systemd-tmpfiles", f"--root={tmp_path}", "--create", UNITS / "nbmilter.tmpfiles")

    state = (tmp_path / "var/lib/nbmilter").stat()
    assert f"nbmilter:x:{state.st_uid}:" in (tmp_path / "etc/passwd").read_text()
    assert state.st_mode & 0o777 == 0o700


def test_systemd_hears_of_readiness_life_reloads_and_the_end(make_site):
    def next_news(skipping="WATCHDOG=1"):
        while (news := systemd.recv(4096).decode()) == skipping:
            pass
        return news

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"nbmilter-test-{free_port()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(30)
        site = make_site()
        site.launch(NOTIFY_SOCKET=f"@{name}", WATCHDOG_USEC="2000000")

        assert next_news() == "READY=1"
        assert site.get("/readyz")[0] == 200
        assert next_news(skipping=None) == "WATCHDOG=1"
        site.reload()
        assert re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", next_news())
        assert next_news() == "READY=1"
        site.stop()
        assert next_news() == "STOPPING=1"


def test_the_connection_that_activates_the_socket_is_served(make_site, next_hop):
    port = free_port()
    site = make_site(smtp={"next_hop": next_hop.address})
    activate = [require("systemd-socket-activate"), "-E", "RUNTIME_DIRECTORY", "--fdname=smtp"]
    site.launch([*activate, "-l", f"127.0.0.1:{port}"])
    wait_for(lambda: "Listening on" in site.log)

    assert send(port, message()).code == 250
    site.reload()
    assert send(port, message()).code == 250
    assert not is_listening(site.port())
