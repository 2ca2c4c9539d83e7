from hypothesis import given
from hypothesis import strategies as st

from nbstore.models.vocabulary import LargeVocabulary


@given(st.lists(st.lists(st.text("abc", min_size=1, max_size=2), max_size=6), max_size=10))
def test_segments_merge_into_one_position_for_each_token(messages):
    vocabulary = LargeVocabulary()
    vocabulary.SEGMENT = 3
    located = [vocabulary.locate(tokens) for tokens in messages]
    vocabulary.finish()
    spelled = [token for block, _ in vocabulary.blocks() for token in block]
    assert [[spelled[at] for at in positions] for positions in located] == messages
    assert len(set(spelled)) == len(spelled) == vocabulary.size
