"""Every metric, declared once. In the daemon each process writes its own file, and they are summed.

Gauges that describe the shared state are set by one process, so the most recent value counts.
"""

from prometheus_client import Counter, Gauge, Histogram


def _state(name: str, explanation: str, *labels: str) -> Gauge:
    return Gauge(f"nbmilter_{name}", explanation, labels, multiprocess_mode="livemostrecent")


MESSAGES = Counter("nbmilter_messages", "Messages that were judged.", ["verdict", "action"])
SCORES = Histogram(
    "nbmilter_score", "Scores given.", buckets=(-20, -10, -5, 0, 2.5, 5, 7.5, 10, 15, 20)
)
LATENCY = Histogram(
    "nbmilter_message_seconds",
    "Time from a message's last byte to our reply.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10),
)
UNSCORED = Counter("nbmilter_unscored_messages", "Logged-in senders' mail that passed unstamped.")
LOGIN_SPAM = Counter("nbmilter_login_spam", "Spam from senders who logged in.")
REPORTS = Counter("nbmilter_reports", "Forwards to the report addresses.", ["result"])
NEXT_HOP_ERRORS = Counter("nbmilter_next_hop_errors", "Times that the next hop failed us.")
REFUSALS = Counter("nbmilter_refusals", "Connections and messages that hit a limit.", ["limit"])
QUARANTINE_FAILURES = Counter(
    "nbmilter_quarantine_failures", "Messages that were due to be held but could not be stored."
)
COPIES = Counter("nbmilter_copies", "Attempts to deliver separately stamped copies.", ["result"])
HISTORY_DROPPED = Counter("nbmilter_history_dropped", "Verdicts that the history had no room for.")
PROOFS = Counter("nbmilter_sender_proofs", "Messages whose sender had to be verified.", ["result"])
DNS_LOOKUPS = Counter("nbmilter_dns_lookups", "Questions put to the resolver.", ["result"])
SENT_NOTED = Counter("nbmilter_sent_messages", "Users' mail noted for its recipients.", ["result"])
RESTARTS = Counter("nbmilter_process_restarts", "Processes that died and were replaced.", ["role"])

WORKERS = _state("workers", "Workers that take mail.")
SETTINGS_CURRENT = _state("settings_current", "0 if the last reload was refused.")
MODEL_READY = _state("model_ready", "1 once the model has enough lessons to flag mail.")
LESSONS = _state("lessons", "Lessons in the ledger.", "label")
LAST_LESSON = _state("last_lesson_timestamp_seconds", "When the newest lesson was taught.")
LEDGER_POSITION = _state("ledger_position", "The last ledger change that this host's index has.")
LABELLED = _state("labelled_messages", "Judged mail that people labelled in 30 days.", "label")
MISJUDGED = _state("misjudged_messages", "Those of them that we had got wrong.", "label")
LEARNING_DAMPED = _state("learning_damped", "1 while lessons count for less than usual.", "why")
LESSONS_REFUSED = _state("lessons_refused", "Corrections kept out of the shared model.", "label")
WORST_LOGIN_SPAM = _state("worst_login_spam", "The most spam that one login has sent in an hour.")
OUTBOX_MESSAGES = _state("outbox_messages", "Separate copies not yet delivered.", "state")
QUARANTINE_MESSAGES = _state("quarantine_messages", "Messages held.")
QUARANTINE_BYTES = _state("quarantine_bytes", "Their total size.")
STATE_FREE_BYTES = _state("state_free_bytes", "Free space on the state directory's disk.")
STATE_ROOM_BYTES = _state("state_room_bytes", "That less the reserve. Below 0, no mail is held.")
DATABASE_UP = _state("database_up", "1 if the database is sound and has just taken a write.")
CLOCK_LEAP = _state("clock_leap_seconds", "How far the clock is from the time that expiry goes by.")

IMAP_LESSONS = Counter("nbmilter_imap_lessons", "Votes taken from mailboxes.", ["label", "source"])
IMAP_ERRORS = Counter("nbmilter_imap_errors", "Accounts that could not be read.", ["kind"])
IMAP_SKIPPED = Counter("nbmilter_imap_skipped", "Reports that taught nothing.", ["cause"])
IMAP_LAG = _state("imap_lag_seconds", "Time since the least recently read account was read.")
DIGESTS = Counter("nbmilter_digests", "Digests sent or failed.", ["result"])
