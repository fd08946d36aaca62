from kijun.core.git_guard import private_values
from kijun.records.outputs import Output
from kijun.records.privacy import PrivacyConfig


def test_a_repeated_text_is_judged_by_its_column_and_found_in_every_row():
    fields = {"order": "0312345678", "phone": "0312345678"}
    [found] = private_values(PrivacyConfig(), [Output(id, id, fields) for id in "ab"])
    assert found.places == [("a", "phone"), ("b", "phone")]
