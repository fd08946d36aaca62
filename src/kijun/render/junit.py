"""A report for a CI server's list of tests: one test for each step of a decision."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kijun.render import text
from kijun.render.blocks import TestResult
from kijun.render.writing import one_line

_TAGS = {"passed": "system-out", "failed": "failure", "skipped": "skipped"}


def write(steps: Sequence[TestResult], footer: str = "") -> str:
    results = [step.result for step in steps]
    totals = {
        "name": "kijun",
        "tests": str(len(steps)),
        "failures": str(results.count("failed")),
        "errors": "0",
        "skipped": str(results.count("skipped")),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    for step in steps:
        case = SubElement(suite, "testcase", classname="kijun", name=one_line(step.name))
        detail, summary = SubElement(case, _TAGS[step.result]), one_line(step.summary)
        detail.text = f"{summary}\n\n{text.write(step.evidence)}".rstrip()
        if step.result != "passed":
            detail.set("message", summary)
    if footer:
        SubElement(suite, "system-out").text = footer
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode")
