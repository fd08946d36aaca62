import pytest

from kijun.core.workspace import Workspace


@pytest.fixture
def ready(project):
    """A project with one criterion, and a run `v1` of the ids 001 to 020."""
    project.write("kijun.toml", '[criteria.good]\nquestion = "Is it good?"\n')
    rows = [
        {"id": f"{n:03}", "output": f"answer {n}", "slices": {"language": "ja" if n % 2 else "en"}}
        for n in range(1, 21)
    ]
    project.run("add", "outputs", project.write("outputs.jsonl", rows), "--run", "v1")
    return project


@pytest.fixture
def stored(project):
    """What the project's store holds, read afresh on each call."""

    class Stored:
        @property
        def store(self):
            return Workspace.find(project.root).store

        def runs(self):
            return [run.name for run in self.store.runs.all()]

        def outputs(self, run="v1"):
            store = self.store
            return {output.id: output for output in store.runs.outputs(store.runs.get(run))}

        def ratings(self, kind, *columns):
            store = self.store
            ids = store.runs.frame(store.runs.all()).select("output", "id")
            return store.ratings.frame(kind=kind).join(ids, "output").sort(*columns)[columns].rows()

    return Stored()
