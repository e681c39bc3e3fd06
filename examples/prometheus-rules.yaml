# Prometheus alert rules for "lazaret serve". They expect its scrape job to be called "lazaret".
# Keep LazaretDown even if the service sends its own alerts: it cannot report its own death.
groups:
  - name: lazaret
    rules:
      - alert: LazaretDown
        expr: up{job="lazaret"} == 0 or absent(up{job="lazaret"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Lazaret does not answer, so nothing watches the dead-letter queues

      - alert: LazaretNotPolling
        expr: time() - lazaret_last_poll_timestamp_seconds > 600
        labels: { severity: critical }
        annotations:
          summary: Lazaret has not polled vhost {{ $labels.vhost }} for ten minutes

      # The sum stays the same as messages move into the archive. The range bridges a count that is briefly unknown.
      # Here and in the next two, "unless" leaves out a queue in which replay rules will still retry every dead letter.
      - alert: LazaretOpenDeadLetters
        expr: >-
          sum without (place) (max_over_time(lazaret_open_dead_letters[2m])) > 0
          unless max_over_time(lazaret_rule_uncovered_dead_letters[2m]) == 0
        labels: { severity: error }
        annotations:
          summary: "{{ $labels.queue }} in vhost {{ $labels.vhost }} has open dead letters"

      - alert: LazaretDeadLetterRate
        expr: >-
          increase(lazaret_archived_messages_total[5m]) > 100
          unless max_over_time(lazaret_rule_uncovered_dead_letters[5m]) == 0
        labels: { severity: error }
        annotations:
          summary: "{{ $labels.queue }} in vhost {{ $labels.vhost }} got over 100 dead letters in five minutes"

      - alert: LazaretOldDeadLetter
        expr: >-
          time() - lazaret_oldest_dead_letter_timestamp_seconds > 86400
          unless max_over_time(lazaret_rule_uncovered_dead_letters[2m]) == 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} in vhost {{ $labels.vhost }} has a dead letter over a day old"

      - alert: LazaretStuckDeadLetters
        expr: lazaret_stuck_dead_letters > 0
        for: 5m
        labels: { severity: error }
        annotations:
          summary: A quorum queue in vhost {{ $labels.vhost }} cannot hand on its dead letters. Run "lazaret audit"

      - alert: LazaretNoConsumer
        expr: lazaret_unconsumed_messages > 0
        for: 5m
        labels: { severity: error }
        annotations:
          summary: A work queue in vhost {{ $labels.vhost }} has a backlog and no consumer

      - alert: LazaretBrokerUnreachable
        expr: lazaret_broker_up == 0 or lazaret_management_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Lazaret cannot reach the broker or its management API for vhost {{ $labels.vhost }}

      - alert: LazaretArchiveUnreachable
        expr: lazaret_archive_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Lazaret cannot read or write its archive

      - alert: LazaretArchiverWaiting
        expr: lazaret_archivers_waiting > 0
        for: 5m
        labels: { severity: error }
        annotations:
          summary: "{{ $labels.queue }} in vhost {{ $labels.vhost }} is not being archived"

      - alert: LazaretReadingStopped
        expr: lazaret_reading_stops > 0
        labels: { severity: critical }
        annotations:
          summary: Failed attempts have stopped the reading of a DLQ in vhost {{ $labels.vhost }}. Resume it in the console

      - alert: LazaretAlertsUndelivered
        expr: >-
          min_over_time(lazaret_alert_deliveries_pending[10m]) > 0
          or increase(lazaret_alert_delivery_attempts_total{outcome="failed"}[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: Lazaret's alerts do not reach channel {{ $labels.channel }}. Run "lazaret test-alert"
