"""The commands, as a postmaster types them."""

import os
import subprocess

import pytest

from tests.samples import LESSONS_A_CLASS, UNSEEN, gtube, ham, header, message, spam, write_folder
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import wait_for


def test_from_nothing_to_a_verdict(make_site, tmp_path):
    site = make_site()
    (status,) = site.json("status")
    assert (status["ready"], status["spam"], status["ham"]) == (False, 0, 0)
    assert status["missing"].encode() in site.run("status").stdout
    (untrained,) = site.json("check", "-", input=spam(UNSEEN))
    assert (untrained["verdict"], type(untrained["score"])) == ("untrained", float)

    folder = write_folder(tmp_path / "spam", map(spam, range(LESSONS_A_CLASS)))
    mbox = b"".join(b"From a Mon Jan 4 1:00:00 2027\n" + ham(n) for n in range(LESSONS_A_CLASS))
    (learned,) = site.json("learn", "--spam", folder, "--spam", folder, "--ham", "-", input=mbox)
    assert (learned["learned"], learned["known"]) == (2 * LESSONS_A_CLASS, LESSONS_A_CLASS)

    unseen = [write(UNSEEN + n) for n in range(250) for write in (spam, ham)]
    checked = site.json("check", write_folder(tmp_path / "unseen", unseen))
    assert [it["verdict"] for it in checked] == ["spam", "ham"] * 250
    assert checked[1].keys() == {"source", "verdict", "action", "score", "probability", "reason"}
    assert checked[1]["source"] == f"{tmp_path}/unseen/000001.eml"
    assert site.state_dir.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["learn"], "give --spam PATH"),
        (["learn", "--spam", "README.md", "--ham", "missing"], "missing: no such file"),
        (["learn", "--spam", "README.md", "--csv", "Makefile"], "no label and text columns"),
        (["check", "-"], "no messages in -"),
        (["undo"], "say which"),
        (["undo", "--source", "imaps"], "expected one of cli, imap"),
        (["lessons", "--source", "web"], "expected one of cli, imap"),
        (["undo", "--since", "01/02/2027"], "expected 2027-01-31"),
        (["quarantine", "release", "abc"], "no held message has the id 'abc'"),
        (["senders", "block", "*.example"], "without wildcards"),
        (["erase", "--address", "alice"], "expected name@domain"),
        (["erase", "--address", "Al <alice@example.test>"], "expected name@domain"),
        (["import", "README.md"], "not a file written by"),
        (["move-to-postgres"], "set `database"),
    ],
)
def test_bad_input_gets_a_clear_error_and_teaches_nothing(make_site, arguments, complaint):
    site = make_site()
    done = site.run(*arguments, input=b"", check=False)

    assert done.returncode != 0
    assert complaint in done.stderr.decode()
    assert b"Traceback" not in done.stderr
    assert site.json("lessons") == []


def test_a_spam_folder_inside_the_ham_directory_is_not_ham(make_site, tmp_path):
    mail = write_folder(tmp_path / "mail", map(ham, range(3)))
    junk = write_folder(mail / "Junk", map(spam, range(2)))
    site = make_site()

    (learned,) = site.json("learn", "--spam", junk, "--ham", mail)

    assert (learned["spam"], learned["ham"], learned["relabelled"]) == (2, 3, 0)
    assert site.json("evaluate", "--spam", junk, "--ham", mail)[0]["scored"] == 5


def test_lessons_can_be_listed_undone_forgotten_and_moved(make_site):
    site, poison = make_site(trained=True), message("Poison", subject="\x1b[2Jpoison")
    (before,) = site.json("check", "-", input=poison)
    site.run("learn", "--spam", "-", "--user", "mallory", input=poison)

    (lesson,) = site.json("lessons", "--user", "mallory", "--label", "spam", "--since", "1h")
    assert site.json("lessons", "--limit", 1) == [lesson]
    assert b"\x1b" not in site.run("lessons", "--user", "mallory").stdout
    assert site.json("undo", "--user", "mallory", "--dry-run") == [lesson]
    assert site.json("check", "-", input=poison)[0]["score"] > before["score"]

    copy = make_site()
    copy.run("import", "-", input=site.run("export").stdout)
    assert copy.json("check", "-", input=poison) == site.json("check", "-", input=poison)

    assert site.json("undo", "--user", "mallory") == [{"undone": 1}]
    assert copy.json("forget", "-", input=poison) == [{"forgotten": 1, "unknown": 0}]
    assert (
        site.json("check", "-", input=poison) == copy.json("check", "-", input=poison) == [before]
    )


def test_refit_reports_the_model_and_is_audited(make_site):
    site, each = make_site(trained=True), LESSONS_A_CLASS

    assert site.json("refit") == [{"refitted": True, "spam": each, "ham": each, "ready": True}]
    assert [it["action"] for it in site.json("web", "audit")] == ["refit"]


def test_exit_code_tells_spam_from_ham_and_from_failure(make_site, tmp_path):
    site, mixed = make_site(trained=True), write_folder(tmp_path / "in", [spam(UNSEEN), ham(0)])

    def status(*arguments):
        return site.run("check", *arguments, input=ham(UNSEEN), check=False).returncode

    assert [status("--exit-code", it) for it in ("-", mixed, "missing")] == [0, 3, 1]
    assert status(mixed) == 0


def test_explain_lists_clues_both_ways(make_site):
    mixed = message("The quarterly budget spreadsheet. Claim your casino bonus, winners!")
    (checked,) = make_site(trained=True).json("check", "--explain", "-", input=mixed)

    assert {clue["share"] > 0 for clue in checked["clues"]} == {True, False}


def test_a_missed_spam_is_found_in_the_history_and_taught_from_it(start_proxy, next_hop):
    site = start_proxy(trained=True)
    site.send(ham(UNSEEN), ["bob@example.test"])
    site.send(ham(UNSEEN + 1))
    delivered = next_hop.deliveries[0].data

    (found,) = wait_for(lambda: site.json("history", "BOB@example.test"))
    assert (found["id"], found["verdict"]) == (header(delivered, "X-Spam-Id"), "ham")
    assert site.json("history", "--learn", "spam", found["id"]) == [
        {"id": found["id"], "outcome": "learned", "label": "spam"}
    ]
    assert site.json("learn", "--spam", "-", input=delivered)[0]["known"] == 1
    site.run("learn", "--ham", "-", input=next_hop.deliveries[1].data)

    (status,) = site.json("status")
    assert status["labelled"] == {"ham": 1, "ham_flagged": 0, "spam": 1, "spam_missed": 1}
    wait_for(lambda: site.metric("misjudged_messages", label="spam") == 1)


def test_a_list_entry_reaches_the_daemon_and_rescore_frees_what_now_passes(start_proxy, next_hop):
    site = start_proxy(trained=True, policy={"quarantine_at": 50})
    site.run("senders", "block", "office.example")
    wait_for(lambda: "accepted as" in site.send(ham(UNSEEN)).text)
    site.send(gtube())
    next_hop.reset()

    assert [it["sender"] for it in site.json("senders", "list")] == ["office.example"]
    site.run("senders", "remove", "office.example")
    rescored = site.json("quarantine", "rescore", "--release")

    assert [bool(it["passes_for"]) for it in rescored] == [False, True]
    assert [it.data.endswith(ham(UNSEEN)) for it in next_hop.deliveries] == [True]
    (held,) = site.held()
    assert b"Subject: Certain spam" in site.run("quarantine", "show", held["id"]).stdout
    site.run("quarantine", "delete", "--spam", held["id"])
    assert site.held() == []
    deeds = [it["action"] for it in reversed(site.json("web", "audit"))]
    assert deeds == ["block", "unlist", "release", "view", "confirm-spam"]
    assert [it["source"] for it in site.json("lessons", "--limit", 2)] == ["quarantine", "cli"]


def test_root_leaves_the_state_to_the_user_who_owns_it(make_site):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    site = make_site()
    site.state_dir.mkdir()
    os.chown(site.state_dir, 65534, 65534)

    site.run("learn", "--spam", "-", input=spam(0))
    site.run("senders", "block", "spam.example")

    assert {(it.stat().st_uid, it.stat().st_mode & 0o777) for it in site.state_dir.iterdir()} == {
        (65534, 0o600)
    }


def test_a_closed_pipe_is_no_error(make_site):
    pipeline = [
        "sh",
        "-c",
        '"$@" lessons --json | head -n 1',
        "-",
        *make_site(trained=True).command,
    ]
    done = subprocess.run(pipeline, capture_output=True, cwd=CHECKOUT)

    assert (done.stdout.count(b"\n"), done.stderr) == (1, b"")
