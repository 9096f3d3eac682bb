sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables:
      - name: raw_orders
      - name: raw_customers
      - name: erasure_requests
      - name: erased_orders
