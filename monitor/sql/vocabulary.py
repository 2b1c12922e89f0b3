"""The words that belong to the servers: keywords, built-in functions and the catalogs."""

import re
from functools import lru_cache

from monitor.sql.tokens import word_set

# Words and marks that name nothing, even where a bracket follows.
KEYWORDS = word_set("""( ) , ; ? = < > ! + - * / | : % & ^ ~ [ ] ALL AND ANY APPLY ARRAY AS ASC AT
    BETWEEN BY CASE CHECK COLLATE CONFLICT CONSTRAINT CROSS CUBE DEFAULT DELETE DESC DISTINCT DO
    ELSE END ESCAPE EXCEPT EXISTS FALSE FETCH FILTER FIRST FOR FROM FULL GROUP HAVING ILIKE IN INDEX
    INNER INSERT INTERSECT INTERVAL INTO IS JOIN KEY LATERAL LIKE LIMIT MATERIALIZED NOT NULL OFFSET
    ON ONLY OPERATOR OPTION OR ORDER OUTER OVER PARTITION RETURNING ROLLUP ROW ROWS SELECT SET SETS
    SOME STDIN STDOUT TABLE THEN TO TOP TRUE UNION UNIQUE UPDATE USING VALUE VALUES
    WHEN WHERE WITH XOR ZONE""")

_FUNCTIONS = word_set("""
    abs acos adddate age against ascii asin atan atan2 avg benchmark bernoulli bin binary btrim
    cardinality cast cbrt ceil ceiling char charindex checksum chr coalesce col_description concat
    concat_ws connection_id conv convert corr cos count count_big crc32 crypt cume_dist curdate
    currval curtime database date dateadd datediff datename datepart day dayname dayofmonth
    dayofweek dayofyear db_name decimal decode degrees dense_rank digest div elt encode every exp
    extract extractvalue field find_in_set first_value floor format format_type found_rows
    gen_random_bytes gen_random_uuid gen_salt get_lock getdate getutcdate greatest group_concat
    grouping hex hmac host hour if ifnull iif initcap instr isfinite isnull lag last_day
    last_insert_id last_value lastval lcase lead least left len length listagg ln load_file locate
    log log10 log2 lower lpad ltrim match max md5 mid min minute mod mode month monthname newid
    nextval now nth_value ntile nullif num_nonnulls num_nulls numeric nvl nvl2 obj_description
    object_id ord overlay patindex percent_rank pi position pow power quarter radians rand random
    rank release_lock repeat replace reverse right round row_count row_number rpad rtrim schema
    scope_identity second set_config setval setweight sha sha1 sha2 sha256 sha512 shobj_description
    sign similarity sin sleep space split_part sqrt starts_with stddev str strcmp strpos stuff
    subdate substr substring substring_index sum sys_context sys_guid sysdate sysdatetime system tan
    time timediff timeofday timestamp timestampadd timestampdiff timezone translate trim trunc
    truncate try_cast try_convert ucase unaccent unhex unnest updatexml upper user uuid varchar
    variance version week weekday width_bucket year yearweek acldefault aclexplode sha224 sha384
    encrypt decrypt sp_executesql""")
_FUNCTION_FAMILIES = re.compile(
    r"(?:pg|jsonb?|array|regexp|string|date|to|ts|st|lo|txid|inet6?|uuid|current|make|generate"
    r"|bit|bool|quote|percentile|stddev|var|justify|convert|utc|aes)_\w+|xml\w+|xpath\w*"
    r"|has_\w+_privilege|\w+_(?:to_(?:jsonb?|tsquery|xml|date)|length|timestamp)|from_unixtime"
    r"|\w+to_tsquery|(?:ts|tstz|date|num|int[48])range"
)

_CATALOG = re.compile(
    r"""(?:[^.]+\.)? (?:pg_catalog|pg_toast|information_schema|performance_schema|mysql|sys)\..+
    | pg_(?: aggregate|am|amop|amproc|attrdef|attribute|auth_members|authid|available_extensions
        |available_extension_versions|backend_memory_contexts|cast|class|collation|config
        |constraint|conversion|cursors|database|db_role_setting|default_acl|depend|description|enum
        |event_trigger|extension|file_settings|foreign_(?:data_wrapper|server|table)|group
        |(?:hba_file_rules|ident_file_mappings)|index|indexes|inherits|init_privs|language
        |largeobject|largeobject_metadata|locks|matviews|namespace|opclass|operator|opfamily
        |parameter_acl|partitioned_table|policies|policy|prepared_(?:statements|xacts)|proc
        |publication(?:_namespace|_rel|_tables)?|range|replication_(?:origin|origin_status|slots)
        |rewrite|roles|rules|seclabels?|sequences?|settings|shadow|shdepend|shdescription
        |shmem_allocations|shseclabel|stat(?:io)?_\w+|statistic(?:_ext|_ext_data)?|stats(?:_ext)?
        |subscription(?:_rel)?|tables|tablespace|timezone_(?:abbrevs|names)|transform|trigger
        |ts_(?:config|config_map|dict|parser|template)|type|user|user_mappings?|views|buffercache)
    | (?:master\.(?:dbo\.)?)? sys(?:objects|columns|databases|logins|users|processes)
    | g?v\$\w+ | (?:user|aud|link)\$
    | (?:dba|all|user)_(?:tables|tab_columns|objects|users|views|source|(?:tab|sys|role)_privs)""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def is_builtin(function: str) -> bool:
    name = function.lower().removeprefix("pg_catalog.")
    if name != function.lower():
        return True
    return name in _FUNCTIONS or bool(_FUNCTION_FAMILIES.fullmatch(name))


@lru_cache(maxsize=4096)
def is_catalog(table: str) -> bool:
    """Whether the table is the server's own. An application's may start with pg_ too."""
    return bool(_CATALOG.fullmatch(table.lower()))
