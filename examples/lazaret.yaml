# lazaret serve --config lazaret.yaml
# Every key is optional. docs/config.md describes them all.
version: 1

url: ${AMQP_URL}
managementUrl: ${LAZARET_MANAGEMENT_URL:-https://mq.example.com:15671}
vhosts:
  - name: shop
    archive: # Drained into the archive, which empties them. Other DLQs are only watched.
      - orders.dlq
      - payments.dlq
  - name: billing
    watch: # Followed although discovery does not find it.
      - invoices-failed

db: lazaret.db # Beside this file.
retention:
  closed: 30d
  open: never

port: 8672
publicUrl: https://ops.example.com/lazaret
pathPrefix: /lazaret
allowedHosts:
  - lazaret.internal

tokens:
  - name: on-call
    role: operator
    token: ${LAZARET_ON_CALL_TOKEN}
  - name: support
    role: viewer
    token: ${LAZARET_SUPPORT_TOKEN}

masks: # For viewers.
  fields: [email, card.number]
  headers: [authorization]

alerts:
  channels:
    - type: slack
      url: ${SLACK_WEBHOOK_URL}
  rules:
    age:
      above: 4h
    noConsumer: true
