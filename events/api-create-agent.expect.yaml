about: A body is read as JSON whatever its Content-Type.
status: 201
reply: {agent: {id: researcher, source: custom}}
then:
  - request: GET /v1/agents/researcher
    reply: {agent: {branding: {name: Researcher}}}
