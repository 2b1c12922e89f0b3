# Example policies for card and personal data. Copy those that you need into your config, with your
# own tables and accounts. docs/policies.md lists what a condition can say.
# See what they would have caught:  txmon scan --config policies.yml postgresql-*.json

policies:
  # Card data
  - name: cards-are-for-billing
    description: Only the billing service and the backup may touch card data.
    match: {table: [cards, payment_methods]}
    exclude:
      - {user: billing, client: 10.0.1.0/24}  # its password is no use from anywhere else
      - {user: backup, operation: [COPY, LOCK]}  # what pg_dump runs
    severity: critical

  - name: no-bulk-card-reads
    description: Even billing reads a few cards at a time.
    # min_rows needs a log with row counts, such as pgaudit's with pgaudit.log_rows on.
    match: {table: [cards, payment_methods], operation: read, min_rows: 100}
    exclude: [{user: backup}]
    severity: critical

  - name: audit-log-is-append-only
    match: {table: audit_log, operation: [UPDATE, DELETE, TRUNCATE, DROP]}
    severity: critical

  # Personal data
  - name: no-bulk-customer-reads
    match: {table: customers, operation: read, min_rows: 10000}
    exclude: [{user: backup}, {user: etl}]

  - name: no-customer-exports
    description: An export or an unfiltered read, which shows even in a log without row counts.
    match: {table: [customers, addresses], risk: [export, bulk_read]}
    exclude: [{user: backup}, {user: etl}]

  # Change control
  - name: schema-changes-in-the-window
    match: {risk: [schema_change, destruction]}
    exclude:
      - {user: migrator, days: tue-thu, hours: "09:00-16:00", timezone: Europe/Paris}

  - name: privileges-are-for-dbas
    match: {risk: [privilege_change, full_privileges]}
    exclude: [{user: "dba_*"}]
    severity: critical

  - name: logging-stays-on
    match: {risk: safeguard_change}
    severity: critical

  - name: superuser-only-on-the-host
    match: {user: postgres}
    exclude: [{client: "[local]"}]  # the Unix socket
