"""What `quarantine release` says."""

from tests.samples import RECIPIENT, gtube
from tests.servers.next_hop import HANG_UP


def test_an_unconfirmed_release_may_have_arrived(start_proxy, next_hop):
    site = start_proxy(policy={"quarantine_at": 5})
    site.send(gtube())
    (held,) = site.held()
    next_hop.answers["."] = HANG_UP

    complaint = site.run("quarantine", "release", held["id"], check=False).stderr.decode()

    assert complaint.startswith(f"Error: {held['id']}: it may have arrived")
    next_hop.reset()
    assert site.json("quarantine", "release", held["id"]) == [
        {"id": held["id"], "delivered": [RECIPIENT], "refused": {}}
    ]
