about: A delivery that meets a live lease is acknowledged, and leaves the run to its worker.
model: [Paris.]
given:
  - request: POST /v1/runs
    body: {agentId: general, input: {message: "What is the capital of France?"}}
    keep: {runId: runId}
  - claimed: "{{runId}}"
    leaseSecondsLeft: 600
modelCalls: 0
then:
  - request: GET /v1/runs/{{runId}}
    reply: {run: {status: running, phase: working}}
