# A reject loop, for go/park/main.go and python/park.py. See docs/other-languages.md.
queues:
  - name: invoices
    bindings:
      - exchange: shop
        routingKey: order.paid
    # The consumer enforces `attempts`, so give it the same number.
    retry: { waitQueue: invoices.wait, delay: 1s, attempts: 3 }
    crashIsolation: false
