from tests.servers.programs import require
from tests.soak.run import soak


def test_no_acknowledged_message_is_lost_or_altered_under_fire():
    require("mount", as_root=True)

    traffic, inflicted, _ = soak(2000)

    assert traffic.progress == 2000
    assert (traffic.lost(), traffic.faults) == (set(), [])
    assert len(inflicted) == 17
    assert traffic.retries > 0
    assert traffic.copies > 0
