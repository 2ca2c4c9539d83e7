import math
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbstore import Classifier, Message
from tests.helpers import counts

EXAMPLE = [Message("spam rules", True), Message("ham rules", False), Message("hello ham", False)]
TEXTS = st.lists(st.sampled_from("abcdef"), max_size=4, unique=True).map(" ".join)


def test_the_three_message_example(location):
    with Classifier(location, model="textbook") as classifier:
        classifier.train(EXAMPLE)
        assert classifier.predict("hello spam") == pytest.approx(81 / 97, abs=1e-12)
        assert classifier.classify("hello spam").verdict == "spam"
    tokens = {"spam": (0, 1), "rules": (1, 1), "ham": (2, 0), "hello": (1, 0)}
    assert counts(location) == (tokens, (2, 1))


def score_by_plain_loop(labels, text, k):
    score = 0
    for token in {word for known in labels for word in known.split()}:
        for label, sign in ((True, 1), (False, -1)):
            members = [known.split() for known in labels if labels[known] == label]
            p = (sum(token in words for words in members) + k) / (len(members) + 2 * k)
            score += sign * math.log(p if token in text.split() else 1 - p)
    return score


@settings(max_examples=60)
@given(
    st.lists(st.tuples(TEXTS, st.sampled_from([True, False, None])), max_size=15),
    TEXTS,
    st.sampled_from([0.5, 1, 0.01]),
)
def test_it_equals_a_plain_loop_after_any_learning_and_forgetting(tmp_path, steps, text, k):
    shutil.rmtree(tmp_path)
    labels = {}
    with Classifier(tmp_path / "model.db", "textbook", k=k) as classifier:
        for known, label in steps:
            if label is None:
                classifier.forget(known)
                labels.pop(known, None)
            else:
                classifier.train(Message(known, label))
                labels[known] = label
        result = classifier.classify(text + " unknown")
    assert result.score == pytest.approx(score_by_plain_loop(labels, text, k), abs=1e-9)
    assert sum(clue.contribution for clue in result.clues) == pytest.approx(result.score, abs=1e-9)


@pytest.mark.parametrize("model", ["textbook", "adaptive"])
def test_empty_and_huge_texts_have_finite_scores(path, model):
    huge = " ".join(f"w{number}" for number in range(50_000))
    with Classifier(path, model) as classifier:
        classifier.train([*EXAMPLE, Message(huge, True)])
        results = [classifier.classify(text) for text in ("", huge)]
    assert all(math.isfinite(result.score) for result in results)
    assert results[0].verdict == "unsure"
    assert results[1].score > 0
