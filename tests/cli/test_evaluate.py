import pytest

from nbmilter.bayes.calibration import POINTS_A_UNIT
from tests import samples

EACH = 150


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def index(tmp_path):
    lines = []
    for number in range(EACH):
        for label, write in (("spam", samples.spam), ("ham", samples.ham)):
            path = tmp_path / label / f"{number:03} a.eml"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(write(number))
            lines.append(f"{label} {label}/{path.name}\n")
    (tmp_path / "index").write_text("".join(lines), encoding="utf-8-sig")
    return tmp_path / "index"


def test_an_index_is_replayed_without_touching_the_real_state(site, index, tmp_path):
    scores, report = tmp_path / "scores", tmp_path / "report.html"

    (summary,) = site.json("evaluate", index, "--scores", scores, "--report", report)

    lines = [line.split() for line in scores.read_text().splitlines()]
    assert len(lines) == summary["scored"] == 2 * EACH
    assert lines[0] == ["spam", "0.0", "untrained", "forward"]
    assert [line[2] for line in lines[-2:]] == ["spam", "ham"]
    missed = [it for it in lines[summary["warm_up"] :] if it[0] == "spam" != it[2]]
    assert summary["spam_missed"]["count"] == len(missed)
    assert summary["ham_flagged"]["count"] == 0
    assert "What each threshold would cost" in report.read_text()
    assert site.json("status")[0]["spam"] == 0


def test_it_reports_what_learn_and_check_would_do(site, index, tmp_path):
    first = 2 * EACH - 2
    options = ("--first", first, "--then", "nothing", "--order", "ham-first")
    site.run("evaluate", index, *options, "--scores", tmp_path / "scores")
    last = [
        (tmp_path / it / f"{EACH - 1} a.eml").rename(tmp_path / f"{it}.eml")
        for it in ("spam", "ham")
    ]

    site.run("learn", "--spam", tmp_path / "spam", "--ham", tmp_path / "ham")

    spam, ham = site.json("check", *last)
    evaluated = [line.split() for line in (tmp_path / "scores").read_text().splitlines()]
    assert [line[2] for line in evaluated] == [spam["verdict"], ham["verdict"]]
    gap = float(evaluated[0][1]) - float(evaluated[1][1])
    assert spam["score"] - ham["score"] == pytest.approx(POINTS_A_UNIT * gap)


def test_folders_are_mixed_and_mistakes_named(site, index, tmp_path):
    (tmp_path / "ham/zz-misfiled.eml").write_bytes(samples.spam(samples.UNSEEN))

    run = site.run(
        "evaluate", "--spam", tmp_path / "spam", "--ham", tmp_path / "ham", "--first", 280
    )

    assert b"21 messages scored" in run.stdout
    assert b"zz-misfiled.eml" in run.stdout.partition(b"Ham that scored highest")[2]


def test_the_multinomial_model_is_right_on_the_text_messages(make_site, shared_data):
    site = make_site(classifier={"model": "multinomial"})
    table = shared_data / "sms-spam.csv"

    (summary,) = site.json("evaluate", "--csv", table, "--first", 4457, "--then", "nothing")

    assert summary["accuracy"]["of"] == 1115
    assert summary["accuracy"]["percent"] >= 98.5


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("junk a\n", b"line 1: expected"), ("\nham gone\n", b"line 2:"), ("", b"nothing to score")],
)
def test_a_bad_index_is_refused_by_line(site, tmp_path, content, complaint):
    (tmp_path / "index").write_text(content)

    run = site.run("evaluate", tmp_path / "index", check=False)

    assert run.returncode == 1
    assert complaint in run.stderr


def test_one_class_alone_is_refused(site, tmp_path):
    assert b"give one of" in site.run("evaluate", "--spam", tmp_path, check=False).stderr


def test_the_untrained_stretch_is_not_reported_as_missed_spam(site, index):
    (summary,) = site.json("evaluate", index)

    assert summary["warm_up"] == summary["ready_after"] > 2 * EACH // 5
    assert summary["untrained"] == 0
    assert summary["spam_missed"]["percent"] < 10


def test_too_little_mail_gives_no_rates(site, index):
    index.write_text("\n".join(index.read_text().splitlines()[:10]))

    output = site.run("evaluate", index).stdout

    assert b"never ready" in output
    assert b"Spam missed" not in output


def test_a_sites_life_follows_its_seed(site, index, tmp_path):
    def scores(seed):
        options = ("--first", 120, "--then", "people", "--day", 20, "--seed", seed)
        site.run("evaluate", index, *options, "--scores", tmp_path / "scores")
        return [line.split() for line in (tmp_path / "scores").read_text().splitlines()]

    first, again, other = scores(1), scores(1), scores(2)

    assert (len(first), len(first[0])) == (2 * EACH - 120, 4)
    assert first == again != other


@pytest.mark.parametrize(
    "options", ["--then people", "--day 5", "--then people --day 5 --wrong-labels 2"]
)
def test_a_life_refuses_options_that_do_not_fit(site, index, options):
    assert b"--then people" in site.run("evaluate", index, *options.split(), check=False).stderr
