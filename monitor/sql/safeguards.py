"""The settings that govern logging, auditing and other protections."""

import re

from monitor.records.analysis import Risk

_SAFEGUARD = re.compile(
    r"""pgaudit\.\w{1,40} | (?:cloudsql\.enable_pgaudit|rds\.force_ssl)
    | log_(?!bin_trust|autovacuum|checkpoints|temp_files|timezone|rotation|startup)\w{1,40}
    | logging_collector | syslog_\w{1,20} | (?:server_audit|audit)_\w{1,40} | general_log(?:_file)?
    | slow_query_log(?:_file)? | long_query_time | min_examined_row_limit | sql_log_(?:bin|off)
    | ssl | require_secure_transport | password_encryption | (?:hba|ident)_file | local_infile
    | session_replication_role | fsync | full_page_writes | zero_damaged_pages
    | archive_(?:mode|command|library) | (?:shared|session|local)_preload_libraries
    | allow_system_table_mods | init_connect
    | xp_cmdshell | clr\ enabled | ole\ automation\ procedures | ad\ hoc\ distributed\ queries
    | c2\ audit\ mode | default\ trace\ enabled""",
    re.VERBOSE,
)


def is_safeguard(setting: str) -> bool:
    """Whether the setting governs logging, auditing or another protection."""
    return bool(_SAFEGUARD.fullmatch(setting.lower()))


def setting_risk(setting: str, value: str | None = None) -> Risk:
    """The risk of changing the setting for more than one session. Logging more hides nothing."""
    value = value and value.lower()
    logs_more = (setting.startswith(("log_", "pgaudit.log")) and value in ("on", "all")) or (
        setting == "log_min_duration_statement" and value == "0"
    )
    is_weakened = is_safeguard(setting) and not logs_more
    return Risk("safeguard_change" if is_weakened else "setting_change", detail=setting)
