about: A message that is no job fails, so that SQS moves it to the dead-letter queue. It ends no run.
model: [Paris.]
given:
  - request: POST /v1/runs
    body: {agentId: general, input: {message: "What is the capital of France?"}}
    keep: {runId: runId}
error: The message is not a job.
modelCalls: 0
then:
  - request: GET /v1/runs/{{runId}}
    reply: {run: {status: running, phase: queued}}
