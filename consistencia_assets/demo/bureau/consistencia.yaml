layers: {}
comparisons:
  buro:
    source:
      connection: BURO_URL
      path: /reports
      headers: {X-API-Key: BURO_KEY}
      rows: hydra:member
      next: hydra:view.hydra:next
      total: hydra:totalItems
      look_up: /reports/{id}
      rate_limit: 100
    target: {table: syntage.buro}
    key: id
    repair: {webhook: REPAIR_URL, message: {id: "{id}", via_api: true}, rate_limit: 100}
