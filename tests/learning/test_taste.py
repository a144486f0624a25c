from nbmilter.records import Label, VoteRank
from tests.conftest import teach_samples
from tests.learning.lessons import teach
from tests.learning.test_guard import score, sqlite_only
from tests.memories.test_choices import DISCUSSION, NEWSLETTER, letter


def junk(trainer, headers):
    for number in range(3):
        teach(trainer, letter(number, headers=headers), Label.SPAM, "alice", VoteRank.CORRECTION)


@sqlite_only
def test_one_person_cannot_make_a_newsletter_spam_for_the_others(trainer):
    teach_samples(trainer)

    junk(trainer, NEWSLETTER)
    before_refit = score(trainer, letter(3, headers=NEWSLETTER))
    trainer.refit()

    assert max(before_refit, score(trainer, letter(3, headers=NEWSLETTER))) < 5


@sqlite_only
def test_spam_through_a_discussion_list_is_learned_in_full(trainer):
    teach_samples(trainer)

    junk(trainer, DISCUSSION)

    assert score(trainer, letter(3, headers=DISCUSSION)) >= 5
