about: The tick sends a run to the queue again when its message was lost.
model: [Paris.]
given:
  - request: POST /v1/runs
    body: {agentId: general, input: {message: "What is the capital of France?"}}
    keep: {runId: runId}
modelCalls: 1
then:
  - request: GET /v1/runs/{{runId}}
    reply: {run: {status: completed, content: Paris.}}
