import pytest

from nbstore import Classifier, Message
from tests.helpers import HAM, SPAM, mail, mails, rows


def verdicts(classifier, messages):
    return [result.verdict for result in classifier.classify_many(messages)]


def test_it_tells_spam_from_ham_and_its_clues_add_up(trained):
    spam, ham = trained.classify(SPAM), trained.classify(HAM)
    assert (spam.verdict, ham.verdict) == ("spam", "ham")
    assert sum(clue.contribution for clue in spam.clues) == pytest.approx(spam.score)
    assert spam.clues[0].spam > spam.clues[0].ham == 0


def test_one_class_alone_gives_unsure_and_says_what_is_missing(path):
    with Classifier(path) as classifier:
        classifier.train(mails(5, is_spam=True))
        assert verdicts(classifier, [SPAM, HAM]) == ["unsure", "unsure"]
        assert "5 more ham" in classifier.advice()


@pytest.mark.parametrize("first", [True, False])
def test_one_class_after_the_other_needs_no_further_command(path, first):
    with Classifier(path) as classifier:
        classifier.label(mails(60, is_spam=first), first)
        classifier.label(mails(60, 60, not first), not first)
        assert verdicts(classifier, mails(40, 1000)) == ["ham", "spam"] * 20


def test_long_feedback_of_spam_alone_loses_no_ham(trained):
    for message in mails(150, 200, is_spam=True):
        trained.train(message)
    assert verdicts(trained, mails(40, 1000, is_spam=False)) == ["ham"] * 40


@pytest.mark.parametrize(("raw", "wrong"), [(HAM, "ham"), (SPAM, "spam")])
def test_a_correction_sticks_and_is_taken_back_with_its_message(trained, path, raw, wrong):
    mistake, near_copy = raw + b"zebra quartz\n", raw + b"zebra quartz again\n"
    before = rows(path, "tokens")
    assert verdicts(trained, [mistake, near_copy]) == [wrong, wrong]
    trained.train(Message(mistake, wrong == "ham"))
    assert wrong not in verdicts(trained, [mistake, near_copy])
    trained.train(Message(mistake, wrong == "spam"))
    assert verdicts(trained, [mistake, near_copy]) == [wrong, wrong]
    trained.forget(mistake)
    assert rows(path, "tokens") == before


def test_nothing_to_read_is_never_spam(path):
    with Classifier(path) as classifier:
        classifier.train([*mails(200, is_spam=True), *mails(5, 200, False), Message(b"\0", True)])
        assert verdicts(classifier, ["", b"", bytes(range(256))]) == ["unsure"] * 3


def test_mail_with_only_headers_or_an_attachment_is_learned(trained):
    attachment = mail("", 'Content-Type: application/zip; name="invoice.zip"\n', "UEsDBA==")
    assert trained.train([Message(b"Subject: zebra", True), Message(attachment, True)]).learned == 2
    assert [counts.spam for counts in trained.tokens(["subject:zebra", "file:invoice"])] == [1, 1]
