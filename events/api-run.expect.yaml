about: An accepted run reaches the worker through the queue.
model: [Paris.]
status: 202
reply: {status: running}
modelCalls: 1
then:
  - request: GET /v1/runs
    reply: {runs: [{status: completed, content: Paris.}]}
