import csv
import io

import pytest

from tests.history.site import DAY, Site, event, traffic


def audit(site, *words):
    return list(csv.DictReader(io.StringIO(site.run("audit", *words).stdout)))


def test_privileged_activity_is_listed_and_ordinary_work_is_not(site):
    admin = [event(5, "GRANT SELECT ON cards TO bob", "ann"), event(DAY, "DROP TABLE carts", "ann")]
    site.scan(traffic(2) + admin)
    rows = audit(site)
    assert [(it["category"], it["user"], it["detail"][:4]) for it in rows] == [
        ("privileged", "ann", "GRAN"),
        ("privileged", "ann", "DROP"),
    ]
    assert audit(site, "--since", "2026-06-02") == rows[1:]
    assert audit(site, "--server", "other") == []


def test_an_override_is_kept_with_its_author_and_reason_after_it_is_withdrawn(site, monkeypatch):
    site.scan(traffic(1))
    monkeypatch.setenv("SUDO_USER", "ann")
    id = site.run("silence", "user=*", "--for", "3650d", "--comment", "quiet").stdout.split()[0]
    assert [it["reference"] for it in audit(site, "--since", "2999-01-01")] == []
    assert [it["reference"] for it in audit(site, "--since", "now")] == [id]
    site.run("silence", "--undo", id, "--comment", "too wide")

    assert site.run("silence", "--list").stdout == ""
    rows = audit(site)
    assert [(it["action"], it["comment"]) for it in rows] == [
        ("silence", "quiet"),
        ("withdraw", "too wide"),
    ]
    assert all(it["user"].startswith("ann as ") and "user=*" in it["detail"] for it in rows)


@pytest.mark.parametrize(
    "name", ["=1+1", " @SUM(A1)", "a;=1+1", "-2+3", "<script>alert(1)</script>"]
)
def test_log_text_stays_text_in_a_spreadsheet_and_a_browser(site, name):
    site.scan([event(0, "DROP TABLE carts", name)])
    (row,) = audit(site)
    assert not any(cell.strip()[:1] in set("=+-@") for cell in row["user"].split(";"))
    site.run("audit", "--html", page := site.directory / "audit.html")
    assert "DROP TABLE carts" in page.read_text() and "<script" not in page.read_text()


def test_a_backup_is_a_state_directory_and_replaces_none(site):
    site.scan(traffic(1))
    copy = Site(site.directory / "copy")
    site.run("backup", copy.state)
    assert [it.name for it in copy.state.iterdir()] == ["txmon.db"]
    copy.scan(traffic(1, start=DAY))
    assert (site.count(), copy.count()) == (180, 360)
    assert "already holds" in site.run("backup", copy.state, status=1).stderr
