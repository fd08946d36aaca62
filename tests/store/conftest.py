import pytest

from kijun.store import Store
from support.stores import store_url  # noqa: F401


@pytest.fixture
def store(store_url):  # noqa: F811
    return Store(store_url)


@pytest.fixture
def stocked(project):
    """Fills the project's store through the commands: two runs, labels and a judge's verdicts."""

    def stock():
        project.write(
            "kijun.toml",
            """
            [criteria.good]
            question = "Is it good?"
            [judges.good]
            call = "judge:good"
            sees = ["output"]
            """,
        )
        project.write("judge.py", "def good(output):\n    return 'answer-1' not in output\n")
        for run in ("old", "new"):
            rows = [
                {"id": f"{run}-{i}", "case_id": f"c{i}", "output": f"{run} answer-{i} 回答"}
                for i in range(4)
            ]
            project.write(f"{run}.jsonl", rows)
            project.run("add", "outputs", f"{run}.jsonl", "--run", run)
        labels = [{"id": f"old-{i}", "label": "pass", "reason": f"because-{i}"} for i in range(4)]
        project.write("labels.jsonl", labels)
        project.run("add", "labels", "labels.jsonl", "--run", "old")
        project.run("score", "old")
        return project

    return stock
