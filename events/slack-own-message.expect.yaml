about: The app's own answer comes back as an event, and starts nothing.
given:
  - request: POST /v1/messaging-adapters
    body: {id: team, type: slack, signingSecret: example-secret, botToken: xoxb-example, apiUrl: "{{receiverUrl}}"}
  - request: POST /v1/triggers
    body: {name: Support, kind: messaging, modeId: general, prompt: "{{message.text}}", messagingAdapterId: team}
status: 200
modelCalls: 0
