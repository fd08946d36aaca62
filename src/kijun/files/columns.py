"""Finding a column by name and a row by id, however they were typed or saved."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from kijun.errors import KijunError
from kijun.files.options import ReadOptions
from kijun.i18n import tr, trc
from kijun.records.criteria import fold
from kijun.render.figures import listed

NONE = trc("in place of an empty list", "none")
_JAPANESE = {
    "id": "番号 識別子 管理番号",
    "case_id": "ケースid ケース",
    "input": "入力 質問",
    "context": "文脈 コンテキスト 参考資料",
    "reference": "正解 模範回答 参照",
    "output": "出力 回答 応答",
    "output_a": "出力a 回答a",
    "output_b": "出力b 回答b",
    "system": "システム",
    "trial": "試行",
    "time": "日時 日付",
    "label": "ラベル 判定 評価 合否",
    "rater": "評価者 判定者",
    "criterion": "基準 評価基準 評価項目 観点",
    "reason": "理由",
    "kind": "種別",
    "judge": "ジャッジ",
    "score": "スコア 点数",
}

_NUMBER = re.compile(r"[+-]?\d{1,300}(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)
_WRITTEN_BY_EXCEL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)


@lru_cache(4096)
def key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_-]+", "", fold(name))


def spellings(name: str, options: ReadOptions) -> list[str]:
    """What the file may call the column `name`, the likeliest first."""
    if name in options.columns:
        return [options.columns[name]]
    saved = [options.saved[name]] if name in options.saved else []
    return [*saved, name, *_JAPANESE.get(name, "").split()]


def find(name: str, among: Collection[str], options: ReadOptions) -> str | None:
    """The file's own name for the column `name`."""
    for spelling in spellings(name, options):
        if spelling in among:
            return spelling
        if alike := [column for column in among if key(column) == key(spelling)]:
            return alike[0]
    return None


def missing_column(
    source: str, column: str, present: Iterable[str], fix: str, *, reader: str | None = None
) -> KijunError:
    """The error for a file or run that lacks `column`. `reader` is the judge or check in need."""
    names = [name[:80] for name in present]
    has = listed(names or [NONE], 30)
    if reader is None:
        problem = tr(
            "{source} has no column {column!r}. It has: {has}.",
            source=source,
            column=column,
            has=has,
        )
    else:
        problem = tr(
            "{reader} needs the column {column!r}, and {source} has none. It has: {has}.",
            reader=reader,
            column=column,
            source=source,
            has=has,
        )
    return KijunError(problem, fix)


def not_found(source: str, name: str, among: Collection[str], options: ReadOptions) -> KijunError:
    """The error for a column that `find` did not find, with the `--column` that would mend it."""
    sought = options.columns.get(name, name)
    kijuns_own = _JAPANESE.keys()
    if sought in kijuns_own and name not in kijuns_own and name in among:
        flag = f"--column {sought}={name}"
        fix = tr("Kijun's name comes first, and then yours: {flag}", flag=flag)
    else:
        near = difflib.get_close_matches(sought, among, 1) or ["YOURS"]
        flag = f"--column {name}={near[0]}"
        fix = tr("Add the column, correct the name, or say which column to use: {flag}", flag=flag)
    return missing_column(source, sought, among, fix)


def respelled(unknown: Iterable[str], known: Collection[str], numbers: bool) -> dict[str, str]:
    """For each unknown id, the known one that it must have been, where there is exactly one.

    A sheet's guard against formulas and full-width digits are undone. With `numbers`, so is what
    Excel does to 007, 1e5 and a 19-digit id, of which it keeps 15 digits.
    """
    by_key: dict[str, list[str]] = defaultdict(list)
    for id in known:
        for key in {_narrow(id), *_as_numbers(id)}:
            by_key[key].append(id)
    found = {}
    for id in unknown:
        keys = [_narrow(id), _narrow(id.removeprefix("'"))]
        if numbers and _WRITTEN_BY_EXCEL.fullmatch(id):
            keys.append(f"\0{float(id):.14e}")
        if len(matches := {match for key in keys for match in by_key.get(key, ())}) == 1:
            found[id] = matches.pop()
    return found


def _narrow(id: str) -> str:
    return unicodedata.normalize("NFKC", id)


def _as_numbers(id: str) -> list[str]:
    """Excel cuts a long number that is typed in, and rounds one that a program wrote."""
    if not _NUMBER.fullmatch(id):
        return []
    digits = id.lstrip("0")
    cut = digits[:15].ljust(len(digits), "0") if digits.isdigit() else id
    return [f"\0{float(number):.14e}" for number in (id, cut)]
