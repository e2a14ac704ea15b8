"""Filling and searching knowledge bases over HTTP."""

import base64

from tests.support.server import eventually, ok


def new_base(client, name="Docs", **fields):
    return ok(client.api.post("/knowledge/bases", json={"name": name, **fields}), 201)["base"]["id"]


def upload_of(name, content, **fields):
    data = content.encode() if isinstance(content, str) else content
    return {"fileName": name, "dataUrl": f"data:;base64,{base64.b64encode(data).decode()}", **fields}


def post(client, base, body):
    return client.api.post(f"/knowledge/bases/{base}/documents", json=body)


def documents(client, base, **query):
    return ok(client.api.get(f"/knowledge/bases/{base}/documents", params=query))["documents"]


def wait_until_indexed(client, base):
    eventually(lambda: not documents(client, base, status="indexing"))


def add(client, base, name, content, **fields):
    """The document, once it is indexed."""
    document = ok(post(client, base, upload_of(name, content, **fields)), 201)["document"]
    wait_until_indexed(client, base)
    return ok(client.api.get(f"/knowledge/bases/{base}/documents/{document['id']}"))["document"]


def add_all(client, base, contents):
    """`contents` are by file name."""
    uploads = [upload_of(name, content) for name, content in contents.items()]
    added = ok(post(client, base, {"documents": uploads}), 201)["documents"]
    wait_until_indexed(client, base)
    return added


def search(client, base, query, **fields):
    return ok(client.api.post(f"/knowledge/bases/{base}/search", json={"query": query, **fields}))


def found(client, base, query, **fields):
    return [hit["fileName"] for hit in search(client, base, query, **fields)["documents"]]
