import os

from nbstore.message import Message, Skipped
from nbstore.sources import read
from tests.helpers import contents, mail, outcomes, write


def test_a_walk_is_sorted_and_passes_over_what_is_no_message(tmp_path):
    files = {
        "b": mail("b"),
        "a.txt": b"plain words",
        "sub/c": mail("c"),
        "cmds": b"mv 1 00001.bfc8\n",
        ".DS_Store": b"\0\0\0\1Bud1" + bytes(64),
        "dovecot-uidlist": b"3 V1 N2\n1 :1.host\n",
        "empty.eml": b"",
        "binary.txt": bytes(range(256)),
        "rows.csv": b"ham,hi\n",
        ".git/x": mail(),
    }
    assert contents(write(tmp_path, files)) == ["plain words", mail("b"), mail("c")]


def test_a_walk_follows_links_but_not_loops_or_pipes(tmp_path):
    write(tmp_path, {"top/ham/1": mail(), "elsewhere/2": mail()})
    top = tmp_path / "top"
    (top / "spam").symlink_to(tmp_path / "elsewhere")
    (top / "ham/up").symlink_to(tmp_path)
    (top / "ham/self").symlink_to("self")
    os.mkfifo(top / "ham/pipe")
    assert outcomes(top) == {
        "ham/1": False,
        "ham/pipe": "not a regular file",
        "ham/self": "not a regular file",
        "ham/up": "link that loops",
        "spam/2": True,
    }


def test_a_file_that_disappears_is_passed_over(tmp_path):
    items = read(write(tmp_path, dict.fromkeys("abc", mail())))
    next(items)
    (tmp_path / "b").unlink()
    assert list(items) == [
        Skipped(f"{tmp_path}/b", "file is gone"),
        Message(mail(), source=f"{tmp_path}/c"),
    ]


def test_an_index_gives_labels_and_order_and_stands_for_its_folder(tmp_path):
    index = b"\xef\xbb\xbfspam ham/b c\r\nHAM ham/a\n\nham gone\nmaybe ham/a\nspam empty\n"
    write(tmp_path, {"index": index, "ham/a": mail("a"), "ham/b c": mail("b"), "empty": b""})
    assert contents(tmp_path / "index") == contents(tmp_path) == [mail("b"), mail("a"), b""]
    assert outcomes(tmp_path) == {
        "ham/b c": True,
        "ham/a": False,
        "gone": "file is gone",
        "index:5": "not an index line",
        "empty": True,
    }
