about: Slack's check of the address gets its challenge back.
given:
  - request: POST /v1/messaging-adapters
    body: {id: team, type: slack, signingSecret: example-secret, botToken: xoxb-example, apiUrl: "{{receiverUrl}}"}
status: 200
reply: {challenge: 3eZbrw1aBm2r}
