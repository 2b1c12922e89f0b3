from click.testing import CliRunner

from benchmarks.drills.ledger import joined
from benchmarks.drills.traffic import intrusion, routine
from monitor.cli import main

NOW = 1_780_000_000


def report_of(directory, *arguments):
    log, report = directory / "postgresql.json", directory / "report.html"
    log.write_bytes(joined([*routine(NOW), intrusion(NOW), *routine(NOW + 3000, 300, 2999)]))
    result = CliRunner().invoke(main, ["scan", str(log), "--html", str(report), *arguments])
    assert result.exit_code == 0, result.output
    return report.read_text(encoding="utf-8")


def test_a_second_scan_of_a_log_still_reports_its_incidents(tmp_path):
    state = str(tmp_path / "state")
    report_of(tmp_path, "--state", state)
    again = report_of(tmp_path, "--state", state)
    assert '<h1 class="critical">' in again
    assert f"--state {state}" in again


def test_without_a_state_the_report_offers_no_command(tmp_path):
    report = report_of(tmp_path)
    assert '<h1 class="critical">' in report
    assert "txmon accept" not in report
