about: A run whose worker died is taken over once its lease has run out.
model: [Paris.]
given:
  - request: POST /v1/runs
    body: {agentId: general, input: {message: "What is the capital of France?"}}
    keep: {runId: runId}
  - claimed: "{{runId}}"
    leaseSecondsLeft: -1
modelCalls: 1
then:
  - request: GET /v1/runs/{{runId}}
    reply: {run: {status: completed, content: Paris.}}
