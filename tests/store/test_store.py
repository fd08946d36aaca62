"""What the rest of Kijun counts on, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import polars as pl
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kijun.errors import KijunError
from kijun.records.outputs import Output, Run
from kijun.store import Store, upkeep
from kijun.store.browsing import Browsing, history
from kijun.store.database import default_url
from kijun.store.documents import DocumentKind
from kijun.store.runs import Drafts
from kijun.store.tokens import Tokens

shares_a_store = settings(max_examples=20, suppress_health_check=list(HealthCheck))
serial = count()

names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)
fields = st.fixed_dictionaries({"output": values}, optional={"trial": st.integers(0, 2**40)})
slices = st.dictionaries(names, st.text(max_size=5), max_size=2)
outputs = st.lists(
    st.builds(Output, names, names, fields, slices),
    min_size=1,
    max_size=5,
    unique_by=lambda o: o.id,
)


def stored(store, size=3, name=None, role="added"):
    rows = (Output(str(i), str(i), {"output": f"text {i}"}) for i in range(size))
    run, _ = store.runs.add(Run(name or f"run-{next(serial)}", role), rows)
    return run, [output.key for output in store.runs.outputs(run)]


def rating(occasion, rater, output, label="pass"):
    slot = {"occasion": occasion, "rater": rater, "output": output, "criterion": "good"}
    rest = {"step": 0, "presentation": "", "repeat": 0, "served_model": "model-1"}
    return slot | rest | {"label": label, "reason": "理由\0", "raw": "{}"}


@pytest.mark.parametrize("key", [None, "a key"])
def test_any_outputs_come_back_as_they_went_in(store_url, key):
    store = Store(store_url, key)

    @shares_a_store
    @given(outputs)
    def round_trip(rows):
        run, new = store.runs.add(Run(f"run-{next(serial)}"), rows)
        assert new
        assert [output.row for output in store.runs.outputs(run)] == [row.row for row in rows]
        assert store.runs.frame([run])["id"].to_list() == [row.id for row in rows]
        assert store.runs.add(Run(run.name), rows[::-1]) == (run, False)

    round_trip()
    assert list(upkeep.problems(store.database)) == []


@shares_a_store
@given(
    st.lists(
        st.dictionaries(
            st.tuples(st.sampled_from(["rater-1", "評価者2"]), st.integers(0, 2)),
            st.tuples(st.sampled_from(["pass", "fail"]), st.none() | st.text(max_size=3)),
            min_size=1,
        ),
        max_size=4,
    )
)
def test_the_newest_label_stands_and_the_older_ones_stay(store, batches):
    run, keys = stored(store)
    standing, events = {}, 0
    for batch in batches:
        rows = [(rater, keys[at], "good", *said) for (rater, at), said in batch.items()]
        columns = ["rater", "output", "criterion", "label", "reason"]
        added = store.ratings.add(pl.DataFrame(rows, columns, orient="row"), "person")
        assert added.new == len(batch.keys() - standing.keys())
        assert added.unchanged == len(batch.items() & standing.items())
        events += added.new + added.corrected
        standing |= batch
    found = store.ratings.frame(runs=[run]).select("rater", "output", "label", "reason").rows()
    assert len(found) == len(standing)
    assert {(rater, keys.index(key)): tuple(said) for rater, key, *said in found} == standing
    assert sum(len(history(store.database, key)) for key in keys) == events


def test_a_run_never_changes_and_is_stored_whole_or_not_at_all(store):
    run, _ = stored(store, name="v1")
    with pytest.raises(KijunError, match="already holds other outputs"):
        stored(store, size=4, name="v1")

    def cut_off():
        yield from (Output(str(i), str(i), {}) for i in range(1001))
        raise KijunError("Line 1002 is bad.", "Correct it.")

    with pytest.raises(KijunError, match="Line 1002"):
        store.runs.add(Run("v2"), cut_off())
    assert store.runs.all() == [run]
    assert list(upkeep.problems(store.database)) == []


def test_a_copy_is_found_by_its_exact_name(store):
    copy, _ = stored(store, name="a_b.jsonl", role="file")
    assert store.runs.get("a_b.jsonl") == copy
    for other in ("A_B.jsonl", "a%", "a_b.json_"):
        with pytest.raises(KijunError, match="no run named"):
            store.runs.get(other)


def test_commands_at_once_create_one_store_and_count_each_rating_once(store_url):
    def command(_):
        store = Store(store_url, "a key")
        run, keys = stored(store, 20, "shared")
        rater = store.raters.key("judge", "model", {"model": "m"})
        occasion = store.occasions.latest("score", "shared")
        for key in keys:
            store.ratings.append([rating(occasion, rater, key)])
        return run.key, rater, occasion

    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(command, range(4)))) == 1
    assert Store(store_url, "a key").ratings.frame().height == 20


def test_an_occasion_resumes_until_it_is_finished_and_a_withdrawn_slot_is_free(store):
    run, keys = stored(store)
    rater, occasion = store.raters.key("judge", "model"), store.occasions.fresh("gate", "t")
    store.ratings.append([rating(occasion, rater, key) for key in keys[:2]])
    assert store.occasions.fresh("gate", "t") == occasion
    store.ratings.withdraw({"output": keys[:1]})
    assert store.ratings.filled(occasion, rater) == {(keys[1], 0, "", 0)}
    store.ratings.append([rating(occasion, rater, key, "fail") for key in keys[:2]])
    assert store.ratings.frame(purposes=["gate"])["label"].to_list() == ["pass", "fail"]
    assert [(s.model, s.ratings) for s in store.ratings.served(rater, [occasion])] == [
        ("model-1", 2)
    ]
    assert store.ratings.runs_rated_by("model") == {run.key}
    assert list(Browsing(store.database).rated_since(0)) == [("model", "judge")]
    store.occasions.finish(occasion)
    assert store.occasions.fresh("gate", "t") > occasion


def test_queues_documents_drafts_and_tokens(store):
    run, keys = stored(store)
    store.queues.add("random", {keys[1]: "drawn"})
    store.queues.add("random", {keys[1]: "drawn again"})
    assert store.queues.frame(runs=[run])["output", "why"].rows() == [(keys[1], "drawn")]
    note = DocumentKind("note", str)
    for body in ("first", "second"):
        store.documents.save(note, run.name, body)
    assert [d.body for d in store.documents.newest(note, limit=None)] == ["second", "first"]
    drafts = Drafts(store.database, "next", "recipe")
    drafts.save([Output("1", "1", {"output": "draft"})])
    assert [output.text for output in drafts.fetch(list(drafts.keys().values()))] == ["draft"]
    tokens = Tokens(store.database)
    old, new = tokens.issue("rater-1", "rater"), tokens.issue("rater-1", "admin")
    assert (tokens.holder(old), tokens.holder(new).role) == (None, "admin")


def test_a_slice_that_is_named_later_is_filled_in(store, store_url):
    run, _ = store.runs.add(Run("v1"), [Output("1", "1", {"language": "ja"})])
    later = Store(store_url, slice_columns=["language"])
    assert later.runs.frame([run])["slice:language"].to_list() == ["ja"]


def test_a_document_of_the_wrong_type_is_neither_saved_nor_read(store):
    numbers, words = DocumentKind("list", list[int]), DocumentKind("list", list[str])
    with pytest.raises(ValueError, match="Expected `int`"):
        store.documents.save(numbers, "topic", ["one"])
    assert store.documents.newest(numbers) == []
    key = store.documents.save(words, "topic", ["one"])
    with pytest.raises(ValueError, match="valid integer"):
        _ = store.documents.get(numbers, key).body


def test_a_store_from_a_newer_kijun_is_refused(store, store_url):
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(KijunError, match="format 99"):
        Store(store_url)


@pytest.mark.parametrize("name", ["why?", "100%41", "評価 #1"])
def test_the_default_store_lies_in_a_folder_of_any_name(tmp_path, name):
    (root := tmp_path / name).mkdir()
    stored(Store(default_url(root)))
    assert (root / ".kijun/kijun.db").stat().st_size
    assert list(tmp_path.iterdir()) == [root]
