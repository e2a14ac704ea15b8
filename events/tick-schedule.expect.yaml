about: The tick fires a schedule once, however many times were missed, and moves it on from the event's time.
model: [Good morning.]
given:
  - request: POST /v1/triggers
    body: {name: Brief, modeId: general, prompt: Brief me, schedule: {type: daily, time: "8:30", timezone: Europe/Rome}}
modelCalls: 1
then:
  - request: GET /v1/triggers
    reply: {triggers: [{nextRunAt: "2099-01-02T07:30:00.000Z"}]}
  - request: GET /v1/runs
    reply: {runs: [{status: completed, content: Good morning.}]}
