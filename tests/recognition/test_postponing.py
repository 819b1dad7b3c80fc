"""Under a stream of writes, the model is fitted less often while nobody asks."""

from types import SimpleNamespace

import pytest

from foveal.collection import recognition_index
from foveal.collection.recognition_index import RecognitionIndex
from support.scenes import view


@pytest.mark.parametrize("reason", ["query", "pause", "time"])
def test_a_postponed_fit_is_made_up_for(memory, monkeypatch, reason):
    now, seconds = [0.0], iter(range(100))
    clock = SimpleNamespace(monotonic=lambda: now[0], thread_time=lambda: next(seconds))
    monkeypatch.setattr(recognition_index, "time", clock)
    learner = memory()
    index = SimpleNamespace(recogniser=learner.recogniser, _rested=0.0)

    def learn(kinds):
        learner.learn([view(kind) for kind in kinds], list(map(str, kinds)))

    learn(range(3))
    assert RecognitionIndex.maintain(index, idle=False)
    learn(range(3, 9))
    assert not RecognitionIndex.maintain(index, idle=False) and learner.recogniser.stale
    if reason == "query":
        assert learner.share([view(8)], "8") == 1
    elif reason == "time":
        now[0] += recognition_index.LONGEST_REST_SECONDS
    assert RecognitionIndex.maintain(index, idle=reason == "pause")
    assert not learner.recogniser.stale
