about: A signed delivery starts a run whose prompt holds the raw body.
model: [One new order.]
given:
  - request: POST /v1/triggers
    body: {name: Orders, kind: webhook, modeId: general, prompt: "Summarise {{webhook.body}}"}
    keep: {triggerId: trigger.id, secret: webhookSecret}
status: 202
modelCalls: 1
modelSaw: 'Summarise {"order": 1042}'
then:
  - request: GET /v1/runs
    reply: {runs: [{status: completed, content: One new order., triggerId: "{{triggerId}}"}]}
