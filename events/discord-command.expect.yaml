about: A slash command is deferred, and starts a run.
model: [From nine.]
given:
  - request: POST /v1/messaging-adapters
    body:
      id: guild
      type: discord
      publicKey: "1e7f72bfa14f9691dd34e266f1fe777665fb1529559880416f957618bafc17ca"
      apiUrl: "{{receiverUrl}}"
  - request: POST /v1/triggers
    body: {name: Support, kind: messaging, modeId: general, prompt: "{{message.text}}", messagingAdapterId: guild}
status: 200
reply: {type: 5}
modelCalls: 1
modelSaw: When are you open?
posted: /webhooks/77/example-token/messages/@original
