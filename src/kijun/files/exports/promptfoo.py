"""promptfoo's results: `promptfoo eval -o results.json`, or `.jsonl`.

It records a grader's error as a fail, lets a person's rating overwrite a row's result, and gives
repeats no index. All three are undone here.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, Keyed, has
from kijun.i18n import tr, tr_later
from kijun.records.base import digest, short
from kijun.records.criteria import FAIL, PASS
from kijun.records.outputs import SYSTEM_ERROR

TOOL = "promptfoo"
Result = dict[str, Any]  # of a row, or of one assertion

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_BY_A_MODEL = (
    *("llm-rubric", "agent-rubric", "search-rubric", "g-eval", "factuality", "model-graded-"),
    *("answer-relevance", "context-", "conversation-relevance", "trajectory:goal-success"),
)


def recognises(item: Any) -> bool:
    return has(item, "testIdx", "promptIdx") or (
        has(item, "results") and has(item["results"], "results", "stats")
    )


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    rows = [r for i in items for r in (i["results"]["results"] if "results" in i else [i])]
    rows.sort(key=lambda row: (row["testIdx"], row["promptIdx"]))
    for row in rows:
        _render_metrics(row)
    cases, systems, trials = _cases(rows, export), _systems(rows), Counter[tuple[str, str]]()
    names = {_name(leaf) for row in rows for leaf in _leaves(_assertions(row))}
    # With one grader and no threshold, a row's result is that grader's.
    sole = names.pop() if len(names) == 1 and not any(map(_is_weighed, rows)) else None
    for number, (row, (id, case)) in enumerate(zip(rows, cases, strict=True), 1):
        system = systems[row["promptIdx"]]
        trials[id, system] += 1
        own = {"id": id, "case_id": case, "system": system, "trial": trials[id, system]}
        given = {k: v for k, v in (row.get("metadata") or {}).items() if not k.startswith("_")}
        given = {k: v for k, v in given.items() if k in (row["testCase"].get("metadata") or {})}
        extra = given | (row.get("vars") or {})
        key, output = export.output(number, own | _texts(row) | _usage(row), extra)
        _grade(export, key, row, sole)
        yield key, output


def _render_metrics(row: Result) -> None:
    """Give a metric that is a template, such as `{{aspect}}`, the name that it had in this row."""
    variables = row.get("vars") or {}
    leaves = _leaves(_components(row))
    assertions = [leaf["assertion"] for leaf in leaves if leaf["assertion"].get("metric")]
    for assertion in assertions:
        metric = str(assertion["metric"])
        assertion["metric"] = _VARIABLE.sub(lambda m: str(variables.get(m[1], m[0])), metric)
    names = {assertion["metric"] for assertion in assertions}
    templates = {name for name in names if "{{" in name or "{%" in name}
    rendered = set(row.get("namedScores") or {}) - names
    if templates and not len(templates) == len(rendered) == 1:
        raise ValueError(tr("the metric {name!r} is a template", name=min(templates)))
    for assertion in assertions:
        if assertion["metric"] in templates:
            assertion["metric"] = min(rendered)


def _is_weighed(row: Result) -> bool:
    """Whether a threshold or a function, on the test or on a set, decides its result."""
    sets = [(result.get("metadata") or {}).get("assertionSet") or {} for result in _top(row)]
    rules = [row["testCase"], *sets]
    return any(r.get("threshold") is not None or r.get("assertScoringFunction") for r in rules)


def _usage(row: Result) -> dict[str, Any]:
    response = row.get("response") or {}
    tokens = response.get("tokenUsage") or {}
    return {
        "session_id": response.get("sessionId"),
        "latency_ms": None if response.get("cached") else row.get("latencyMs"),
        "input_tokens": tokens.get("prompt"),
        "output_tokens": tokens.get("completion"),
        "cost": row.get("cost") or None,
    }


def _cases(rows: list[Result], export: Export) -> list[tuple[str, str]]:
    """Each row's id and case: the test's own key, or else its position and its variables."""
    tests = [row["testCase"] for row in rows]
    same = [digest([t.get("vars"), t.get("assert"), t.get("description")]) for t in tests]
    for keys in (
        [(test.get("vars") or {}).get("id") for test in tests],
        [(test.get("metadata") or {}).get("id") for test in tests],
        [test.get("description") for test in tests],
    ):
        names = [name for key in keys if (name := export.text(key)) and len(name) <= 200]
        if len(names) == len(rows) and len({*names}) == len({*zip(names, same, strict=True)}):
            return [(name, name) for name in names]
    position = {test: str(n) for n, test in enumerate(dict.fromkeys(same), 1)}
    return [(position[s], short(digest(t.get("vars")))) for s, t in zip(same, tests, strict=True)]


def _systems(rows: list[Result]) -> dict[int, str]:
    """A name for each column of promptfoo's table: its provider, and its prompt's number."""
    names = {r["promptIdx"]: str(r["provider"].get("label") or r["provider"]["id"]) for r in rows}
    columns, seen = Counter(names.values()), Counter[str]()
    for index, name in sorted(names.items()):
        seen[name] += 1
        names[index] = f"{name}-prompt-{seen[name]}" if columns[name] > 1 else name
    return names


def _texts(row: Result) -> dict[str, Any]:
    response, prompt = row.get("response") or {}, row["prompt"].get("raw")
    asked = common.columns_of(common.sent(prompt))["input"] or prompt
    texts = {"prompt": prompt} if "input" in (row.get("vars") or {}) else {"input": asked}
    if response.get("output") is not None:
        return texts | {"output": response["output"]}
    # not translated: it is stored, and so part of the run's digest
    return texts | {SYSTEM_ERROR: response.get("error") or row.get("error") or "No output."}


def _grade(export: Export, key: str, row: Result, sole: tuple[str, bool] | None) -> None:
    assertions = _assertions(row)
    by_name: dict[tuple[str, bool], list[Result]] = defaultdict(list)
    for leaf in _leaves(assertions):
        if name := _name(leaf):
            by_name[name].append(leaf)
        else:
            export.left_out[
                tr_later("fixed rules with no `metric`, which count in the row's verdict")
            ] += 1
    for (title, named), results in by_name.items():
        label, reason = _together(results)
        score = results[0].get("score") if label and len(results) == 1 else None
        more = {"named_criterion": named, "score": None if score is None else float(score)}
        export.grade(key, title, f"{TOOL}/{title}", label, reason, **more)
    title, named = sole or (TOOL, False)
    if assertions and not sole:
        export.grade(key, title, TOOL, *_overall(row, assertions), named_criterion=False)
    for rating in _components(row):
        if _type(rating) == "human":
            label, comment = PASS if rating["pass"] else FAIL, row["gradingResult"].get("comment")
            export.grade(
                key, title, f"{TOOL}-user", label, comment, person=True, named_criterion=named
            )


def _overall(row: Result, assertions: list[Result]) -> tuple[str | None, Any]:
    """The row's verdict as the graders left it."""
    test, grading = row["testCase"], row["gradingResult"]
    if len(assertions) == len(_top(row)) and not any(map(_broke, assertions)):
        return PASS if grading["pass"] else FAIL, grading.get("reason")
    if test.get("threshold") is None and not test.get("assertScoringFunction"):
        return _together(assertions)
    if test.get("assertScoringFunction") or any(map(_broke, assertions)):
        # not translated: it is stored as the verdict's reason
        return None, "The graders' own result was overwritten, or a grader failed."
    weights = [(result.get("assertion") or {}).get("weight", 1) for result in assertions]
    total = sum(w * result["score"] for w, result in zip(weights, assertions, strict=True))
    return PASS if total >= test["threshold"] * sum(weights) else FAIL, None


def _together(results: list[Result]) -> tuple[str | None, Any]:
    """One real failure decides. Short of that, a grader's error leaves the verdict open."""
    for result in results:
        if not result["pass"] and not _broke(result):
            return FAIL, result.get("reason")
    if broken := next(filter(_broke, results), None):
        return None, broken.get("reason")
    return PASS, results[0].get("reason") if len(results) == 1 else None


def _components(row: Result) -> list[Result]:
    grading = row.get("gradingResult") or {}
    return _members(grading) or ([grading] if _type(grading) else [])


def _top(row: Result) -> list[Result]:
    """The members of a set are listed inside it, and once more after it."""
    inner = [m for result in _components(row) for m in _members(result)]
    return [result for result in _components(row) if result not in inner]


def _assertions(row: Result) -> list[Result]:
    return [result for result in _top(row) if _type(result) != "human"]


def _members(result: Result) -> list[Result]:
    return result.get("componentResults") or []


def _leaves(results: list[Result]) -> list[Result]:
    return [leaf for r in results for leaf in ([r] if _type(r) else _leaves(_members(r)))]


def _type(result: Result) -> str:
    return str((result.get("assertion") or {}).get("type") or "")


def _name(result: Result) -> tuple[str, bool] | None:
    """What to call an assertion's verdicts, and whether that names a criterion."""
    if metric := result["assertion"].get("metric"):
        return str(metric), True
    by_a_model = _type(result).removeprefix("not-").startswith(_BY_A_MODEL)
    return (_type(result), False) if by_a_model else None


def _broke(result: Result) -> bool:
    failed = (result.get("metadata") or {}).get("graderError")
    return bool(failed) or (not result["pass"] and any(map(_broke, _members(result))))
