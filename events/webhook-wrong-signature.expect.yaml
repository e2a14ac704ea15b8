about: A delivery with a wrong signature starts nothing.
given:
  - request: POST /v1/triggers
    body: {name: Orders, kind: webhook, modeId: general, prompt: "Summarise {{webhook.body}}"}
    keep: {triggerId: trigger.id, secret: webhookSecret}
status: 401
reply: {code: wrong_signature}
modelCalls: 0
then:
  - request: GET /v1/runs
    reply: {runs: []}
