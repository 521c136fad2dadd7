"""Reading CoNLL, SQuAD and plain text, and scoring tags, answers and translations."""

import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitwright import FitwrightError
from fitwright.data.source import ReadOptions
from fitwright.data.text.sources import as_table, open_examples
from fitwright.metrics import text as scores
from fitwright.model.tasks.answering import Answering
from fitwright.model.tasks.tagging import Tagging

WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
SENTENCES = st.lists(
    st.lists(st.tuples(WORDS, st.sampled_from(["O", "B-X", "I-X"])), min_size=1), min_size=1
)
UNIVERSAL = """# newdoc
# sent_id = 1
# text = Vamos al mar.
1\tVamos\tir\tVERB\t_\t_\t0\troot\t_\t_
2-3\tal\t_\t_\t_\t_\t_\t_\t_\t_
2\ta\ta\tADP\t_\t_\t4\tcase\t_\t_
3\tel\tel\tDET\t_\t_\t4\tdet\t_\t_
4\tmar\tmar\tNOUN\t_\t_\t1\tobl\t_\t_

# text = Sí,  10 000!
1\tSí\tsí\tINTJ\t_\t_\t0\troot\t_\tSpaceAfter=No
2\t,\t,\tPUNCT\t_\t_\t1\tpunct\t_\t_
2.1\tson\tser\tAUX\t_\t_\t_\t_\t_\t_
3\t10 000\t10 000\tNUM\t_\t_\t1\tnummod\t_\t_
4\t!\t!\tPUNCT\t_\t_\t1\tpunct\t_\t_
"""


def opened(folder, name, content, task):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_examples(folder / name, task, "text", ReadOptions())


def rows_of(*arguments):
    return pa.Table.from_batches(opened(*arguments).batches).to_pylist()


@given(
    SENTENCES,
    st.sampled_from(["\t", " ", "  POS "]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\t", "\n"]),
    st.booleans(),
)
def test_conll_is_read_however_it_is_spaced(tmp_path, sentences, gap, ending, blank, is_zipped):
    sentences = [[("w" + word, tag) for word, tag in each] for each in sentences]
    text = f"{blank}\n".join("".join(f"{w}{gap}{t}\n" for w, t in each) for each in sentences)
    content = ("-DOCSTART- -X- O\n\n" + text).replace("\n", ending).encode("utf-8-sig")
    rows = rows_of(
        tmp_path,
        "a.txt" + ".gz" * is_zipped,
        gzip.compress(content) if is_zipped else content,
        "tag",
    )
    assert [list(zip(row["words"], row["tags"], strict=True)) for row in rows] == sentences


def test_a_hash_sign_is_a_word_unless_it_opens_a_remark(tmp_path):
    rows = rows_of(tmp_path, "a.conll", "# id = 1\n#fun O\nday B-X\n\n# O\n1 B-X\n", "tag")
    assert [row["words"] for row in rows] == [["#fun", "day"], ["#", "1"]]


def test_conllu_keeps_the_original_text_where_its_words_make_it_up(tmp_path):
    one, other = rows_of(tmp_path, "a.conllu", UNIVERSAL, "tag")
    assert (one["text"], one["tags"]) == ("Vamos a el mar", ["VERB", "ADP", "DET", "NOUN"])
    assert (other["text"], other["words"]) == ("Sí,  10 000!", ["Sí", ",", "10 000", "!"])


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff"), min_size=1).filter(
        str.strip
    ),
    st.integers(1, 60),
)
def test_passages_add_up_to_the_file(tmp_path, text, times):
    content = (text * times).encode("utf-8-sig")
    passages = [row["text"] for row in rows_of(tmp_path, "a.txt", content, "generate")]
    assert "".join(passages).rstrip() == (text * times).rstrip()
    assert max(len(each.rstrip("\n")) for each in passages) <= 400


def test_a_misplaced_answer_is_found_nearby(tmp_path):
    asked = [
        {"question": "?", "answers": [{"text": "ab", "answer_start": 8}]},
        {"question": "?", "answers": [], "is_impossible": True},
        {"question": "?"},
    ]
    content = json.dumps({"data": [{"paragraphs": [{"context": "ab éé ab", "qas": asked}]}]})
    sheet = opened(tmp_path, "a.json", content, "answer").peek()
    assert Answering.of(sheet, None, ()).examples(sheet).truths == [[("ab", 6, None)], [], None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conll", "a O\nb\n", "line 2: 1 fields"),
        ("a.conll", "\n\n", "no rows"),
        ("a.json", '{"data": [{"paragraphs": [{"qas": []}, 3]}]}', "not laid out like SQuAD"),
        ("a.json", '{"data": [{"paragraphs": [\n', "line 2: not valid JSON"),
    ],
)
def test_bad_files_get_one_clear_message(name, content, message, tmp_path):
    with pytest.raises(FitwrightError, match=message):
        rows_of(tmp_path, name, content, "tag")


def test_a_string_is_a_text_unless_it_is_alone_and_named_like_data():
    assert as_table("new.csv", "t") == "new.csv"
    assert as_table("see example.com", "t") == {"t": ["see example.com"]}
    assert as_table(["new.csv"], "t") == {"t": ["new.csv"]}


def test_raw_text_is_divided_as_corpora_are(tmp_path):
    sheet = opened(
        tmp_path, "a.jsonl", json.dumps({"text": "I don't pay 3.50, it's 北京👍🏽"}), "tag"
    ).peek()
    (sentence,) = Tagging(("text", "words"), "tags", ()).inputs(sheet)
    assert sentence.words == ["I", "do", "n't", "pay", "3.50", ",", "it", "'s", "北", "京", "👍🏽"]


def test_entities_are_read_in_every_scheme():
    expected = [(0, 2, "A"), (2, 3, "A"), (4, 5, "B")]
    for tags in (
        "B-A I-A B-A O B-B",
        "I-A I-A B-A O I-B",
        "B-A E-A S-A O S-B",
        "B-A L-A U-A O U-B",
    ):
        assert scores.spans_of(tags.split()) == expected
    found = scores.entity_scores([["B-A", "I-A", "O", "B-B"]], [["B-A", "O", "O", "B-B"]])
    assert found == {"f1": 0.5, "precision": 0.5, "recall": 0.5}


def test_answers_are_scored_as_squad_does():
    found = scores.answer_scores(
        [["The red cat.", "cat"], [], ["北京市"]], ["a Red cat", "", "北京"]
    )
    assert found == pytest.approx({"f1": (2 + 0.8) / 3, "exact_match": 2 / 3})


@given(st.text("abc", max_size=7), st.text("abc", max_size=7))
def test_edits_are_the_fewest(one, other):
    def slowly(a, b):
        if not (a and b):
            return len(a + b)
        if a[0] == b[0]:
            return slowly(a[1:], b[1:])
        return 1 + min(slowly(a[1:], b), slowly(a, b[1:]), slowly(a[1:], b[1:]))

    assert scores.edits(list(one), list(other)) == slowly(one, other)
