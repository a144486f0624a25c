"""List changes are audited in full."""


def test_an_unauthenticated_entry_made_by_command_is_audited_with_its_flag(make_site):
    site = make_site()

    site.run("senders", "allow", "fax.example", "--unauthenticated")

    [entry] = site.json("web", "audit")
    assert (entry["action"], entry["detail"]) == ("allow", "for everyone, unauthenticated")
