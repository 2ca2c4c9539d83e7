import pytest

from tests.helpers import HAM, SPAM, mails, mbox, write, write_mailboxes


def test_classify_gives_a_line_a_message_in_order(trained, nbstore, tmp_path):
    files = {"empty": b"", "binary": bytes(range(256)), "deep.eml": b"To: b\n" * 30_000}
    paths = [write(tmp_path, files) / name for name in files]
    results = nbstore.lines("classify", "-", *paths, stdin=mbox(SPAM, HAM))
    assert [result["verdict"] for result in results] == ["spam", "ham", "unsure", "unsure"]
    assert results[0] | {"clues": ()} == trained.classify(SPAM, explain=False)._asdict() | {
        "source": "-:1"
    }
    assert "header lines" in nbstore.fails("classify", paths[-1])


def test_explain_lists_clues_with_their_counts(trained, nbstore):
    result = nbstore.json("classify", "--explain", "--text", "prize lunch")
    assert sum(clue["contribution"] for clue in result["clues"]) == pytest.approx(result["score"])
    (prize,) = trained.tokens("prize")
    lines = nbstore("classify", "--explain", "--text", "prize").splitlines()
    assert [str(prize.spam), "0", "prize"] in [line.split()[1:] for line in lines]


def test_tokens_lists_ten_of_each_kind_or_the_given_ones(trained, nbstore):
    top = nbstore.json("tokens")
    assert [len(top[kind]) for kind in ("spammiest", "hammiest")] == [10, 10]
    assert "prize" in [row["token"] for row in top["spammiest"]]
    given = [line.split()[:3] for line in nbstore("tokens", "PLEASE", "absent").splitlines()[1:]]
    assert given == [["please", "60", "60"], ["absent", "0", "0"]]


def test_stats_say_what_is_missing(nbstore, path):
    nbstore("label", "spam", stdin=mbox(*(message.content for message in mails(5))))
    assert all(text in nbstore("stats") for text in (str(path), "5 spam, 0 ham", "5 more ham"))
    assert "5 more ham" in nbstore.run("classify", stdin=SPAM)[1]


def test_evaluate_reports_writes_scores_and_draws(nbstore, path, tmp_path):
    source, scores, plot = (tmp_path / name for name in ("mail", "scores", "plot.png"))
    write_mailboxes(source, mails(60))
    report = nbstore("evaluate", source, "--protocol", "holdout", "--plot", plot)
    assert all(word in report for word in ("unsure", "Precision", "Recall", "1-AUC", "0.1%"))
    assert plot.read_bytes().startswith(b"\x89PNG")
    result = nbstore.json("evaluate", source, "--scores", scores)
    assert {"confusion", "precision", "recall", "f1", "auc"} < result.keys()
    lines = scores.read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["ham"] * 30 + ["spam"] * 30
    assert lines[0] == "ham 0.0 unsure"
    assert "--protocol kfold" in nbstore.run("evaluate", source)[1]
    assert "only one class" in nbstore.fails("evaluate", source / "ham.mbox")
    assert not path.exists()


def test_evaluate_uses_the_stored_messages_and_never_writes_over_the_model(trained, nbstore, path):
    assert nbstore.json("evaluate", "--model", "textbook")["messages"] == 120
    assert "is a model" in nbstore.fails("evaluate", "--scores", path, status=2)
