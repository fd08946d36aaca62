"""The story that scripts/fixtures.py plays, and that the tests of old formats carry on."""

from kijun.files.lock import from_disk, read_locked
from support.releases import answers, bad_ones, good_ones, marks

KEY = "the key of the fixtures, which guards nothing"
BASELINE = answers(marks(60))
HELD = answers(marks(60, bad=good_ones(5), good=bad_ones(3)), "two")
WORSE = answers(marks(60, bad=good_ones(30)), "six")


def traffic(day):
    return answers(marks(30), f"day {day}")


def anchors(project):
    return read_locked(from_disk(project.root)).anchors()
