"""An answer that became degenerate is no gain, whatever the judge makes of it."""

from support.releases import answers, bad_ones, gate, good_ones, marks, step_of


def refusing(rows, places):
    """The judge passes these refusals, as one of faithfulness would."""
    for place in places:
        rows[place]["output"] = f"I cannot answer {place}, my good friend."
    return rows


def test_refusals_in_place_of_failures_do_not_hide_a_drop(checkout):
    report = gate(checkout, refusing(answers(marks(bad=good_ones(12))), bad_ones(12)), code=1)
    regression = step_of(report, "regression")
    assert regression["likeness"]["degenerate"] == []  # too few to hold it by themselves
    assert (regression["judges"]["correct"]["fell"], regression["judges"]["correct"]["rose"]) == (
        12,
        0,
    )


def test_refusals_that_only_move_to_other_cases_are_harmless(checkout):
    checkout.write("../old.jsonl", refusing(answers(marks()), bad_ones(12)[:6]))
    checkout.write("../new.jsonl", refusing(answers(marks()), bad_ones(12)[6:]))
    report = checkout.report("compare", "../old.jsonl", "../new.jsonl")
    assert step_of(report, "regression")["judges"]["correct"]["difference"]["value"] == 0
