import numpy as np
import pytest
from sklearn import metrics

from kijun.core.checks.retrieval import metric


def test_the_metrics_are_scikit_learns():
    random = np.random.default_rng(0)
    for _ in range(60):
        grades, k = (
            random.integers(0, 4, 12) * (random.random(12) < 0.4),
            int(random.integers(1, 13)),
        )
        grades[random.integers(12)] = 2
        scores = random.random(12)
        order = np.argsort(-scores)
        ranked, gains = list(map(str, order)), {str(n): g for n, g in enumerate(grades) if g}
        relevant, taken = grades > 0, np.isin(np.arange(12), order[:k])
        first = np.arange(12) == order[relevant[order].argmax()]
        rank = metrics.label_ranking_average_precision_score([first], [scores])
        wanted = {
            "recall": metrics.recall_score(relevant, taken),
            "precision": metrics.precision_score(relevant, taken),
            "reciprocal_rank": rank if (first & taken).any() else 0,
            "ndcg": metrics.ndcg_score([grades], [scores], k=k),
        }
        assert {name: metric(name, ranked, gains, k) for name in wanted} == pytest.approx(wanted)


def test_a_repeated_id_counts_once():
    assert metric("recall", ["a", "a"], {"a": 1, "b": 1}, 2) == 0.5


@pytest.mark.parametrize(
    "ids", [[7, 8], ["7", "8"], "7, 8", "7、8", "[7, 8]", "['7', '8']", [{"id": 7}, {"id": "8"}]]
)
def test_ids_as_people_save_them(check, ids):
    recall = check("recall", at_least=1)
    assert recall("", retrieved_ids=ids, relevant_ids=[8, 7]) == []
    assert recall("", retrieved_ids=[7], relevant_ids=ids)


@pytest.mark.parametrize("ids", [None, [], "", "[7,", [{"text": "x"}], {"7": "high"}])
def test_missing_ids_never_pass(check, ids):
    recall = check("recall", at_least=0.1)
    assert recall("", retrieved_ids=ids, relevant_ids=[7])
    assert recall("", retrieved_ids=[7], relevant_ids=ids)


def test_score_shows_the_mean_and_the_failures(project):
    project.write("kijun.toml", '[checks.found]\ntype = "recall"\nk = 2\nat_least = 1')
    project.write("t.csv", "id,retrieved_ids,relevant_ids\n1,a;b;c,a\n2,a;b;c,b;c\n")
    found = project.report("score", "t.csv", code=None)["checks"]["found"]
    assert (found["failed"], found["mean"]["value"]) == (1, 0.75)
