"""What the server's logs share: error numbers, ways of naming a client, and an audit's gaps."""

from monitor.records.event import ErrorClass

NO_MEASURES = (
    "The audit log has no durations or row counts. The slow log with long_query_time = 0 has both."
)

_NUMBERS: dict[ErrorClass, tuple[int, ...]] = {
    "authentication": (1045, 1129, 1130, 1251, 1698, 1820, 1862, 3118, 3159, 3955, 4151),
    "permission": (1044, 1095, 1142, 1143, 1227, 1290, 1370, 1410),
    "syntax": (1064, 1065, 1149, 1222),
    "undefined": (1046, 1049, 1051, 1054, 1091, 1109, 1146, 1305),
    "data": (1264, 1265, 1292, 1365, 1366, 1367, 1406, 1411, 1690, 3140),
    "constraint": (1022, 1048, 1062, 1169, 1216, 1217, 1364, 1451, 1452, 1586, 3819, 4025),
    "deadlock": (1020, 1213),
    "timeout": (1205, 1317, 1927, 1969, 3024, 3572),
    "resources": (1021, 1037, 1038, 1040, 1041, 1114, 1135, 1203, 1206, 1226, 1461, 3170),
}
_CLASSES = {number: name for name, numbers in _NUMBERS.items() for number in numbers}
# A bad handshake or a dropped socket: what a load balancer's health check leaves behind.
_HANG_UPS = frozenset((1043, *range(1154, 1162)))


def error_class(number: int) -> ErrorClass | None:
    return _CLASSES.get(number, "other") if number else None


def is_probe(user: str | None, number: int) -> bool:
    """Whether a failed connection ended before anyone tried to log in."""
    return not user and number in _HANG_UPS


def client_named(host: str, address: str = "") -> str | None:
    """The server calls its Unix socket "localhost"."""
    return address or ("[local]" if host == "localhost" else host or None)
