import pytest

from nbmilter.cli.doctor.model import check_model
from nbmilter.config.loading import settings_from
from nbmilter.learning.content import lesson_content_as_is
from nbmilter.learning.trainer import Trainer
from nbmilter.records import Label
from nbmilter.store.sql.opening import open_database
from tests.learning.lessons import vote
from tests.mail.enclosed.wrapping import wrap
from tests.samples import UNSEEN, ham, message, spam, write_folder


def test_every_command_reads_the_original_in_a_wrapper(make_site):
    site, plain = make_site(trained=True), spam(UNSEEN)

    for command in ("check", "tokens"):
        assert site.json(command, "-", input=wrap(plain)) == site.json(command, "-", input=plain)
    site.run("learn", "--spam", "-", input=wrap(plain))
    assert site.json("learn", "--spam", "-", input=plain)[0]["known"] == 1
    assert site.json("forget", "-", input=wrap(plain))[0]["forgotten"] == 1


def test_doctor_names_learned_wrappers_and_learning_again_replaces_them(make_site, tmp_path):
    site = make_site()
    settings = settings_from({"state_dir": str(site.state_dir)})
    trainer = Trainer(settings, open_database(settings))
    junk = [wrap(message(f"Offer {n}")) for n in range(60)]
    good = [message(f"Minutes {n}" if n % 2 else f"Offer {n}?") for n in range(60)]
    for label, mail in ((Label.SPAM, junk), (Label.HAM, good)):
        trainer.teach([(lesson_content_as_is(it), vote(label)) for it in mail])

    (warning,) = [it for it in check_model(settings) if it.level == "warn"]
    assert "is in 100% of the spam and 0% of the ham" in warning.text

    done = site.run("learn", "--spam", write_folder(tmp_path / "junk", junk))
    assert b"Forgot 60 wrappers" in done.stdout
    assert b"60 spam" in done.stdout
    assert [it.level for it in check_model(settings)] == ["ok"]


def test_evaluate_names_a_clue_that_separates_the_classes(make_site, tmp_path):
    junk = write_folder(tmp_path / "junk", (message(f"{n} quarantined") for n in range(60)))
    good = write_folder(tmp_path / "good", (message(f"{n}") for n in range(60)))

    done = make_site().run("evaluate", "--spam", junk, "--ham", good)

    assert b'"quarantined" is in 100% of the spam and 0% of the ham' in done.stdout


@pytest.mark.parametrize("before", [3, 500])
def test_a_bad_file_is_named_with_what_was_taught_before_it(make_site, tmp_path, before):
    site, files = make_site(), [*map(ham, range(before)), b"\x89PNG\r\n\x1a\n\0", ham(UNSEEN)]

    done = site.run("learn", "--ham", write_folder(tmp_path / "mail", files), check=False)

    assert done.returncode != 0
    assert f"{before:06}.eml: this is an image" in done.stderr.decode()
    assert f"before it: {before} learned" in done.stderr.decode()
    assert site.json("status")[0]["ham"] == before
