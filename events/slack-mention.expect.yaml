about: A mention starts a run on a thread that is bound to the Slack thread.
model: [From nine.]
given:
  - request: POST /v1/messaging-adapters
    body: {id: team, type: slack, signingSecret: example-secret, botToken: xoxb-example, apiUrl: "{{receiverUrl}}"}
  - request: POST /v1/triggers
    body: {name: Support, kind: messaging, modeId: general, prompt: "{{message.text}}", messagingAdapterId: team}
status: 200
modelCalls: 1
modelSaw: When are you open?
then:
  - request: GET /v1/threads
    reply: {threads: [{messagingBinding: {adapterId: team, conversationId: "C01:1798185600.000100"}}]}
posted: /chat.postMessage
