# nbmilter's settings, each with its default. A file needs only the keys that differ.
# An address is host:port or unix:/PATH. A relative path counts from this file.

# The index and the SQLite database. Unset: /var/lib/nbmilter if it exists, else
# ~/.local/state/nbmilter.
# state_dir: /var/lib/nbmilter

# postgresql://USER@HOST/NAME to share the state. null: SQLite.
database: null

# Holds PostgreSQL's password. null: libpq's usual sources.
database_password_file: null

# Processes that handle mail. null: one per core.
workers: null

# Mail that one worker keeps in memory. More is spooled to state_dir, or deferred.
max_bytes_in_flight: 67108864

# Our name in greetings and headers. null: the machine's.
hostname: null

# If set, mail for other domains is never held or rejected.
local_domains: null

# The SMTP proxy.
smtp:
  # Where mail comes in. null turns the proxy off.
  listen: '127.0.0.1:10025'
  # The Postfix smtpd that takes the filtered mail.
  next_hop: '127.0.0.1:10026'
  # How the next hop learns who the client is: xforward behind Postfix; proxy or xclient when
  # facing the internet.
  pass_client: xforward
  # With xforward nobody else is served. Otherwise these escape the per-client limits.
  trusted_networks: [127.0.0.0/8, '::1/128']
  # A PEM certificate chain. Setting it offers STARTTLS.
  tls_certificate: null
  # Its private key, unless that is in the certificate's file.
  tls_key: null
  # Larger mail gets 552. null: the next hop's SIZE, or else 64 MiB.
  max_message_bytes: null
  # Further recipients of one message get 452.
  max_recipients: 5000
  # Further connections to one worker get 421.
  max_connections: 2000
  # The same for one untrusted IPv4 address or IPv6 /64.
  max_connections_per_client: 20
  # An untrusted client is cut off after this many refused commands.
  max_errors: 20
  # A client that is silent for this long gets 421.
  idle_seconds: 300
  # Mail is deferred if the next hop is silent for this long.
  next_hop_seconds: 90
  # The same after a whole message, where giving up early would duplicate it.
  end_of_data_seconds: 600

# The milter, off unless set.
milter:
  # The address in Postfix's smtpd_milters, such as 127.0.0.1:10027.
  listen: null
  # Also stamp mail from senders who logged in. It is never held.
  score_authenticated: false
  # Larger mail is scored on this much, and tagged instead of held.
  max_message_bytes: 67108864
  # A connection silent for this long is closed.
  idle_seconds: 7200

# What a score leads to.
policy:
  # From this score on, mail is spam and is tagged.
  tag_at: 5.0
  # From this score on, spam is held. 10 suits it; null holds nothing.
  quarantine_at: null
  # From this score on, spam is refused. Never with content_filter.
  reject_at: null
  # Put before the subject of spam, such as "[SPAM]". It breaks DKIM.
  subject_tag: null
  # Score, log and count, but only add X-Nbmilter-Observed to the mail.
  observe: false
  # The four keys above, by domain or recipient: {example.org: {quarantine_at: 12}}.
  thresholds: {}
  # Senders whose authenticated mail is never spam: addresses, domains, or {sender: example.net,
  # recipient: alice@example.org, unauthenticated: true}.
  allow: []
  # Senders whose mail is always spam, in the same form.
  block: []
  # People whose name is tagged on any other address: ["Pat Doe <pat@example.org>"].
  protect: []
  # Points for a header (with contains or matches), an attachment_name, an attachment_type or a
  # client: [{name: programs, attachment_name: "*.exe", points: 6}].
  rules: []

# Held mail.
quarantine:
  # Held mail is deleted after this long.
  keep_days: 30
  # A local smtpd that does not run this filter, for releases and digests. null: smtp.next_hop,
  # if the proxy runs with xforward.
  release_via: null

# The model.
classifier:
  # adaptive, or the textbook multinomial.
  model: adaptive
  # ISO 639-1 codes of the languages to stem and drop stop words in.
  languages: [en]
  # Your own hosts, as named at the start of their Authentication-Results headers. Only with a
  # milter such as OpenDKIM before ours, which removes forged ones.
  trusted_authserv_ids: []

# The record of lessons.
ledger:
  # Older lessons are evicted at a refit.
  keep_days: 365
  # Corrections that one user may teach in 24 hours; as many agreements again.
  daily_lessons_per_user: 100

# Recent verdicts.
history:
  # How long verdicts, with an extract of each message, are kept. 0 keeps none.
  keep_days: 7

# Whom our users write to.
correspondents:
  # How long someone stays known after a user last wrote to them. 0 notes nobody.
  keep_days: 365

# Proof of senders by DKIM and SPF.
dns:
  # An IP address and a port, such as 127.0.0.1:53. null: the system's.
  resolver: null
  # For all of a message's look-ups. After that it is tagged at worst.
  timeout_seconds: 4
  # Hosts that pass others' mail on to us, such as a backup MX. SPF ignores them.
  own_relays: []

# Corrections by mail.
reports:
  # Mail that a logged-in user forwards here is taught as their spam.
  spam_address: null
  # The same for good mail that was flagged.
  ham_address: null

# Limits against stolen logins.
logins:
  # Once a login has sent this much spam in an hour, all its mail is deferred.
  max_spam_per_hour: null
  # The same once it has written to this many recipients, spam or not.
  max_recipients_per_hour: null

# Learning from IMAP folders.
imap:
  # Mailboxes to learn from, such as {host: mail.example.org, username: alice, password_file:
  # /etc/nbmilter/alice}. docs/imap.md lists the other keys.
  accounts: []
  # Where Dovecot reports moves: unix:/run/nbmilter/learn.sock.
  push_listen: null
  # Mail that was read, filed or let stand is learned at this age.
  settle_days: 3
  # An account's first pass learns at most this many spam, and as many ham.
  first_sync_messages: 5000
  # How often the daemon reads each account.
  poll_seconds: 300
  # A server or a command that is silent for this long has failed.
  timeout_seconds: 60
  # Users who teach only by correcting, as with POP3. * matches anything.
  corrections_only: [info, marketing, sales, support]
  # Mailboxes that receive reports of spam. Only their learn folders teach ham.
  role_users: [abuse, spam, junk, phish, phishing, ham, notspam, not-spam, nospam, report-spam, reportspam, spam-report*, spamreport*, learn-spam, learn-ham, noc, security, postmaster, hostmaster, usenet, news, webmaster, www, uucp, ftp, mailer-daemon, spamtrap, quarantine, virusalert, fbl]
  # Users who teach nothing at all, in the same form.
  ignore_users: []
  # Folders that special-use flags and common names do not find.
  folders:
    # More folders that hold spam, by their full names.
    junk: []
    # More folders whose read mail is good, as in Inbox.
    archive: []
    # More folders that teach nothing, as Trash does.
    ignore: []
    # Mail put here, or the mail that it forwards, is learned as spam.
    learn_spam: []
    # The same for good mail.
    learn_ham: []

# The web page, off unless set.
web:
  # Where the page is served: 127.0.0.1:10080.
  listen: null
  # Where people reach it, such as https://mail.example.org/spam/ behind a reverse proxy.
  # Digests link here. null: http:// and the address in listen.
  url: null
  # Whose X-Forwarded-For and X-Forwarded-Proto are believed.
  trusted_proxies: [127.0.0.0/8, '::1/128']
  # A login lasts this long.
  session_hours: 12
  # Let operators read the text of mail that was not held, in the history and in lists of
  # lessons, also by command. Headers and clues are always shown.
  show_delivered_text: false
  # How long the record of who did what is kept.
  audit_keep_days: 365

# Mail that lists held mail.
digest:
  # The site's mailboxes, for digests, thresholds, lists and choices: a line for each, with
  # ADDRESS, or with ALIAS and then ADDRESS.
  mailboxes_file: null
  # Or a command that reads recipients and prints such lines: [postmap, -q, '-',
  # 'hash:/etc/postfix/digest'].
  mailboxes_command: []
  # Gets the digest of all other held mail. Setting this, the file or the command turns digests
  # on. null: postmaster at hostname.
  operator: null
  # The address that digests come from. null: postmaster at hostname.
  sender: null
  # When they are sent each day, in the host's time zone. [] turns digests off.
  times: ['07:00']
  # A digest's link works for this long.
  link_days: 7
  # A digest lists this many messages and counts the rest.
  max_listed: 100
  # The language of digests and of recipients' pages: en or de.
  language: en
  # Another for some domains or mailboxes: {example.de: de, ann@example.de: en}.
  languages: {}

# Prometheus and health checks.
metrics:
  # Serves /metrics, /healthz and /readyz.
  listen: '127.0.0.1:9725'

# The daemon's log.
log:
  # plain or json, on standard error.
  format: plain
