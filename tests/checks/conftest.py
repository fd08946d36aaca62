import pytest
from pydantic import TypeAdapter

from kijun.core.checks.building import CheckContext, build
from kijun.privacy.detector import PersonalDataDetector
from kijun.records.checks import CheckConfig
from kijun.records.outputs import Output
from kijun.records.privacy import PrivacyConfig


@pytest.fixture(scope="session")
def check():
    """`check(type, **entry)(output, **columns)` gives the findings."""
    entries = TypeAdapter(CheckConfig)
    setting = CheckContext(
        function=None,
        toolkit=None,
        detector=PersonalDataDetector(PrivacyConfig()),
        masked=False,
        variation={},
    )

    def built(type, **entry):
        inspect = build("it", entries.validate_python({"type": type, **entry}), setting).inspect
        return lambda output, **more: list(inspect(Output("1", "1", {"output": output, **more})))

    return built
