"""log_destination = 'jsonlog': one JSON object a line."""

import msgspec

from monitor.formats.jsonlines import decode_records
from monitor.formats.postgres.log import PostgresLog
from monitor.formats.postgres.record import LogRecord, Records
from monitor.records.batch import Batch

_DECODER = msgspec.json.Decoder(LogRecord)


class Jsonlog(PostgresLog):
    by_line = True

    @staticmethod
    def recognises(record: bytes) -> bool:
        keys = (b'"timestamp"', b'"error_severity"')
        return record.lstrip().startswith(b"{") and all(key in record for key in keys)

    def records(self, batch: Batch) -> Records:
        return decode_records(batch, _DECODER, self.context)
