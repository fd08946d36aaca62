"""Every format, and every way of saving a table, gives the same rows."""

import gzip
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kijun.errors import KijunError
from kijun.files.cells import read_labels, read_scores
from kijun.files.dates import parse_time
from kijun.files.options import ReadOptions
from kijun.files.outputs import read_outputs
from kijun.files.tables import read_table
from kijun.records.criteria import PASS_FAIL
from support import shared
from support.tables import FORMATS, workbook

IN_MEMORY = {"dicts": list, "polars": pl.DataFrame, "lazy": pl.LazyFrame, "pandas": pd.DataFrame}
AWKWARD = ["007", "1e5", "N/A", "null", "NaN", "1234567890123456789", "TRUE", "=1+1", "1.0", "返金"]
PIECES = [
    *AWKWARD,
    '"',
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    " ",
    "id",
    "output",
    "_x000D_",
    "\u2028",
    "{",
]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | st.text(
    st.characters(exclude_categories=["Cs", "Cn"]), max_size=20
)
ids = st.sampled_from(AWKWARD) | st.from_regex(r"[0-9a-zあ.-]{1,8}", fullmatch=True)
tables = st.dictionaries(ids, texts, min_size=1, max_size=6)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def labels_of(source, **options):
    table = read_table(source, ReadOptions(**options), ["id", "label"])
    return dict(zip(table.frame["id"], read_labels(table, "label", PASS_FAIL), strict=True))


@pytest.mark.parametrize("format", [*FORMATS, *IN_MEMORY])
@given(table=tables, packed=st.booleans())
def test_ids_and_texts_come_back_as_typed(saved, format, table, packed):
    rows = [{"id": id, "output": text} for id, text in table.items()]
    if format in IN_MEMORY:
        source = IN_MEMORY[format](rows)
    else:
        source = saved(gzip.compress(FORMATS[format](rows)) if packed else FORMATS[format](rows))
    assert {output.id: output.text for output in read_outputs(source, ReadOptions())} == table


@pytest.mark.parametrize("format", FORMATS)
@given(scores=st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 6)), min_size=1, max_size=5))
def test_scores_come_back(saved, format, scores):
    source = saved(FORMATS[format]([{"id": n, "score": s} for n, s in enumerate(scores)]))
    table = read_table(source, ReadOptions(), ["id", "score"])
    assert read_scores(table, "score").to_list() == scores


def test_one_table_is_one_run_in_every_format(project):
    project.run("init")
    rows = [{"id": "007", "output": "a\nb", "trial": 1, "turns": 3, "time": "2027-03-04"}]
    for write in FORMATS.values():
        (project.root / "table").write_bytes(write(rows))
        project.run("add", "outputs", "table", "--run", "v1")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffid,label\r\n1,pass\r\n2,fail\r\n3,\r\n",
        "id,label\r1,pass\r2,fail\r3,\r",
        "sep=;\nID;Label\n1;Yes\n2;NO\n3;\n",
        "[draft] Labels, March\n\n,,\n,id,label,\n,1,TRUE,\n,,,\n,2,FALSE,\n,3,,\n",
        " ＩＤ ,\u3000Label\n1 ,\u3000ｐａｓｓ\n 2, fail \n3,\u3000\n",
        'id, label, reason\n1, "pass", "a, b"\n2, "fail", ""\n3, "", ""\n',
        'id,reason,label\n1,"a\n2,b",OK\n2,"say ""no""",NG\n3\n',
        "番号,判定\n1,○\n2,×\n3,\n",
        "id\tlabel\n1\t合格\n2\t不合格\n3\t\n",
        "id|label\n1|1.0\n2|0\n3|\n",
        '{"id": 1, "label": true}\n\n{"id": 2.0, "label": 0}\n{"id": "3", "label": NaN}\n',
        '\ufeff[{"ID": 1, "Label": "passed"},\n{"ID": 2, "Label": "failed"}, {"ID": 3}]',
        workbook(
            data=[["Title"], [], [None, "id", "label"], [None, 1, True], [None, 2, 0], [None, 3]]
        ),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_as_people_save_it(saved, text):
    assert labels_of(saved(text)) == {"1": "pass", "2": "fail", "3": None}


def test_a_pandas_frames_missing_values_and_index():
    frame = pd.DataFrame({"id": [1, 2, 3], "label": [1, 0, None]}).set_index("id")
    assert labels_of(frame) == {"1": "pass", "2": "fail", "3": None}


@pytest.mark.parametrize(
    ("name", "flags"),
    [("clean", []), ("excel", []), ("japanese", []), ("cp932", ["--encoding", "cp932"])],
)
def test_one_set_of_labels_saved_four_ways(project, name, flags):
    path = shared(f"inputs/labels-{name}.csv")
    report = project.report("calibrate", path, "--human=human", "--judge=judge", *flags, code=3)
    [judge] = report["judges"].values()
    assert judge["kappa"]["value"] == pytest.approx(0.7059, abs=5e-5)
    assert (judge["false_accept"]["count"], judge["false_accept"]["n"]) == (8, 20)


@pytest.mark.parametrize(
    ("content", "said", "options"),
    [
        ("id,label\n1,合格\n".encode("cp932"), "(?s)not UTF-8.*--encoding", {"encoding": "cp932"}),
        ("id\tlabel\n1\t合格\n".encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}),
        (
            workbook(notes=[["x"]], Data=[["id", "label"], [1, "pass"]]),
            "(?s)several sheets: notes and Data.*--sheet",
            {"sheet": "data"},
        ),
    ],
    ids=["cp932", "utf-16", "sheets"],
)
def test_what_is_ambiguous_names_its_flag(saved, content, said, options):
    with pytest.raises(KijunError, match=said):
        labels_of(saved(content))
    assert labels_of(saved(content), **options) == {"1": "pass"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('id,label\n1,"pass\n2,fail\n', "row 2 has a quote that is not closed"),
        ("id,label\n1,pass,oops\n", "row 2 has 3 cells"),
        ("id,label,label\n1,pass,fail\n", "more than one column named 'label'"),
        ('{"id": 1, "label": "pass"}\n{"id": 2,\n', "row 2 is not valid JSON"),
        ('["a"]', "row 1 is not an object"),
        (gzip.compress(b"id,label\n1,pass\n", mtime=0)[:-5], "not a readable gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel's old format"),
        (b"", "has no rows"),
    ],
    ids=range(8),
)
def test_a_broken_file_says_where(saved, content, said):
    with pytest.raises(KijunError, match=said):
        labels_of(saved(content))


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-14T15:30:00Z",
        "2027/3/14 15:30",
        "14/03/2027 15:30",
        "3/14/2027 3:30 PM",
        "14.03.2027 15:30:00",
        "March 14, 2027 15:30 UTC",
        "2027年3月15日(月) 午前0時30分 JST",
        "令和9年3月14日 15時30分",
        "2027-03-15 00:30 UTC+9",
        "1805038200",
        "1805038200000",
        "46460.6458333333",
    ],
)
def test_date_spellings(text):
    assert parse_time(text, "here") == datetime(2027, 3, 14, 15, 30, tzinfo=UTC)


def test_a_date_that_could_be_two_needs_its_order():
    with pytest.raises(KijunError, match="--date-order"):
        parse_time("03/04/2027", "here")
    assert [parse_time("03/04/2027", "here", order).month for order in ("dmy", "mdy")] == [4, 3]


def test_a_workbooks_own_dates_and_long_numbers(saved):
    moment = datetime.fromisoformat("2027-03-04T15:30")
    content = workbook(data=[["id", "time", "output"], [123456789012345, moment, 0.123456789]])
    [output] = read_outputs(saved(content), ReadOptions())
    assert output.id == "123456789012345"
    assert output.fields == {"time": "2027-03-04T15:30:00+00:00", "output": "0.123456789"}
