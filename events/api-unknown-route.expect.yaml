about: An unknown route gets this API's own error.
status: 404
reply: {code: unknown_route}
