import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from nbmilter.cli.doctor.postfix import check_postfix
from tests.servers.postfix import AFTER_QUEUE, BEFORE_QUEUE, MILTER, PLACEMENTS, XCLIENT


def troubles(site):
    done = site.run("doctor", "--json", check=False)
    found = [it for it in map(json.loads, done.stdout.splitlines()) if it["level"] != "ok"]
    assert all(it["fix"] for it in found)
    assert done.returncode == any(it["level"] == "fail" for it in found), done.stderr
    return "\n".join(f"{it['level']} {it['topic']}: {it['text']}" for it in found)


def certificate(folder, days):
    now = datetime.now(UTC)
    dates = {"not_before": now - timedelta(400), "not_after": now + timedelta(days)}
    issued = trustme.CA().issue_cert("mx.example.test", **dates)
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    return str(folder / "tls.pem")


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_the_guides_lines_pass(start_with_postfix, placement, monkeypatch, tmp_path):
    tls = {} if placement == MILTER else {"smtp": {"tls_certificate": certificate(tmp_path, 60)}}
    postfix, site = start_with_postfix(placement, trained=True, **tls)
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config_dir))

    assert troubles(site) == ""


@pytest.mark.parametrize(
    ("placement", "edit", "trouble"),
    [
        (MILTER, ["return_milters=$inbound_milters"], "runs nbmilter again, so mail would loop"),
        (MILTER, ["non_smtpd_milters=$inbound_milters"], "sends local mail through nbmilter"),
        (MILTER, ["milter_protocol=2"], "speaks milter protocol 2"),
        (MILTER, ["enable_original_recipient=no"], "can remove another recipient's copy"),
        (BEFORE_QUEUE, ["smtpd_proxy_options=speed_adjust"], "one refused recipient"),
        (AFTER_QUEUE, ["message_size_limit=0"], "which nbmilter may refuse"),
        (AFTER_QUEUE, ["smtpd_sasl_auth_enable=yes"], "users can log in"),
        (MILTER, ["delay_warning_time=0"], "nobody is shown it"),
        (AFTER_QUEUE, ["delay_warning_time=0"], "rejected spam would bounce"),
    ],
)
def test_postfix_mistakes_are_named(start_with_postfix, monkeypatch, placement, edit, trouble):
    postfix, site = start_with_postfix(placement, policy={"reject_at": 20})
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config_dir))
    postfix.run("postconf", "-e", *edit)

    assert trouble in troubles(site)


def test_releasing_through_the_filtered_port_is_a_loop(start_with_postfix, monkeypatch):
    postfix, site = start_with_postfix(MILTER)
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.config_dir))
    stock_line = "smtp inet n - y - - smtpd -o smtpd_milters=$inbound_milters"
    postfix.run("postconf", "-M", f"smtp/inet={stock_line}")
    site.configure(quarantine={"release_via": "127.0.0.1:25"})

    assert "smtp/inet runs nbmilter again" in str(list(check_postfix(site.settings)))


def test_a_next_hop_that_would_not_learn_the_client_is_a_failure(start_with_postfix):
    postfix, site = start_with_postfix(XCLIENT)
    site.configure(smtp={"next_hop": f"127.0.0.1:{postfix.ports[10026]}"})

    assert "does not offer XCLIENT" in troubles(site)


def test_each_fault_of_a_neglected_installation_is_named(make_site, start_proxy, tmp_path):
    another_filter = start_proxy()
    site = make_site(
        smtp={"tls_certificate": certificate(tmp_path, -1)},
        quarantine={"release_via": f"127.0.0.1:{another_filter.port()}"},
        policy={"quarantine_at": 10, "allow": ["friend.example"]},
    )
    site.state_dir.mkdir(0o755)
    site.state_dir.chmod(0o755)

    with socket.create_server(("127.0.0.1", site.port())):
        found = troubles(site)

    for trouble in (
        "is open to others",
        "fail smtp.listen: cannot listen",
        "cannot connect: Connection refused",
        "is nbmilter itself, so mail would loop",
        "certificate has expired",
        "warn model: untrained; it needs",
        "nobody is shown it",
    ):
        assert trouble in found
    site.configure(wrokers=2)
    assert "fail settings: " in troubles(site)
