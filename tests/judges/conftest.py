import pytest

from kijun.providers import batches, provider


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(provider, "FIRST_WAIT", 0.002)
    monkeypatch.setattr(batches, "FIRST_LOOK", 0.002)


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param
