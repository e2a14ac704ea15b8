about: Discord's check of the address gets a pong.
given:
  - request: POST /v1/messaging-adapters
    body:
      id: guild
      type: discord
      publicKey: "1e7f72bfa14f9691dd34e266f1fe777665fb1529559880416f957618bafc17ca"
      apiUrl: "{{receiverUrl}}"
status: 200
reply: {type: 1}
