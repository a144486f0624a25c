# Add this file to `rule_files`. The scrape job must be named nbmilter.
groups:
  - name: nbmilter
    rules:
      - alert: NbmilterDown
        expr: up{job="nbmilter"} == 0 or nbmilter_workers == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: nbmilter takes no mail, so it is being deferred. See its log.
      - alert: NbmilterNextHopDown
        # The second half is for quiet sites, where failures are far apart.
        expr: >-
          increase(nbmilter_next_hop_errors_total[5m]) > 0
          or (increase(nbmilter_next_hop_errors_total[2h]) > 1.5
            unless increase(nbmilter_score_count[2h]) > 0)
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: The next hop keeps failing, so mail is being deferred. Run nbmilter doctor.
      - alert: NbmilterScoringErrors
        expr: sum without (action) (increase(nbmilter_messages_total{verdict="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Mail passed unscored. The log has a traceback for each message.
      - alert: NbmilterModelNotReady
        expr: nbmilter_model_ready == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model flags nothing. nbmilter status says what it lacks.
      - alert: NbmilterModelStale
        expr: time() - (nbmilter_last_lesson_timestamp_seconds > 0) > 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: Nothing has been taught for two weeks. Check the IMAP accounts.
      - alert: NbmilterCorrectionsRising
        expr: >-
          delta(nbmilter_misjudged_messages[1d]) > 10
          and delta(nbmilter_misjudged_messages[1d]) > nbmilter_misjudged_messages offset 1d / 10
        labels: {severity: warning}
        annotations:
          summary: People correct three times more mail than usual. See nbmilter lessons.
      - alert: NbmilterLearningDamped
        expr: nbmilter_learning_damped == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Lessons have counted for less for a day. nbmilter status says why.
      - alert: NbmilterLessonsRefused
        expr: sum without (label) (delta(nbmilter_lessons_refused[1d])) > 10
        labels: {severity: warning}
        annotations:
          summary: Many corrections would have harmed the model. nbmilter lessons says whose.
      - alert: NbmilterDnsFailing
        expr: >-
          sum without (result) (increase(nbmilter_dns_lookups_total{result="failed"}[30m])) > 5
          > sum without (result) (increase(nbmilter_dns_lookups_total[30m])) / 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most DNS lookups fail, so allowed senders cannot be proven. Check dns.resolver.
      - alert: NbmilterDiskLow
        expr: nbmilter_state_free_bytes < 1e9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk under the quarantine and the index has less than 1 GB free.
      - alert: NbmilterDiskAtReserve
        expr: nbmilter_state_room_bytes <= 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk is down to its reserve, so spam is tagged instead of held.
      - alert: NbmilterClockLeapt
        expr: abs(nbmilter_clock_leap_seconds) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The clock has leapt by days. If it is wrong, set it within three days.
      - alert: NbmilterQuarantineFailing
        expr: increase(nbmilter_quarantine_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Spam cannot be stored, so it is being deferred or tagged instead.
      - alert: NbmilterCopyRefused
        expr: nbmilter_outbox_messages{state="refused"} > 0
        labels: {severity: critical}
        annotations:
          summary: Accepted mail was refused for some recipients. See nbmilter outbox list.
      - alert: NbmilterCopiesWaiting
        expr: nbmilter_outbox_messages{state="waiting"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Accepted mail is waiting for the release route. See nbmilter outbox list.
      - alert: NbmilterLoginSendsSpam
        expr: nbmilter_worst_login_spam >= 5
        labels: {severity: critical}
        annotations:
          summary: A login is sending spam, and may be stolen. nbmilter doctor names it.
      - alert: NbmilterDatabaseDown
        expr: nbmilter_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The database is silent, damaged or read-only, so no mail is held. Run nbmilter doctor.
      - alert: NbmilterReloadRefused
        expr: nbmilter_settings_current == 0
        labels: {severity: warning}
        annotations:
          summary: The settings file is bad, and the next restart will fail. Run nbmilter doctor.
      - alert: NbmilterProcessesDying
        expr: sum without (role) (increase(nbmilter_process_restarts_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Processes keep dying and being replaced. See the log.
      - alert: NbmilterImapBehind
        expr: nbmilter_imap_lag_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: An IMAP account has not been read for six hours. Run nbmilter doctor.
