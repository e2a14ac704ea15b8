about: A request with no credential starts nothing.
status: 401
reply: {code: unauthorized}
then:
  - request: GET /v1/runs
    reply: {runs: []}
