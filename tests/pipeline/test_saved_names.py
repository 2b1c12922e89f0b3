from monitor.pipeline import Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.records.event import Event
from monitor.sources.settings import FileSource


def test_a_failed_login_that_waits_for_another_stream_is_saved_without_its_name():
    pipeline = Pipeline(DetectionSettings(), {})
    for name in ("ahead", "behind"):
        pipeline.open(name, FileSource(path=name))
    pipeline.enqueue("ahead", [Event(1, "login", "db", user="hunter2", error="authentication")])
    pipeline.advance()
    saved = b"".join(pipeline.snapshot().values())
    assert b"authentication" in saved
    assert b"hunter2" not in saved
