from kijun.core.git_guard import PrivateValueFinder, private_values
from kijun.records.outputs import Output
from kijun.records.privacy import PrivacyConfig


def test_a_repeated_text_is_judged_by_its_column_and_found_in_every_row():
    fields = {"order": "0312345678", "phone": "0312345678"}
    [found] = private_values(PrivacyConfig(), [Output(id, id, fields) for id in "ab"])
    assert found.places == [("a", "phone"), ("b", "phone")]


def test_what_git_holds_excuses_only_values_that_were_recognised_there():
    tracked = Output("a", "a", {"order": "0312345678", "context": "Write to help@shop.jp."})
    row = Output("b", "b", {"phone": "0312345678", "context": "Write to help@shop.jp."})
    finder = PrivateValueFinder(PrivacyConfig(), [tracked])
    for _ in range(2):  # as when the baseline has grown
        assert [value.places for value in finder.find([row])] == [[("b", "phone")]]
