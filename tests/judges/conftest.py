import pytest

from kijun.providers import batches, retries


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.002)
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param
