import re
from string import Formatter

from kijun.render import blocks as b
from kijun.web.phrases import Phrases
from kijun.web.words import TERMS, Words, catalogue
from support import REPOSITORY

SAID = re.compile(r"""(?:\b_|\bsay)\(\s*(?:"([^"]+)"|'([^']+)')""")


def english():
    package = REPOSITORY / "src/kijun"
    sources = [*package.glob("web/**/*.py"), *package.glob("web/templates/*")]
    texts = (path.read_text(encoding="utf-8") for path in [*sources, package / "render/html.py"])
    used = {double or single for text in texts for double, single in SAID.findall(text)}
    return used | {words for words, _ in TERMS.values()}


def blanks(template):
    return sum(name is not None for _, name, _, _ in Formatter().parse(template))


def test_every_word_of_the_app_has_its_japanese_and_none_is_left_over():
    assert set(catalogue("ja.toml")) == english()


def test_a_translation_fills_the_same_blanks():
    for key, japanese in catalogue("ja.toml").items():
        assert blanks(japanese) == blanks(key.partition("|")[0]), key
    for key, japanese in catalogue("ja-reports.toml").items():
        assert blanks(japanese) == sum(map(key.count, ["{}", "#", "@"])), key


def test_english_counts_one_and_several():
    both = "{:,} more failure needed|{:,} more failures needed"
    assert Words("en")(both, 1) == "1 more failure needed"
    assert Words("en")(both, 1200) == "1,200 more failures needed"


def test_a_report_sentence_is_translated_and_an_unknown_one_is_kept():
    told = Phrases(Words("ja"))
    assert told("No case needs an expert. Something {new}.") == (
        "専門家の確認が必要なケースはありません。Something {new}."
    )


def test_a_sentence_may_open_with_a_name_in_lower_case():
    told = Phrases(Words("ja"))("People blocked it. rater-1 rejected this exact candidate: No.")
    assert told == "人の判断でブロックされました。rater-1 がこの候補を却下：No."


def test_a_users_name_for_something_is_not_translated():
    rows = [["R and D"], [b.Quote("No check was run.")]]
    table = Phrases(Words("ja")).block(b.Table(["Judge"], rows))
    assert table == b.Table(["ジャッジ"], rows)
