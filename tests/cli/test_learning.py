import os
from email import message_from_bytes
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart

import pytest

from tests.helpers import HAM, SPAM, Command, mails, rows, write

TALLY = ("learned", "relabelled", "unchanged", "skipped")


def tally(result):
    return tuple(result[key] for key in TALLY)


def test_the_first_label_creates_a_private_model_and_says_where(
    private_home, tmp_path, monkeypatch
):
    output, complaint = Command().run("label", "spam", "--text", "Note: call me")
    (model,) = private_home.rglob("model.db")
    assert str(model) in complaint
    assert model.stat().st_mode & 0o777 == 0o600
    assert all(
        word in output.decode() for word in ("before", "after", "5 more ham and 4 more spam")
    )
    monkeypatch.setenv("NBSTORE_DB", str(tmp_path / "named.db"))
    assert Command().json("init")["location"] == str(tmp_path / "named.db")


def test_init_chooses_the_model_and_never_replaces_one(nbstore):
    assert nbstore.json("init", "--model", "textbook", "--k", 1)["created"]
    assert "already exists" in nbstore.fails("init", "--model", "adaptive")
    assert nbstore.json("stats")["model"] == "textbook"


def test_init_shared_says_that_members_can_read_excerpts(nbstore, path):
    assert "excerpts" in nbstore("init", "--shared")
    assert path.stat().st_mode & 0o777 == 0o660


def test_a_maildir_is_followed_from_one_import_to_the_next(nbstore, path, tmp_path):
    raws = [message.content for message in mails(4)]
    names = ["cur/1:2,S", ".Junk/cur/2:2,", ".Junk/cur/3:2,", "new/4"]
    maildir = write(tmp_path / "Maildir", dict(zip(names, raws, strict=True)))
    assert "nobody has seen" in nbstore("import", maildir, "--dry-run")
    assert not path.exists()
    assert tally(nbstore.json("import", maildir)) == (3, 0, 0, 1)
    os.renames(maildir / names[0], maildir / ".Junk/cur/1:2,S")
    os.renames(maildir / names[1], maildir / ".Trash/cur/2:2,S")
    (maildir / "cur").mkdir()
    assert tally(nbstore.json("import", maildir)) == (0, 1, 1, 2)
    assert nbstore.json("stats")["spam_messages"] == 3
    assert nbstore.run("import", maildir, "--quiet") == (b"", "")


def test_history_gives_ids_for_label_and_forget_and_numbers_for_undo(trained, nbstore):
    assert tally(nbstore.json("label", "spam", stdin=SPAM)) == (1, 0, 0, 0)
    change = nbstore.json("history")["changes"][0]
    assert (change["number"], change["command"], change["source"]) == (2, "label", "-")
    short_id = nbstore("history", 2).splitlines()[1].split()[0]
    assert tally(nbstore.json("label", "ham", "--id", short_id)) == (0, 1, 0, 0)
    assert nbstore.json("undo")["restored"] == 1
    assert "undone by 4" in nbstore("history")
    assert "cannot be undone" in nbstore("forget", "--id", short_id)
    assert "Nothing changed" in nbstore("forget", stdin=SPAM)
    assert "Removed 120" in nbstore("undo", 1)


def test_attached_messages_are_learned_in_place_of_the_report(trained, nbstore):
    report = MIMEMultipart(_subparts=[MIMEMessage(message_from_bytes(SPAM))])
    report["Subject"] = "Fwd: look at this"
    assert nbstore.json("label", "spam", "--attached", stdin=report.as_bytes())["learned"] == 1
    assert trained.label(SPAM, True).unchanged == 1
    assert "no message is attached" in nbstore.fails("label", "spam", "--attached", stdin=HAM)


def test_calling_a_maildir_ham_leaves_its_junk_folder_alone(nbstore, tmp_path):
    maildir = write(tmp_path / "Maildir", {"cur/1": HAM})
    write(maildir, dict.fromkeys([".Junk/cur/2", "Junk/cur/3", "Trash/cur/4", "tmp/5"], SPAM))
    assert tally(nbstore.json("label", "ham", maildir)) == (1, 0, 0, 4)
    assert tally(nbstore.json("label", "ham", maildir / ".Junk")) == (1, 0, 0, 0)


def test_an_empty_source_fails_the_run_after_the_others_are_learned(nbstore, tmp_path):
    write(tmp_path, {"Junk": b"", ".Junk/cur/1": SPAM})
    complaint = nbstore.fails("import", "-q", tmp_path / "Junk", tmp_path / ".Junk/cur")
    assert "Junk: no labelled messages (empty: 1); what was read is learned" in complaint
    assert nbstore.json("stats")["spam_messages"] == 1


def test_forgetting_a_file_erases_its_name_too(trained, nbstore, path):
    file = write(path.parent, {"Biopsy result.eml": HAM}) / "Biopsy result.eml"
    for command in (["label", "spam"], ["label", "ham"], ["forget"]):
        nbstore(*command, file)
    assert b"Biopsy" not in path.read_bytes()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("absent", None, "No such file"),
        ("one.eml", HAM, "no label"),
        ("table.csv", b"text,label\na,ham\nb,eggs\n", "line 3"),
    ],
)
def test_a_bad_source_names_its_cause_and_creates_nothing(nbstore, path, name, data, cause):
    write(path.parent, {name: data} if data else {})
    assert cause in nbstore.fails("import", path.parent / name)
    assert not path.exists()


def test_the_2002_archives_are_learned_once(nbstore, corpora):
    archives = sorted(corpora.glob("spamassassin-2002/*.bz2"))
    learned, relabelled, unchanged, skipped = tally(nbstore.json("import", *archives))
    assert (learned + relabelled + unchanged, skipped) == (3301, 1)
    assert tally(nbstore.json("import", *archives)) == (0, 0, 3301, 1)


@pytest.mark.parametrize(
    ("name", "size"),
    [("sms/SMSSpamCollection", 5574), ("sms/spam.csv", 5572), ("Youtube01-Psy.csv", 350)],
)
def test_real_tables_import_whole_with_no_option(nbstore, path, corpora, name, size):
    result = nbstore.json("import", corpora / name)
    assert (result["learned"] + result["unchanged"], result["skipped"]) == (size, 0)
    assert len(rows(path, "messages")) == result["learned"]
