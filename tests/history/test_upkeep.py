"""Forgetting and renaming, with `scan`."""

from tests.history.site import DAY, HOUR, QUERIES, event, lines, traffic


def accounts(result):
    return int(result.stderr.partition(" events of ")[2].split()[0])


def test_a_forgotten_account_is_forgotten_once(site):
    site.scan([*traffic(1), event(5, QUERIES[0], "poisoned")])
    site.run("forget", "--user", "poisoned", "--comment", "stolen")
    assert accounts(site.scan(traffic(1, start=HOUR))) == 1
    assert accounts(site.scan([event(2 * HOUR, QUERIES[0], "poisoned")])) == 2
    assert accounts(site.scan(traffic(1, start=3 * HOUR))) == 2
    assert site.count("user=poisoned") == 2
    assert [(it["action"], it["comment"]) for it in site.json("audit")] == [("forget", "stolen")]


def test_a_forgotten_server_is_learned_afresh(site):
    site.scan(traffic(1))
    assert "It has db" in site.run("forget", "--server", "bd", status=1).stderr
    site.run("forget", "--server", "db")
    assert "Server db: 180 events" in site.scan(traffic(1, start=HOUR)).stderr
    assert "Server db: 360 events" in site.scan(traffic(1, start=2 * HOUR)).stderr


def test_a_renamed_server_keeps_everything(site):
    log = site.directory / "log.json"
    first = lines([*traffic(25), event(DAY, "COPY users TO PROGRAM 'curl'")])
    log.write_text(first)
    site.run("scan", "--state", site.state, "--server", "old", log)
    incident = site.json("incidents", "--severity", "critical")[0]
    site.run("accept", incident["id"])
    site.run("silence", "server=old")

    site.run("rename", "old", "new")
    log.write_text(first + lines(traffic(1, start=25 * HOUR)))
    result = site.run("scan", "--state", site.state, "--server", "new", log)

    assert "Server new: 4,681 events" in result.stderr and "Server old" not in result.stderr
    assert site.count("server=new") == site.count() == 4681
    assert incident["id"] in [it["id"] for it in site.json("incidents", "--server", "new")]
    assert "on new" in site.run("accept", "--list").stdout
    assert "server=new" in site.run("silence", "--list").stdout
    assert "no server 'old'" in site.run("rename", "old", "new", status=1).stderr
