from benchmarks.labels import Label, Labels, to_datetime
from benchmarks.scoring import score
from monitor.records.alert import Alert

DAY = 86_400


def label(name, start, user):
    window = (to_datetime(start), to_datetime(start + 100))
    return Label(id=name, kind=name, windows=[window], users=[user], clients=["10.0.0.1"])


LABELS = Labels(
    site="test",
    log_from=to_datetime(0),
    evaluate_from=to_datetime(DAY),
    evaluate_to=to_datetime(3 * DAY),
    incidents=[label("dump", DAY + 1000, "app")],
    benign_changes=[label("deploy", DAY + 9000, "ci")],
)


def alert(time, user="app", severity="warning", status="open", client=None):
    time = to_datetime(time)
    fields = {"id": "a", "title": "", "server": "s", "time": time, "started": time}
    return Alert(**fields, user=user, client=client, severity=severity, status=status)


def test_two_alerts_catch_an_incident_and_a_third_is_noise():
    alerts = [alert(DAY + seconds) for seconds in (1030, 1040, 1050)]
    result = score([*alerts, alert(DAY + 1060, status="resolved")], LABELS)
    assert (result.delays, result.noise, result.noise_a_day) == ({"dump": 30}, alerts[2:], 0.5)


def test_the_client_counts_only_when_no_user_is_named():
    assert score([alert(DAY + 1000, user=None, client="10.0.0.1")], LABELS).delays
    assert not score([alert(DAY + 1000, user="other", client="10.0.0.1")], LABELS).delays


def test_an_alert_long_after_the_window_is_noise():
    assert score([alert(DAY + 2000)], LABELS).delays
    assert score([alert(DAY + 2001)], LABELS).missed == LABELS.incidents


def test_one_warning_about_a_benign_change_is_excused_but_never_a_critical():
    alerts = [alert(DAY + 9000, "ci", "critical"), alert(DAY + 9001, "ci"), alert(DAY + 9002, "ci")]
    result = score(alerts, LABELS)
    assert (result.excused, result.noise) == ({"deploy": alerts[1]}, alerts[::2])
